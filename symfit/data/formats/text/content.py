"""A file's encoding, and its text in blocks that end where rows end."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from symfit.data.formats.file import File
from symfit.errors import SymfitError, option

MAX_LINE_BYTES = 1 << 20
BLOCK_BYTES = 3 << 20
SMALL_BYTES = 128 << 10  # up to here a file is a single block

# Left to choose among all it knows, chardet takes a short header for Icelandic or Big5.
_ENCODINGS = "utf-8 utf-8-sig utf-16 utf-16-le utf-16-be utf-32 cp1252 gb18030"


class Block(NamedTuple):
    data: bytes
    is_last: bool


def detect_encoding(file: File) -> str:
    head = next(file.pieces(2 * SMALL_BYTES), b"")
    if head.isascii() and b"\0" not in head:  # nothing to detect, and chardet is slow to load
        return "utf-8"
    import chardet

    found = chardet.detect(head, include_encodings=_ENCODINGS.split(), compat_names=False)
    if found["encoding"] is None:
        raise SymfitError(
            f"{file.name} is not a text table, a workbook or a Parquet file, or it is damaged. "
            f"Save it as CSV, or pass {option('encoding')} if it is text."
        )
    return found["encoding"]


def cut_blocks(name: str, pieces: Iterable[bytes], sep: str) -> Iterator[Block]:
    """Regroup pieces into whole rows."""
    pending = b""
    for piece in pieces:
        pending += piece
        if len(pending) > SMALL_BYTES and (end := _row_end(pending, sep)):
            yield Block(pending[:end], is_last=False)
            pending = pending[end:]
        elif len(pending) > MAX_LINE_BYTES:
            raise line_too_long(name)
    yield Block(pending, is_last=True)


def line_too_long(name: str) -> SymfitError:
    return SymfitError(
        f"{name} has a line longer than {MAX_LINE_BYTES >> 20} MB. "
        "Save it with one row for each observation."
    )


def _row_end(data: bytes, sep: str) -> int:
    """The last line end that is not inside quotes, or 0."""

    def line_end(before: int) -> int:
        return data.rfind(b"\n", 0, before) + 1 or data.rfind(b"\r", 0, max(before - 1, 0)) + 1

    end = line_end(len(data))
    if b'"' not in data or count_byte(data, b'"', end) % 2 == 0:
        return end
    # Either a quoted cell is open here, or there is an inch mark, which opens nothing.
    inside_cell = rb"(?<=[^\r\n " + re.escape(sep.encode()) + rb'])"'
    whole_rows = rb'(?:(?:[^"\r\n]++|' + inside_cell + rb'|"(?:[^"]++|"")*+")*+[\r\n]++)*+'
    match = re.compile(whole_rows).match(data, 0, end)
    closed = match.end() if match else 0
    return closed if end - closed < MAX_LINE_BYTES else end  # never closed: the parser will say so


def count_lines(data: bytes) -> int:
    lines = count_byte(data, b"\n", len(data))
    if b"\r" in data:
        codes = np.frombuffer(data, np.uint8)
        bare_returns = (codes[:-1] == ord("\r")) & (codes[1:] != ord("\n"))
        lines += int(np.count_nonzero(bare_returns)) + data.endswith(b"\r")
    return lines


def line_starts(data: bytes) -> NDArray[np.intp]:
    """The offset of each line, the one after the last line end included."""
    codes = np.frombuffer(data, np.uint8)
    is_end = codes == ord("\n")
    if b"\r" in data:
        is_end |= (codes == ord("\r")) & ~np.append(is_end[1:], False)
    return np.append(0, np.flatnonzero(is_end) + 1)


def count_byte(data: bytes, byte: bytes, end: int) -> int:
    # Several times faster than bytes.count, and other threads run meanwhile.
    return int(np.count_nonzero(np.frombuffer(data, np.uint8, end) == ord(byte)))
