"""Very large inputs: the time and the peak memory of a whole process, run once."""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import gpuctx as gx
from bench.harness import timed
from gpuctx.runtime.backend import gpu, gpu_problem

FILE_ROWS = 10**7
SCRIPT = """
import time, gpuctx as gx, numpy as np
{setup}
start = time.perf_counter()
{work}
peak = next(line for line in open("/proc/self/status") if line.startswith("VmHWM"))
print(time.perf_counter() - start, peak.split()[1])
"""
SPARSE = """
from scipy import sparse
generator, rows = np.random.default_rng(0), 10**6
columns = np.sort(generator.integers(0, 1991, (rows, 10), np.int32)) + np.arange(10, dtype=np.int32)
starts = np.arange(rows + 1, dtype=np.int32) * 10
matrix = sparse.csr_array((np.ones(10 * rows), columns.ravel(), starts))
decision = generator.random(rows) < 0.2 + 0.5 * (columns[:, 0] < 20)
"""


def _measured(label: str, work: str, setup: str = "") -> str:
    output = subprocess.check_output([sys.executable, "-c", SCRIPT.format(setup=setup, work=work)])
    seconds, kilobytes = map(float, output.split())
    return f"| {label} | {seconds:,.1f} | {kilobytes * 1024 / 1e6:,.0f} |"


def large() -> Iterator[str]:
    """Longer inputs are the same file many times over, so it is read from the system's cache."""
    yield "\n| work | seconds | peak memory, MB |\n|---|--:|--:|"
    generator = np.random.default_rng(0)
    patterns = generator.integers(0, 8, (12, 10**5), np.int8)
    cells = patterns.take(generator.integers(0, 10**5, FILE_ROWS), axis=1)
    columns = {f"c{at}": column for at, column in enumerate(cells)}
    columns["d"] = generator.random(FILE_ROWS) < 0.1 + cells[0] / 10
    hits = int(columns["d"].sum())
    with tempfile.TemporaryDirectory() as folder:
        pq.write_table(pa.table(columns), path := str(Path(folder, "classes.parquet")))
        pq.write_table(
            pa.table(columns | {"x": generator.normal(size=FILE_ROWS)}),
            real := str(Path(folder, "real.parquet")),
        )
        for copies in 1, 10, 100, 215:
            yield _measured(
                f"`partition` of {copies * FILE_ROWS:,} × 12 scanned from Parquet, 10⁵ classes",
                f"found = gx.partition(gx.scan([{path!r}] * {copies}, 'd', backend='cpu'))\n"
                "assert (found.sizes.sum(), "
                f"found.counts.sum()) == {copies * FILE_ROWS, copies * hits}",
            )
        for kind, file in (
            ("the same", path),
            ("the same with a real number, so all distinct", real),
        ):
            work = (
                f"assert gx.analyze(gx.scan([{file!r}] * 10, 'd', "
                "backend='cpu')).selected == ('c0',)"
            )
            yield _measured(f"`analyze` of 10⁸ rows of {kind}", work)
    yield _measured(
        "`analyze` of a sparse 10⁶ × 2,000 matrix with ten entries a row, the matrix included",
        "str(gx.analyze(gx.Context(matrix, decision, backend='cpu')))",
        SPARSE,
    )
    if not gpu_problem():
        yield from _on_gpu()


def _on_gpu() -> Iterator[str]:
    import cupy

    generator, pool = cupy.random.RandomState(0), cupy.get_default_memory_pool()
    patterns = generator.randint(0, 2**62, 10**5, cupy.int64)
    words = cupy.concatenate([patterns.take(generator.randint(0, 10**5, 10**8)) for _ in range(10)])
    bits, decision = words.view(cupy.uint8).reshape(-1, 8), words % 3 == 0
    seconds, found = timed(
        lambda: gx.partition(gx.Context.from_packed(bits, 64, decision)), gpu(), 5
    )
    assert (len(found), found.count) == (10**5, 10**9)
    yield (
        "| `partition` of 10⁹ × 64 packed bits on the GPU, 10⁵ classes; "
        f"target 0.2 s | {seconds:.3f} | |"
    )
    bits, decision = bits.get(), decision.get()
    del words, found
    pool.free_all_blocks()
    pool.set_limit(2**30)
    try:
        context = gx.Context.from_packed(bits, 64, decision, backend="cuda")
        seconds, found = timed(lambda: gx.partition(context), gpu(), 1)
    finally:
        pool.set_limit(0)
    assert (len(found), found.count) == (10**5, 10**9)
    yield f"| the same from the host, with the GPU held to 1 GiB | {seconds:.3f} | |"
