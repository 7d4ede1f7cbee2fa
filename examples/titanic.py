"""Who survived the Titanic? Run: python examples/titanic.py

titanic.csv holds the 32 counts published by R. J. MacG. Dawson, "The 'Unusual Episode' Data
Revisited", Journal of Statistics Education 3(3), 1995.
"""

from pathlib import Path

import gpuctx as gx

context = gx.read(Path(__file__).with_name("titanic.csv"), "survived", weights="people")

by_value = gx.attribute_evidence(context, "Yes")
female = by_value[by_value["condition"] == "sex = Female"]
ls = female["ls"][0]
print(f"Being female multiplied the odds of survival by {ls:.2f}.")
print(f"From a prior of 0.1, that gives a probability of {gx.posterior(0.1, ls):.2f}.\n")

print(gx.evidence(context, "Yes").largest("information", 5), end="\n\n")
print(gx.pca(context, 0.8))
