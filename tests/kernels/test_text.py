"""The kernel that splits lines agrees with Python's own CSV reader, or declines."""

import csv
import io

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from gpuctx.encoding.dictionaries import text_array
from gpuctx.kernels.cpu.text import encode_lines, encode_text


def rows_in(text, width, repeats=True):
    data, every = np.frombuffer(text.encode(), np.uint8), np.arange(width)
    if (found := encode_lines(data, ord(","), width, every, every % 2 == repeats)) is None:
        return None
    columns = [
        text_array(*cells).take(codes) if at % 2 == repeats else text_array(*cells)
        for at, (codes, *cells) in enumerate(found)
    ]
    return list(map(list, zip(*(column.to_pylist() for column in columns), strict=True)))


@given(
    cells=st.lists(st.text('ab ,"é\\', max_size=20), min_size=1, max_size=9),
    width=st.integers(2, 5),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    end=st.sampled_from(["\n", "\r\n"]),
    repeats=st.booleans(),
)
def test_rows_come_back_as_they_were_written(cells, width, quoting, end, repeats):
    rows = [[cells[(n * n + at) % len(cells)] for at in range(width)] for n in range(40)]
    csv.writer(text := io.StringIO(), quoting=quoting, lineterminator=end).writerows(rows)
    assert rows_in(text.getvalue(), width, repeats) == rows


@settings(max_examples=1000)
@given(odd=st.text('a,"\r\n ', max_size=7), before=st.integers(50, 66))
def test_odd_lines_are_read_rightly_or_declined(odd, before):
    text = f"{'x' * before},y\n{odd}\n" + "a,b\n" * 4
    if (found := rows_in(text, 2)) is not None:
        assert found == list(csv.reader(io.StringIO(text, newline=""), strict=True))
        assert len(found) == len(text.splitlines())


def test_more_distinct_cells_than_the_first_table_holds():
    words = [f"{'long enough to hash ' * (n % 2)}{n % 20000}" for n in range(50000)]
    edges = np.cumsum([0, *map(len, words)])
    codes, *cells = encode_text(
        np.frombuffer("".join(words).encode(), np.uint8), edges[:-1], edges[1:]
    )
    assert text_array(*cells).to_pylist() == words[:20000]
    assert codes.tolist() == [n % 20000 for n in range(50000)]
