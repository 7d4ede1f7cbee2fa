"""A text file as blocks of whole lines, in UTF-8."""

import codecs
import itertools
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from gpuctx.errors import InputError
from gpuctx.limits import LONGEST_ROW
from gpuctx.sources.formats.inputs import Input, Options

FIRST_BLOCK_BYTES = 2**16  # each is larger than the one before, so a small file costs little
BLOCK_BYTES = 2**22
WORD = re.compile(rb'"(?:[^"]|"")*"(?!\S)|"(?:[^"\\]|\\.)*"(?!\S)|\S+')  # either way of quoting


@dataclass(frozen=True)
class Lines:
    """A skipped line is left empty, so that the others keep their numbers."""

    file: Input
    skipped: Collection[int] = ()  # from 0
    by_blanks: bool = False  # whether any run of blanks is one separator

    @classmethod
    def of(cls, file: Input, options: Options) -> "Lines":
        count = 0
        if min(options.skip, default=0) < 0:
            every = (line for block in cls(file).blocks() for line in block.splitlines())
            count = max((at for at, line in enumerate(every, 1) if line.strip()), default=0)
        return cls(file, options.skipped(count), options.separator == " ")

    def blocks(self, start: int = 0) -> Iterator[bytearray]:
        """Yield all that comes after some bytes. Each block ends with a line's end."""
        line, last_skipped = 0, max(self.skipped, default=-1)
        for block in self._as_written():
            if b"\xef" in block:  # a byte-order mark, which `cat` leaves at the start of any line
                block = block.removeprefix(codecs.BOM_UTF8).replace(b"\n" + codecs.BOM_UTF8, b"\n")
            if line <= last_skipped:
                lines = list(enumerate(block.splitlines(keepends=True), line))
                block = bytearray().join(
                    b"\r\n" if at in self.skipped else own for at, own in lines
                )
                line += len(lines)
            if self.by_blanks:
                words = (
                    WORD.findall(own) if b'"' in own else own.split() for own in block.splitlines()
                )
                block = bytearray(b"\n").join([*map(b" ".join, words), b""])
            if start < len(block):
                yield block[start:] if start else block
            start = max(0, start - len(block))

    def head(self, count: int) -> list[bytearray]:
        """Return some first lines, after any that start with `#`, and fewer if they are long."""
        lines: list[bytearray] = []
        for block in self.blocks():
            lines += block.splitlines(keepends=True)
            wanted = count + len(list(itertools.takewhile(lambda line: line[:1] == b"#", lines)))
            if len(lines) >= wanted or sum(map(len, lines)) > LONGEST_ROW:
                return lines[:wanted]
        return lines

    def number_at(self, position: int) -> int:
        """Return the line, from 0, that a byte of the blocks is on."""
        line = 0
        for block in self.blocks():
            line += len(block[:position].splitlines())
            if (position := position - len(block)) <= 0:
                break
        return line

    def _as_written(self) -> Iterator[bytearray]:
        rest, size = bytearray(), FIRST_BLOCK_BYTES
        with self.file.utf8() as stream:
            while True:
                block = bytearray(len(rest) + min(size, BLOCK_BYTES))
                block[: len(rest)] = rest
                read = stream.readinto(memoryview(block)[len(rest) :])
                del block[len(rest) + read :]
                _check_lengths(block)
                if not read:
                    break
                end = _after_last_line(block, 0, len(block))
                rest, size = block[end:], 8 * size if size < BLOCK_BYTES else size
                del block[end:]
                if block:
                    yield block
        if rest:
            yield rest + b"\n"


def _after_last_line(block: bytearray, start: int, stop: int) -> int:
    """A return in the last byte is passed over, since a line feed may follow."""
    return block.rfind(b"\n", start, stop) + 1 or block.rfind(b"\r", start, stop - 1) + 1


def _check_lengths(block: bytearray) -> None:
    start = 0
    while len(block) - start > LONGEST_ROW:
        if not (start := _after_last_line(block, start, start + LONGEST_ROW)):
            raise InputError(f"a line is longer than the limit of {LONGEST_ROW >> 20} MiB")


def start_of_last(count: int, block: bytearray) -> int:
    """Return where a block's last few lines start, and perhaps some more with them."""
    start, size = len(block), 128 * count
    while start and max(block.count(b"\n", start), block.count(b"\r", start)) < count:
        start = _after_last_line(block, 0, len(block) - size) if size < len(block) else 0
        size *= 4
    return start
