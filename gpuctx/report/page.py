"""The full report as one HTML page that needs no network."""

import io
import itertools
import math
import re
import warnings
from typing import Any

from gpuctx.analysis.findings import Findings
from gpuctx.errors import listing
from gpuctx.report.elements import Figure, Interval
from gpuctx.report.outline import outline
from gpuctx.results.text import cell, is_number, shortened

FIGURE_INCHES = 5.0  # narrow enough to be read on a phone
LONGEST_TEXT = 1500
MOST_BULLETS = 50
STYLE = {
    "svg.fonttype": "none",  # the browser's fonts have every script
    "svg.hashsalt": "gpuctx",
    "font.size": 9,
    "font.sans-serif": ["DejaVu Sans", "Verdana"],
    "axes.edgecolor": "#8a8f98",
}


def page(findings: Findings) -> str:
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("gpuctx.report"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "svg": _svg,
        "cell": _cell,
        "key": _key,
        "bounded": lambda text: shortened(text, LONGEST_TEXT),
    }
    environment.tests["numeric"] = lambda value: (
        is_number(value) or isinstance(value, Interval | None)
    )
    sections = [
        (title, [(kind.__name__, list(run)) for kind, run in itertools.groupby(elements, type)])
        for title, elements in outline(findings, full=True)
    ]
    named = (
        "the decision" if findings.decisions == ("decision",) else listing(findings.decisions, 3)
    )
    subject = f"What bears on {named}" if findings.decisions else "What is redundant"
    return environment.get_template("page.html").render(
        subject=subject, sections=sections, most_bullets=MOST_BULLETS
    )


def _cell(value: Any) -> str:
    if value is None or (is_number(value) and math.isnan(value)):
        return "–"
    return (
        cell(value).replace("inf", "∞")
        if is_number(value) or isinstance(value, Interval)
        else cell(value)
    )


def _key(value: Any) -> str:
    """Return a number for the page to sort by, as JavaScript reads it."""
    number = value.low if isinstance(value, Interval) else value
    return "NaN" if number is None else repr(float(number)).replace("inf", "Infinity")


def _svg(figure: Figure) -> str:
    """Matplotlib escapes the text in it."""
    import matplotlib.figure
    import matplotlib.style

    image = io.StringIO()
    with matplotlib.style.context(["default", STYLE]), warnings.catch_warnings():
        warnings.filterwarnings(
            "ignore", "Glyph .* missing from|Matplotlib currently does not support"
        )
        canvas = matplotlib.figure.Figure((FIGURE_INCHES, figure.inches), layout="constrained")
        figure.draw(canvas.add_subplot())
        canvas.savefig(
            image, format="svg", metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"])
        )
    start, rest = image.getvalue()[image.getvalue().index("<svg") :].split(">", 1)
    return re.sub(r' (xmlns\S*|width|height)="[^"]*"', "", start) + f">{rest}"
