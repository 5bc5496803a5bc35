"""The groups of a file that is too large for memory, sorted into parts on disk.

One pass writes each chunk as a run in order of group. A part then gathers its groups from every
run, so the rows may come in any order, and memory holds one part, or one group if that is more.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from symfit.data.formats.spool import Spool
from symfit.data.rows.chunk import Chunk, Curves, Indices
from symfit.data.rows.groups import Groups, Part, counted_part, earliest, spans_of
from symfit.data.rows.labelling import Labelling, in_order
from symfit.data.rows.reading import Reading
from symfit.data.rows.stores import GivenRows, Rows, temporary_file
from symfit.progress import status_line

# A part has about so many bytes of numbers: enough curves to borrow start values from each other.
PART_BYTES = 32 << 20


class _Block(NamedTuple):
    """Columns of eight-byte values, one after another in a spool."""

    position: int
    size: int

    def read(self, spool: Spool, column: int, first: int, into: Any) -> None:
        spool.read_into(into, self.position + 8 * (column * self.size + first))


def _write(spool: Spool, columns: Sequence[Any]) -> _Block:
    block = _Block(spool.size, len(columns[0]))
    for column in columns:
        spool.write(np.ascontiguousarray(column))
    return block


class _Shelf(NamedTuple):
    """A part without its rows, and where they are."""

    block: _Block
    spans: Indices
    labels: Sequence[Any]
    dropped: Indices
    unlabelled: int


class SpilledGroups(Groups):
    def __init__(self, reading: Reading) -> None:
        self.reading, self.is_borrowed = reading, False
        self._spool: Spool | None = None
        self._loaded: Part | None = None  # the only part, which need not be read again
        found: list[Any] = []
        self._sort(lambda part: found.append(earliest(reading.dated, part)))
        self.origins = reading.origins({v: min(each[v] for each in found) for v in reading.dated})
        self.left_out = reading.left_out

    def __getstate__(self) -> dict[str, Any]:
        """Without the spool, the rows have to come from the table again."""
        return vars(self) | {"_spool": None, "_loaded": None, "is_borrowed": True}

    def _sort(self, look_at: Callable[[Part], None]) -> None:
        labelling, self._shelves = Labelling(self.reading), list[_Shelf]()
        with temporary_file("16 bytes a number"):
            unsorted, spool = Spool(), Spool()
            runs = list(self._write_runs(labelling, unsorted))
            if not runs:
                raise self.reading.no_rows(self.reading.left_out, labelling.lost)
            labels, sizes = labelling.labels, labelling.sizes
            bounds = _part_bounds(sizes, max(PART_BYTES // (8 * len(self.reading.columns)), 1))
            for first, last, pieces in zip(bounds, bounds[1:], _pieces(unsorted, runs, bounds)):
                spans = spans_of(sizes[first:last])
                chunk = self._gather(unsorted, pieces, spans)
                unlabelled = 0 if first else labelling.unlabelled
                about = labels[first:last], labelling.dropped[first:last], unlabelled
                look_at(Part(Curves(chunk, spans), *about))
                self._shelves.append(_Shelf(_write(spool, chunk.columns), spans, *about))
        self._spool = spool

    def _write_runs(self, labelling: Labelling, spool: Spool) -> Iterator[_Block]:
        with status_line("Reading rows", with_bar=True) as show:
            for chunk, runs in labelling.rows():
                order = (codes := runs.by_row).argsort(kind="stable")
                yield _write(spool, [codes[order], *chunk.take(order).columns])
                show(self.reading.table.progress)

    def _gather(self, spool: Spool, pieces: list[tuple[_Block, int, int]], spans: Indices) -> Chunk:
        size, done = sum(count for *_, count in pieces), 0
        codes, columns = np.empty(size, np.int64), np.empty((len(self.reading.columns), size))
        for run, first, count in pieces:
            for column, values in enumerate([codes, *columns]):
                run.read(spool, column, first, values[done : done + count])
            done += count
        return in_order(self.reading.chunk_of(list(columns)), codes, spans)

    def _read(self, shelf: int, first: int, last: int) -> Chunk:
        if self._spool is None:
            self._sort(lambda part: None)
        assert self._spool is not None
        columns = np.empty((len(self.reading.columns), last - first))
        for column, values in enumerate(columns if last > first else ()):
            self._shelves[shelf].block.read(self._spool, column, first, values)
        return self.reading.chunk_of(list(columns))

    def _part_at(self, index: int) -> Part:
        if self._loaded is not None:
            return self._loaded
        block, spans, *about = self._shelves[index]
        part = Part(Curves(self._read(index, 0, block.size), spans), *about)  # type: ignore[arg-type]
        part = counted_part(self.origins, part)
        self._loaded = part if len(self._shelves) == 1 else None
        return part

    def map(self, function: Callable[..., Any], each: Sequence[Any] | None = None) -> list[Any]:
        extras = [()] * len(self._shelves) if each is None else [(entry,) for entry in each]
        return [function(self._part_at(index), *extra) for index, extra in enumerate(extras)]

    def one(self, part: int, curve: int) -> Rows:
        chunk = self._read(part, *self._shelves[part].spans[curve].tolist())
        alone = Part(Curves.of_one(chunk), [None], np.zeros(1, np.int64))
        chunk = counted_part(self.origins, alone).curves.chunk
        return GivenRows(chunk, self.reading, self.origins, self.is_borrowed)

    def common_weights(self) -> Chunk | None:
        return None


def _part_bounds(sizes: Indices, rows: int) -> list[int]:
    """The first group of each part, and then the number of groups. Each part has some rows."""
    filled = np.flatnonzero(sizes)
    places = spans_of(sizes)[filled, 0] // rows
    return [0, *filled[1:][np.diff(places) > 0].tolist(), len(sizes)]


def _pieces(
    spool: Spool, runs: list[_Block], bounds: list[int]
) -> list[list[tuple[_Block, int, int]]]:
    """For each part, the runs that have rows of it: from which row, and how many."""
    pieces: list[list[tuple[_Block, int, int]]] = [[] for _ in bounds[1:]]
    for run in runs:
        run.read(spool, 0, 0, codes := np.empty(run.size, np.int64))
        cuts = np.searchsorted(codes, bounds)
        for part in np.flatnonzero(np.diff(cuts)).tolist():
            pieces[part].append((run, int(cuts[part]), int(cuts[part + 1] - cuts[part])))
    return pieces
