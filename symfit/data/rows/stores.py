"""The rows of a fit, wherever they are. The solver asks only for a function of each chunk."""

from __future__ import annotations

import itertools
import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from typing import Any, TypeVar

import numpy as np

from symfit.data.formats.spool import Spool
from symfit.data.rows.chunk import Chunk, concatenate
from symfit.data.rows.origins import Origins, counted
from symfit.data.rows.reading import Gather, Reading
from symfit.errors import SymfitError
from symfit.progress import status_line

Answer = TypeVar("Answer")

# So many borrowed rows are remembered. They show a new order, which changes no sum.
_WITNESSES = 32


def _witnesses(chunk: Chunk) -> list[bytes]:
    return [column[:: chunk.size // _WITNESSES + 1].tobytes() for column in chunk.columns]


def _extent(chunk: Chunk) -> list[tuple[float, float]]:
    return [(values.min(), values.max()) for values in chunk.variables]


def _share(chunk: Chunk) -> tuple[int, Chunk]:
    return chunk.size, chunk.spread(max(chunk.size // 128, 4096)).copy()


@contextmanager
def temporary_file(room: str) -> Iterator[None]:
    """Round the use of a spool."""
    try:
        yield
    except OSError as error:
        raise SymfitError(
            f"Cannot keep the parsed rows in a temporary file: {error.strerror}. "
            f"Set TMPDIR to a folder with room for {room}."
        ) from None


class Rows(ABC):
    reading: Reading
    origins: Origins = {}
    dropped = 0  # complete after the first pass
    chunk: Chunk | None = None  # all the rows, if they are in memory
    is_borrowed = False  # whether the rows can change behind our back
    # Not `cached_property`, whose lock in Python 3.11 a forked process may inherit held.
    _reservoir: Chunk | None = None
    _extent: list[tuple[float, float]] | None = None
    _witnesses: list[bytes] | None = None

    @abstractmethod
    def map(self, function: Callable[[Chunk], Answer]) -> Iterator[Answer]:
        """Apply a function to each chunk that has rows, always in the same order."""

    @abstractmethod
    def head(self) -> Chunk:
        """Some rows, without a pass over all of them."""

    @property
    def left_out(self) -> int:
        """How many rows do not meet the condition."""
        return self.reading.left_out

    def sample(self, size: int) -> Chunk:
        """At most `size` rows from all over the data."""
        if self.chunk is not None:
            return self.chunk.spread(size)
        if self._reservoir is None:
            self._reservoir = self._even_shares()
        return self._reservoir.spread(size)

    def _even_shares(self) -> Chunk:
        shares = list(self.map(_share))
        rate = min(share.size / size for size, share in shares)
        return concatenate([share.spread(max(round(size * rate), 2)) for size, share in shares])

    @property
    def extent(self) -> list[tuple[float, float]]:
        """The smallest and the largest value of each variable."""
        if self._extent is None:
            by_variable = zip(*self.map(_extent))
            self._extent = [(np.min(ends), np.max(ends)) for ends in by_variable]
        return self._extent

    @property
    def is_visibly_changed(self) -> bool:
        """Whether any of a few borrowed rows differs from what it was."""
        return bool(self._witnesses and self.chunk and self._witnesses != _witnesses(self.chunk))

    def whole(self) -> Chunk:
        return self.chunk or concatenate(list(self.map(Chunk._make)))

    def place_of(self, row: Chunk, column: int) -> str:
        """Where the table has this row, for a message about one of `Chunk.columns`."""
        return self.reading.place_of(row, self.origins, column)

    def _find_origins(self, gather: Gather | None = None) -> None:
        if self.reading.dated:
            earliest = {v: self.extent[v][0] for v in self.reading.dated}
            self.origins = self.reading.origins(earliest, gather)
            self._extent = None


class MemoryRows(Rows):
    """With `is_trusted`, the rows are not checked: the engine notices, and the fit starts again."""

    chunk: Chunk

    def __init__(self, reading: Reading, is_trusted: bool = False) -> None:
        self.reading = reading
        is_dated = bool(reading.dated)
        if is_trusted and not is_dated:
            chunks = [chunk for _, chunk in reading.raw()]
        else:
            parts = list(reading.cleaned())
            chunks, self.dropped = [chunk for chunk, _ in parts], sum(lost for _, lost in parts)
        if not chunks or not len((whole := concatenate(chunks)).response):
            raise reading.no_rows(reading.left_out, self.dropped)
        self.chunk = whole
        if is_dated:
            self._find_origins()
            self.chunk = counted(whole, self.origins)
        if reading.table.borrows_arrays:
            self.chunk, self.is_borrowed = reading.kept(self.chunk)
            self._witnesses = _witnesses(self.chunk) if self.is_borrowed else None

    def map(self, function: Callable[[Chunk], Answer]) -> Iterator[Answer]:
        yield function(self.chunk)

    def head(self) -> Chunk:
        return self.chunk


class GivenRows(MemoryRows):
    """Rows that are clean already: one curve of many. Without a table, they have no places."""

    def __init__(
        self,
        chunk: Chunk,
        reading: Reading | None = None,
        origins: Origins | None = None,
        is_borrowed: bool = False,
    ) -> None:
        self.chunk, self.origins = chunk, origins or {}
        self.is_borrowed = is_borrowed
        if reading:
            self.reading = reading

    def place_of(self, row: Chunk, column: int) -> str:
        return "the row (" + ", ".join(f"{values[0]:g}" for values in row.columns) + ")"


class StreamedRows(Rows):
    """A file too large for memory. Text is parsed once, into a nameless temporary file."""

    def __init__(self, reading: Reading) -> None:
        self.reading = reading
        self.is_borrowed = self._is_table_borrowed and not reading.table.slow_to_read
        self._spool: Spool | None = None
        self._sizes: list[int] = []
        # The pass that `head` began, by process: the threads that feed it do not survive a fork.
        self._started: dict[int, Iterator[Chunk]] = {}
        self._find_origins()

    @property
    def _is_table_borrowed(self) -> bool:
        return self.reading.table.borrows_file or self.reading.table.borrows_arrays

    def __getstate__(self) -> dict[str, Any]:
        """Without the spool, the rows have to come from the table again."""
        return vars(self) | {"_spool": None, "_started": {}, "is_borrowed": self._is_table_borrowed}

    def head(self) -> Chunk:
        chunks = self._next_pass()
        first = next(chunks)
        self._started[os.getpid()] = itertools.chain([first], chunks)
        return counted(first, self.origins)

    def _next_pass(self) -> Iterator[Chunk]:
        return self._started.pop(os.getpid(), None) or self._chunks()

    def map(self, function: Callable[[Chunk], Answer]) -> Iterator[Answer]:
        chunks = self._next_pass()
        with status_line("Reading rows", with_bar=True) as show:
            for done, chunk in enumerate(chunks, 1):
                yield function(counted(chunk, self.origins))
                show(done / len(self._sizes) if self._spool else self.reading.table.progress)

    def _chunks(self) -> Iterator[Chunk]:
        with temporary_file("8 bytes a number"):
            yield from self._replay(self._spool) if self._spool else self._read()

    def _read(self) -> Iterator[Chunk]:
        spool = Spool() if self.reading.table.slow_to_read else None
        sizes, dropped = [], 0
        with closing(self.reading.cleaned()) as parts:  # type: ignore[type-var]
            for chunk, lost in parts:
                dropped += lost
                if chunk.size:
                    sizes.append(chunk.size)
                    if spool:
                        for column in chunk.columns:
                            spool.write(np.ascontiguousarray(column))
                    yield chunk
        if not sizes:
            raise self.reading.no_rows(self.reading.left_out, dropped)
        self._sizes, self.dropped, self._spool = sizes, dropped, spool

    def _replay(self, spool: Spool) -> Iterator[Chunk]:
        count, position = len(self.reading.binding.inputs), 0
        for size in self._sizes:
            columns = np.empty((len(self.reading.columns), size))
            position += spool.read_into(columns, position)
            yield Chunk(tuple(columns[:count]), *columns[count:])
