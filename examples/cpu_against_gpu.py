"""The same analysis on each backend. Run: python examples/cpu_against_gpu.py [ROWS]

`gpuctx bench` does this for more tasks and sizes.
"""

import sys
import time

import numpy as np

import gpuctx as gx

rows = int(sys.argv[1]) if len(sys.argv) > 1 else 10**7
generator = np.random.default_rng(0)
matrix = (generator.random((1000, 64)) < 0.5)[generator.integers(0, 1000, rows)]
decision = generator.random(rows) < 0.2 + 0.4 * matrix[:, 0]

for backend in "cpu", "cuda":
    try:
        for _ in range(2):  # the first run compiles
            start = time.perf_counter()
            ratios = gx.evidence(gx.Context(matrix, decision, backend=backend))["ls"]
            seconds = time.perf_counter() - start
    except gx.InputError as error:
        print(f"{backend}: {error}")
    else:
        print(
            f"{backend}: {1e3 * seconds:.1f} ms for {len(ratios):,} classes; LS {ratios[0]:.6f}, …"
        )
