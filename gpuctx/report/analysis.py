"""`analyze`, and its result."""

import html
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from gpuctx.analysis.findings import Findings, examine
from gpuctx.context.context import as_context, on_cluster
from gpuctx.report.json import findings_as_json
from gpuctx.report.page import page
from gpuctx.report.terminal import describe
from gpuctx.results.writers import replacing
from gpuctx.runtime.fallback import falls_back


class Analysis(Findings):
    """Findings that print as a short report, and show as the full one in a notebook."""

    def __repr__(self) -> str:
        return describe(self)

    def to_json(self) -> str:
        """Return strict JSON, with `"inf"` for infinity and `null` for what is undefined."""
        return findings_as_json(self)

    def to_html(self, path: str | os.PathLike[str] | None = None) -> str:
        """Return the full report as one self-contained page, and write it if given a path."""
        text = page(self)
        if path is not None:
            with replacing(Path(path)) as file:
                file.write(text.encode(errors="backslashreplace"))
        return text

    def _repr_html_(self) -> str:
        """A frame keeps the page's styles and the notebook's apart."""
        style = "width: 100%; height: 48rem; border: 0; resize: vertical"
        content = html.escape(self.to_html())
        settings = f'title="Analysis" sandbox="allow-scripts" style="{style}"'
        return f'<iframe {settings} srcdoc="{content}"></iframe>'


@falls_back
def analyze(
    context: Any,
    outcome: Any = None,
    *,
    attributes: str | Sequence[str] | None = None,
    split_by: str | None = None,
    client: Any = None,
) -> Analysis:
    """Return what matters, the strongest evidence and what is redundant. Print the result.

    Numbers are cut into intervals, and ids and constants are set aside.

    Args:
        outcome: One of the context's outcomes, or None for all.
        attributes: The attributes to examine, whose classes are then shown. By default all are
            examined, and the classes are those of `select_attributes`.
        split_by: An attribute, such as a date, whose last values are held out to check the rules
            and the classifier. By default a quarter of the objects is, at random.
        client: A Dask client, whose workers summarise a scanned context or a Dask collection.
    """
    context = on_cluster(as_context(context), client)
    return Analysis(**vars(examine(context, outcome, attributes, split_by)))
