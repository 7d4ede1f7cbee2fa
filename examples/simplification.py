"""Which of a machine's made-up readings can go? Run: python examples/simplification.py"""

import numpy as np

import gpuctx as gx

generator = np.random.default_rng(0)
celsius, inflow, outflow, hum = generator.normal([[70], [9], [7], [0]], 2, (4, 5000))
readings = {
    "celsius": celsius,
    "fahrenheit": 1.8 * celsius + 32,
    "inflow": inflow,
    "outflow": outflow,
    "net_flow": inflow - outflow,
    "hum": hum,
}
context = gx.Context(readings, (celsius > 71) & (inflow < 9))

print(
    "Columns that follow from others:", *gx.independent_set(context).formulas.values(), sep="\n  "
)
simpler = gx.simplify(context, variance=0.99)
print("Keep:", ", ".join(simpler.kept))
print("Of those, the decision needs:", ", ".join(gx.select_attributes(simpler.context)))
