"""What a network concludes from one case, as text and as JSON."""

from collections.abc import Mapping

from gpuctx.results.table import Table
from gpuctx.results.text import grid, printable
from gpuctx.results.writers import dumps

LEGEND = "Belief is that in the rule's evidence. Ratio is what the rule did to the odds."


def inference_as_text(
    priors: Mapping[str, float], beliefs: Mapping[str, float], steps: Table
) -> str:
    names = grid(["name", "prior", "probability"], [(n, priors[n], p) for n, p in beliefs.items()])
    if not len(steps):
        return names
    lines = [
        (
            f"IF {step['evidence']} THEN {step['hypothesis']}",
            *(step[k] for k in ("belief", "ls", "ln", "ratio")),
        )
        for step in steps.records()
    ]
    rules = grid(["rule", "belief", "LS", "LN", "ratio"], lines)
    return "\n\n".join([names, rules, LEGEND, *map(printable, steps.notes)])


def inference_as_json(
    priors: Mapping[str, float], beliefs: Mapping[str, float], steps: Table
) -> str:
    found = {"probabilities": dict(beliefs), "priors": dict(priors), "rules": steps.records()}
    return dumps(found | {"notes": steps.notes}, indent=2)
