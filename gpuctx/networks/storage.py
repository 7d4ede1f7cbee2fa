"""A network as a TOML file."""

import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from gpuctx.errors import InputError, listing
from gpuctx.networks.propositions import Compound, Evidence, Rule
from gpuctx.results.writers import replacing

FORMAT = 1
RULE_KEYS = "evidence", "hypothesis", "ls", "ln"


def save(priors: Mapping[str, float], rules: Sequence[Rule], path: Path) -> None:
    import tomlkit

    def written(evidence: Evidence) -> Any:
        if isinstance(evidence, str):
            return evidence
        parts, table = list(map(written, evidence.parts)), tomlkit.inline_table()
        table[evidence.operator] = parts[0] if evidence.operator == "negate" else parts
        return table

    entries = [{**vars(rule), "evidence": written(rule.evidence)} for rule in rules]
    text = tomlkit.dumps({"format": FORMAT, "priors": priors, "rules": entries})
    with replacing(path) as file:
        file.write(text.encode())


def load(path: Path) -> tuple[dict[str, Any], list[Rule]]:
    try:
        document = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"cannot read it: {error.strerror or error}") from error
    except UnicodeError as error:
        raise InputError("it is not UTF-8 text, as TOML must be; save it so") from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"it is not valid TOML: {error}") from error
    if (version := document.pop("format", FORMAT)) != FORMAT:
        raise InputError(
            f"it is in format {version!r}, and this release reads {FORMAT}; upgrade gpuctx"
        )
    _check_keys({"rules": [], **document}, ("priors", "rules"), "the file")
    priors, entries = document["priors"], document.get("rules", [])
    if not isinstance(priors, dict) or not isinstance(entries, list):
        raise InputError("it must have a table [priors], and an entry [[rules]] for each rule")
    for name, prior in priors.items():
        if name == "rules" and isinstance(prior, list):
            raise InputError("`rules = [...]` stands inside [priors]; move it above that line")
        if isinstance(prior, dict):
            raise InputError(f"a name that starts {name!r} has a dot; put it in quotes")
    rules = []
    for number, entry in enumerate(entries, 1):
        _check_keys(entry if isinstance(entry, dict) else {}, RULE_KEYS, f"rule {number}")
        rules.append(Rule(**{**entry, "evidence": _read(entry["evidence"], number)}))
    return priors, rules


def _check_keys(table: Mapping[str, Any], keys: Sequence[str], owner: str) -> None:
    if unknown := [key for key in table if key not in keys]:
        raise InputError(
            f"{owner} has the unknown key {unknown[0]!r}; choose from: {listing(keys)}"
        )
    if lacking := [key for key in keys if key not in table]:
        raise InputError(f"{owner} lacks {listing(lacking)}")


def _read(evidence: Any, number: int) -> Evidence:
    if isinstance(evidence, str):
        return evidence
    if isinstance(evidence, dict) and len(evidence) == 1:
        ((operator, parts),) = evidence.items()
        if operator == "negate":
            return Compound(operator, (_read(parts, number),))
        if operator in ("all_of", "any_of") and isinstance(parts, list):
            return Compound(operator, tuple(_read(part, number) for part in parts))
    raise InputError(
        f"the evidence of rule {number} must be a name, {{ all_of = [...] }}, "
        f"{{ any_of = [...] }} or {{ negate = ... }}, not {evidence!r}"
    )
