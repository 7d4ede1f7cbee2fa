"""Prints scikit-rough's greedy reduct of a saved table, once for each line of input."""

import sys

import numpy as np
from skrough.algorithms.reducts import get_approx_reduct_greedy_heuristic
from skrough.disorder_measures import entropy

table = np.load(sys.argv[1])
matrix, decision = table["matrix"], table["decision"]
for _ in sys.stdin:
    (found,) = get_approx_reduct_greedy_heuristic(matrix, decision, entropy, 0.0)
    print(*found.attrs, flush=True)
