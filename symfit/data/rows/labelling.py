"""Number the rows of a table by their group, and bring them in the order of the groups."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from symfit.data.rows.chunk import Chunk, Indices, concatenate
from symfit.data.rows.reading import Reading
from symfit.data.selection.feed import Feed
from symfit.data.selection.labels import Coded, Numbering, runs_of
from symfit.data.table import Floats


class Runs(NamedTuple):
    """Stretches of rows that are in one group each."""

    codes: Indices  # the group's number, or -1 for rows without a label
    lengths: Indices | None  # None if each is one row

    @property
    def by_row(self) -> Indices:
        return self.codes if self.lengths is None else np.repeat(self.codes, self.lengths)


class Labelling:
    """One pass over a table's usable rows, with the number of each one's group."""

    def __init__(self, reading: Reading) -> None:
        self._reading, self._numbering = reading, Numbering()
        self._counts = np.zeros((2, 0), dtype=np.int64)  # by group: rows kept, and rows dropped
        self.unlabelled = 0

    @property
    def labels(self) -> list[Any]:
        return self._numbering.labels

    @property
    def sizes(self) -> Indices:
        return self._counts[0, : len(self._numbering)]

    @property
    def dropped(self) -> Indices:
        return self._counts[1, : len(self._numbering)]

    @property
    def lost(self) -> int:
        return int(self.dropped.sum()) + self.unlabelled

    def rows(self) -> Iterator[tuple[Chunk, Runs]]:
        for first, chunk, runs in self._runs():
            usable = self._reading.usable(first, chunk)
            if (short := len(self._numbering) - (known := self._counts.shape[1])) > 0:
                self._counts = np.hstack([self._counts, np.zeros((2, short + known), np.int64)])
            if usable is not None or runs.codes.min() < 0:
                codes = runs.by_row
                is_labelled = codes >= 0
                keep = is_labelled if usable is None else usable & is_labelled
                self.unlabelled += int((~is_labelled).sum())
                np.add.at(self._counts[1], codes[is_labelled & ~keep], 1)
                chunk, runs = chunk.take(keep), Runs(codes[keep], None)
            np.add.at(self._counts[0], runs.codes, 1 if runs.lengths is None else runs.lengths)
            if chunk.size:
                yield chunk, runs

    def labelled(self) -> Iterator[tuple[int, Chunk, Indices]]:
        """As `Reading.raw`, with each row's group."""
        return ((first, chunk, runs.by_row) for first, chunk, runs in self._runs())

    def _runs(self) -> Iterator[tuple[int, Chunk, Runs]]:
        reading, first = self._reading, 0
        table, by, stack = reading.table, reading.binding.by, reading.binding.stack
        if stack and by == (stack.label_column,):  # these labels come with the numbers
            for *arrays, places in table.numbers([*reading.columns, *by]):
                codes = self._numbering.of([Coded(places.astype(np.int64), stack.names)])
                if len(codes):
                    yield first, reading.chunk_of(arrays), Runs(codes, None)
                first += len(codes)
            return
        found = (runs_of(batch.columns) for batch in table.batches(by) if batch.num_rows)
        batches = (Runs(self._numbering.of(labels), lengths) for labels, lengths in found)
        chunks = ((row, chunk) for row, chunk in reading.raw() if chunk.size)
        for (first, chunk), runs in zip(chunks, batches):
            if chunk.size != (len(runs.codes) if runs.lengths is None else runs.lengths.sum()):
                break
            yield first, chunk, runs
        else:
            return
        # From here on the labels come in other lengths than the numbers.
        feed = Feed(each.by_row for each in chain([runs], batches))
        rest = chain([(first, chunk)], chunks)
        yield from ((row, each, Runs(feed.take(each.size), None)) for row, each in rest)


def _stable_order(keys: Indices) -> Indices:
    """As `argsort`, for numbers from 0 on. NumPy sorts values far sooner than places, or stably."""
    bits = len(keys).bit_length()
    if int(keys.max()).bit_length() + bits > 63:
        return keys.argsort(kind="stable")
    return np.sort(keys << bits | np.arange(len(keys))) & (1 << bits) - 1


def _rising_order(values: Floats) -> Indices:
    """Values that tie stay as they came."""
    order, ranks = values.argsort(), np.zeros(len(values), dtype=np.int64)
    ordered = values[order]
    if (is_new := ordered[1:] != ordered[:-1]).all():
        return order
    ranks[order[1:]] = is_new.cumsum()
    return _stable_order(ranks)


def _rises_within(values: Floats, spans: Indices) -> bool:
    falls = np.append(values[1:] < values[:-1], False)
    falls[spans[:, 1] - 1] = False
    return not falls.any()


def in_order(chunk: Chunk, codes: Indices, spans: Indices) -> Chunk:
    """By group, and within each by the first column. Rows that tie stay as they came.

    `codes` has each row's group, or if they rise, each run's. `spans` are those of the result.
    """
    x, is_grouped = chunk.columns[0], (codes[1:] >= codes[:-1]).all()
    if not chunk.size or (is_grouped and _rises_within(x, spans)):
        return chunk
    if is_grouped:
        codes = np.repeat(np.arange(len(spans)), spans[:, 1] - spans[:, 0])
    elif _rises_within(x[order := _stable_order(codes)], spans):
        return chunk.take(order)
    order = _rising_order(x)
    return chunk.take(order[_stable_order(codes[order])])


def all_rows(reading: Reading, labelling: Labelling) -> tuple[Chunk, Indices]:
    """With their codes, as `in_order` takes them."""
    if not (found := list(labelling.rows())):
        return reading.chunk_of([np.empty(0)] * len(reading.columns)), np.empty(0, np.int64)
    chunks, runs = zip(*found)
    codes = np.concatenate([each.codes for each in runs])
    if len(codes) < labelling.sizes.sum() and (codes[1:] < codes[:-1]).any():
        codes = np.concatenate([each.by_row for each in runs])
    return concatenate(chunks), codes
