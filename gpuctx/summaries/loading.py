"""Reading back a saved summary."""

import os
from pathlib import Path

from gpuctx.errors import InputError
from gpuctx.runtime.backend import HOST
from gpuctx.sources.formats.inputs import Input
from gpuctx.summaries.counts.partition import Partition
from gpuctx.summaries.moments.moments import Moments
from gpuctx.summaries.storage import comoments_from, read_summary, tally_from


def load(path: str | os.PathLike[str]) -> Partition | Moments:
    """Return the partition or the moments that `save` wrote, on the host."""
    with (file := Input(Path(path))).blamed():
        file.path.stat()
        try:
            table, facts = read_summary(file.path)
            counts = facts["rows_read"], facts["left_out"]
            if facts["kind"] == "moments":
                return Moments(comoments_from(table, facts), *counts, HOST)
            tally, names = tally_from(table, facts)
        except InputError:
            raise
        except (ValueError, LookupError, TypeError, AttributeError, OSError) as error:
            raise InputError(
                f"it is damaged, or no summary: {' '.join(str(error).split())}"
            ) from error
    return Partition(tally, *counts, HOST, None if names is None else (tally.first_rows, names))
