"""An expert's rules, on uncertain evidence. Run: python examples/expert_network.py"""

from pathlib import Path

import numpy as np

import gpuctx as gx

network = gx.InferenceNetwork.load(Path(__file__).with_name("flu.toml"))

patient = {"fever": 0.9, "aches": 1, "vaccinated": 0}
print(f"The probability of flu is {network.infer(patient)['flu']:.2f}, because:")
print(network.explain(patient), end="\n\n")

generator = np.random.default_rng(0)
cases = {name: generator.random(10**6) for name in ("fever", "cough", "aches")}
likely = network.infer(cases)["flu"] > 0.3
print(f"Of a million made-up cases, {likely.mean():.0%} have a probability above 0.3.")
