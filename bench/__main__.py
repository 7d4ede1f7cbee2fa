import contextlib
import os
import platform
import re
import sys
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path

from bench import alone, cpu, gpu, harness
from gpuctx.runtime import backend
from gpuctx.runtime.threads import cpu_threads

os.environ["SCIPY_ARRAY_API"] = "1"  # scikit-learn takes tensors only with this

LIBRARIES = (
    "numpy",
    "numba",
    "pyarrow",
    "polars",
    "duckdb",
    "scikit-learn",
    "pandas",
    "pysubgroup",
    "lightgbm",
)
PAGE = Path(__file__).parents[1] / "docs" / "benchmarks.md"


def machine() -> Iterator[str]:
    versions, processor = [f"Python {platform.python_version()}"], platform.processor()
    for library in LIBRARIES:
        with contextlib.suppress(metadata.PackageNotFoundError):
            versions.append(f"{library} {metadata.version(library)}")
    with contextlib.suppress(OSError, IndexError):
        processor = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())[0]
    card = "no GPU" if backend.gpu_problem() else backend.describe_gpu()
    yield f"{cpu_threads()} threads of an {processor}; {card}. {', '.join(versions)}."


def compared(names: list[str]) -> Iterator[str]:
    yield from (*machine(), "", harness.HEADER)
    for name in names:
        for case in (cpu.ROWS | gpu.ROWS)[name]():
            yield harness.run(name, case)
            del case


def main(arguments: list[str]) -> None:
    groups = {"cpu": list(cpu.ROWS), "gpu": list(gpu.ROWS)}
    names = [a for a in arguments if a != "--write"]
    tables = alone.TABLES | gpu.TABLES
    known = [*groups, *cpu.ROWS, *gpu.ROWS, *tables]
    if unknown := set(names) - set(known):
        sys.exit(f"unknown rows {sorted(unknown)}; choose from {', '.join(known)}")
    if (problem := backend.gpu_problem()) and set(names) & {"gpu", *gpu.ROWS, *gpu.TABLES}:
        sys.exit(f"the G rows need a GPU, but {problem}")
    names = names or ["cpu", *alone.TABLES, *([] if problem else ["gpu", *gpu.TABLES])]
    if singles := [name for name in names if name not in {*groups, *tables}]:
        for line in compared(singles):
            print(line, flush=True)
    for name in (name for name in names if name not in singles):
        lines = []
        for line in compared(groups[name]) if name in groups else tables[name]():
            print(line, flush=True)
            lines.append(line)
        if "--write" in arguments:  # a whole table takes the place of the one between its marks
            before, _, rest = PAGE.read_text("utf-8").partition(f"<!-- {name} -->\n")
            table, after = "\n".join(lines).strip(), rest.partition("<!-- end -->")[2]
            PAGE.write_text(f"{before}<!-- {name} -->\n{table}\n<!-- end -->{after}", "utf-8")


main(sys.argv[1:])
