import contextlib
import os
import platform
import sys
from importlib import metadata

from bench import alone, cpu, gpu, harness
from gpuctx import backend

os.environ["SCIPY_ARRAY_API"] = "1"  # scikit-learn takes tensors only with this

LIBRARIES = "numpy", "numba", "polars", "duckdb", "scikit-learn", "pandas", "pysubgroup", "torch"


def main(names: list[str]) -> None:
    rows, problem = cpu.ROWS | gpu.ROWS, backend.gpu_problem()
    if unknown := set(names) - {*rows, *alone.TABLES}:
        sys.exit(f"unknown rows {sorted(unknown)}; choose from {', '.join(rows | alone.TABLES)}")
    if problem and set(names) & set(gpu.ROWS):
        sys.exit(f"the G rows need a GPU, but {problem}")
    versions = [f"Python {platform.python_version()}"]
    for library in LIBRARIES:
        with contextlib.suppress(metadata.PackageNotFoundError):
            versions.append(f"{library} {metadata.version(library)}")
    print(", ".join(versions))
    print(f"{backend.cpu_threads()} CPU threads; GPU: {problem or backend.describe_gpu()}\n")
    names = names or [*(cpu.ROWS if problem else rows), *alone.TABLES]
    if compared := [name for name in names if name in rows]:
        print(harness.HEADER)
    for name in compared:
        for case in rows[name]():
            print(harness.run(name, case), flush=True)
            del case
    for name in names:
        if name in alone.TABLES:
            print(*alone.TABLES[name](), sep="\n", flush=True)


main(sys.argv[1:])
