"""A file's text as UTF-8, from one line to another."""

from __future__ import annotations

import codecs
import sys
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from symfit.data.formats.file import HELD_BYTES, File
from symfit.data.formats.spool import Spool
from symfit.data.formats.text import content
from symfit.errors import SymfitError, option

END = sys.maxsize  # a line that no file reaches
SAMPLE_LINES = 1000
_SAMPLE_DIGITS = 40_000  # a wide table shows its kinds in fewer lines,
_FEWEST_LINES = 12  # but not in fewer than these


class Span(NamedTuple):
    first: int
    last: int = END
    without: tuple[int, ...] = ()  # lines between them that are read as blank


def within(pieces: Iterable[bytes], line: int, span: Span) -> Iterator[bytes]:
    """Cut a span out of pieces that start at `line`, and do not divide a CR from its LF."""
    for piece in pieces:
        if line > span.last:
            return
        if line >= span.first and span.last == END:
            yield piece
            continue
        after = line + content.count_lines(piece)
        if after >= span.first:
            if line < span.first or after >= min(span.last + 1, *span.without, END):
                piece = _cut(piece, line, span)
            yield piece
        line = after


def _cut(piece: bytes, line: int, span: Span) -> bytes:
    starts = content.line_starts(piece)

    def offset(wanted: int) -> int:
        return len(piece) if wanted - line >= len(starts) else int(starts[max(wanted - line, 0)])

    kept, start = [], offset(span.first)
    for blank in span.without:
        text = piece[offset(blank) : offset(blank + 1)]
        kept += [piece[start : offset(blank)], text[len(text.rstrip(b"\r\n")) :]]
        start = offset(blank + 1)
    return b"".join([*kept, piece[start : offset(span.last + 1)]])


class Text:
    """A byte that the encoding lacks becomes U+FFFD."""

    def __init__(self, file: File, encoding: str, line_word: str = "line") -> None:
        self.file, self.encoding, self.line_word = file, encoding, line_word
        self._source = file
        self._is_utf8 = codecs.lookup(encoding).name.startswith("utf-8")
        self._lines, self._offsets = [1], [0]  # places that a read can start from

    @property
    def progress(self) -> float:
        return self._source.progress

    def pieces(self, size: int, span: Span) -> Iterator[bytes]:
        before, after = (
            bisect_right(self._lines, span.first) - 1,
            bisect_right(self._lines, span.last),
        )
        stop = self._offsets[after] if after < len(self._offsets) else END
        pieces = self._decoded(size, self._offsets[before], stop)
        if before == 0:
            pieces = (p if i else p.removeprefix(codecs.BOM_UTF8) for i, p in enumerate(pieces))
        return within(pieces, self._lines[before], span)

    def sample(self, span: Span, most: int = SAMPLE_LINES) -> tuple[bytes, bool]:
        """The first lines of a span, and whether they are all of it."""
        lines: list[bytes] = []
        rest, size, digits = b"", 0, 0
        for piece in self.pieces(content.SMALL_BYTES // 2, span):
            more = (rest + piece).splitlines(keepends=True)
            rest = more.pop() if more and not more[-1].endswith((b"\r", b"\n")) else b""
            if max(map(len, [rest, *more])) > content.MAX_LINE_BYTES:
                raise content.line_too_long(self.file.name)
            for line in more:
                is_enough = digits > _SAMPLE_DIGITS or size > 2 * content.MAX_LINE_BYTES
                if len(lines) >= most or (is_enough and len(lines) >= _FEWEST_LINES):
                    return b"".join(lines), False
                lines.append(line)
                size += len(line)
                digits += len(line) - len(line.translate(None, b"0123456789"))
        return b"".join([*lines, rest, b"\n"]), True

    def remember(self, lines: Iterable[int]) -> None:
        """Find these lines in one pass, so that reading many spans costs no more than one."""
        if self._source.is_gzip or not self._is_utf8:
            self._source, self._is_utf8 = self._plain_copy(), True
        wanted = sorted(set(lines) - {1}, reverse=True)
        found, offsets, line, offset = [1], [0], 1, 0
        for piece in self._decoded(content.BLOCK_BYTES):
            after = line + content.count_lines(piece)
            if wanted and wanted[-1] <= after:
                starts = content.line_starts(piece)
                while wanted and wanted[-1] <= after:
                    found.append(wanted.pop())
                    offsets.append(offset + int(starts[found[-1] - line]))
            if not wanted:
                break
            line, offset = after, offset + len(piece)
        self._lines, self._offsets = found, offsets

    def _plain_copy(self) -> File:
        spool = Spool()
        for piece in self._decoded(content.BLOCK_BYTES):
            spool.write(piece)
        copy = File(self.file.name, spool)
        if spool.size <= HELD_BYTES:
            copy.hold()
        return copy

    def _decoded(self, size: int, start: int = 0, stop: int = END) -> Iterator[bytes]:
        pieces: Iterable[bytes] = self._source.pieces(size, start, stop)
        if not self._is_utf8:
            pieces = (text.encode() for text in codecs.iterdecode(pieces, self.encoding, "replace"))
        carried = b""
        try:
            for piece in pieces:
                piece = carried + piece
                piece, carried = (piece[:-1], b"\r") if piece.endswith(b"\r") else (piece, b"")
                yield piece
        except UnicodeError as error:
            raise SymfitError(
                f"{self.file.name} is not {self.encoding} ({error}). Pass {option('encoding')}."
            ) from None
        yield carried
