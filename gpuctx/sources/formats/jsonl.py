"""JSON Lines: an object on each line, whose keys name the columns."""

from collections.abc import Iterable, Sequence

import pyarrow as pa

from gpuctx.limits import LONGEST_ROW
from gpuctx.sources.formats.inputs import Input, Options, with_valid_text
from gpuctx.sources.formats.tables import KeptTable, TablePart


def open_jsonl(file: Input, options: Options) -> TablePart:
    import pyarrow.json

    def read(schema: pa.Schema | None) -> pa.Table:
        with file.utf8() as stream:
            blocks = pyarrow.json.ReadOptions(block_size=LONGEST_ROW)
            return pyarrow.json.read_json(stream, blocks, pyarrow.json.ParseOptions(schema))

    table = read(None)
    # Arrow reads some text as times. That is undone, so that text is typed as in any other file.
    if times := [own.name for own in table.schema if pa.types.is_timestamp(own.type)]:
        table = read(pa.schema(dict.fromkeys(times, pa.string()))).select(table.column_names)
    return JsonTable.of(file, table)


class JsonTable(KeptTable):
    def _read(self, positions: Sequence[int], size: float) -> Iterable[pa.Table]:
        return map(with_valid_text, super()._read(positions, size))
