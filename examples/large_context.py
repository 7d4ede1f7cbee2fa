"""Daily files, never all in memory. Run: python examples/large_context.py [ROWS_A_DAY]"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import gpuctx as gx

rows = int(sys.argv[1]) if len(sys.argv) > 1 else 10**6


def write_day(path: Path, seed: int) -> None:
    generator = np.random.default_rng(seed)
    flags = {f"flag{at}": generator.random(rows) < 0.3 for at in range(12)}
    fault = generator.random(rows) < 0.02 + 0.3 * (flags["flag3"] & flags["flag8"])
    pq.write_table(pa.table({**flags, "fault": fault}), path)


with tempfile.TemporaryDirectory() as name:
    folder = Path(name)
    for day in range(4):
        write_day(folder / f"day{day}.parquet", day)
    gx.partition(gx.scan(folder / "day*.parquet", "fault")).save(folder / "summary.parquet")

    write_day(folder / "today.parquet", 4)
    today = gx.partition(gx.scan(folder / "today.parquet", "fault"))
    so_far = gx.load(folder / "summary.parquet") + today

print(so_far)
print(gx.rules(so_far, True, top=1)["sentence"][0])
