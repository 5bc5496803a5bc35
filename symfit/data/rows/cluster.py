"""Rows that stay on Dask workers. They compile the generated source, and return summaries."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from symfit.data.rows.chunk import Chunk
from symfit.data.rows.groups import Groups, Part, counted_in_days, earliest, split_table
from symfit.data.rows.pieces import Held, Pieces
from symfit.data.rows.preview import Preview
from symfit.data.rows.reading import Origins, Reading, in_days
from symfit.data.rows.stores import NO_ROWS, Answer, GivenRows, Rows
from symfit.data.selection.binding import Binding
from symfit.data.selection.wrappers import CommonRows
from symfit.data.sources import open_table
from symfit.data.table import Column, ReadOptions, Table
from symfit.errors import SymfitError, either

_CONNECT_SECONDS = 3
_SCHEDULER = either(python="A scheduler", command="--scheduler")


def connect(address: str) -> Any:
    """A client of the scheduler, for a `with` block."""
    try:
        from distributed import Client
    except ImportError:
        raise SymfitError(
            f"{_SCHEDULER} needs Dask. In symfit's folder, run: pip install '.[dask]'"
        ) from None
    try:
        client = Client(address, timeout=_CONNECT_SECONDS)
    except (OSError, ValueError, RuntimeError) as error:
        raise SymfitError(
            f"No Dask scheduler answers at {address}. Check the address, or start one with "
            "`dask scheduler`."
        ) from error
    try:
        client.wait_for_workers(1, timeout=2 * _CONNECT_SECONDS)
    except TimeoutError:
        client.close()
        raise SymfitError(
            f"The scheduler at {address} has no workers. Start one with `dask worker {address}`."
        ) from None
    return client


class ClusterSource:
    """A Dask DataFrame, or files that the workers open for themselves."""

    def __init__(self, source: Any, options: ReadOptions) -> None:
        self._required: Sequence[int] = ()
        self.frame = source if hasattr(source, "to_delayed") else None
        if self.frame is None:
            self.table: Table = open_table(source, options)
            if not self.table.paths:
                raise SymfitError(
                    f"{_SCHEDULER} needs files that the workers can read by their path."
                )
        else:
            self.table = Preview(self.frame, options)
        # A worker sees only its piece, where no date may show whether the day comes first.
        orders = map(self.table.day_first, range(len(self.table.columns)))
        self.options = options.with_common_order(orders)

    def requiring(self, columns: Sequence[int]) -> ClusterSource:
        """The same without the rows that have a gap in any of these columns."""
        source = copy.copy(self)
        source._required = columns
        return source

    def pieces(self, by: int | None = None) -> list[Any]:
        """What each task opens. With `by`, no group is in two pieces."""
        if self.frame is None:
            paths = [str(path.resolve()) for path in self.table.paths]
            return list(paths) if by is None else [paths]
        if by is None:
            return list(self.frame.to_delayed())
        # A frame's labels may be numbers, which the table knows by their text.
        labels = {str(label): label for label in self.frame.columns}
        header = self.table.columns[by].name
        return list(self.frame.shuffle(on=[labels.get(header, header)]).to_delayed())

    def tasks(self, function: Callable[[Reading], Any], reading: Reading) -> list[Any]:
        """For each piece, a task that reads it and applies the function."""
        import dask

        how = (self.options, self.table.columns, self._required, reading.binding, reading.is_sigma)
        tasks = []
        for index, piece in enumerate(self.pieces(reading.binding.by)):
            label = "" if self.frame is None else f"Partition {index}: "
            read = partial(_read, function, label, *how)
            tasks.append(dask.delayed(read, name="symfit-read", pure=False)(piece))
        return tasks


def is_on_cluster(data: Any) -> bool:
    return isinstance(data, ClusterSource) or hasattr(type(data), "to_delayed")


def _read(
    function: Callable[[Reading], Any],
    label: str,
    options: ReadOptions,
    columns: Sequence[Column],
    required: Sequence[int],
    binding: Binding,
    is_sigma: bool,
    piece: Any,
) -> Held:
    names = [column.name for column in columns]
    # An empty partition may lack the columns too.
    table = open_table(piece if len(piece) else dict.fromkeys(names, ()), options)
    own = [column.name for column in table.columns]
    if own != names:  # files of one table may order their columns differently

        def moved(column: Any) -> Any:
            return column if column is None or column < 0 else own.index(names[column])

        variables = tuple(map(moved, binding.variables))
        binding = Binding(binding.equation, variables, *map(moved, binding[2:]))
        required = list(map(moved, required))
    table = CommonRows(table, required) if required else table
    reading = Reading(table, binding, is_sigma)
    try:
        _check_dates(reading, {column.name for column in columns if column.kind == "date"})
        return Held(function(reading))
    except SymfitError as error:  # its row number counts from the start of the piece
        raise SymfitError(f"{label}{error.message}") from None


def _check_dates(reading: Reading, dated: set[str]) -> None:
    """Dates and numbers both arrive as floats, so a piece that has the other would pass unseen."""
    table = reading.table
    for column in reading.columns:
        name, kind, _ = table.columns[column]
        if kind == ("number" if name in dated else "date"):
            if any(not np.isnan(values).all() for (values,) in table.numbers([column])):
                raise SymfitError(
                    f"Column {name!r} holds {kind}s, unlike an earlier partition. "
                    "Give it one type throughout."
                )


def _cleaned(reading: Reading) -> list[tuple[Chunk, int]]:
    return list(reading.cleaned())


def _on_chunks(
    function: Callable[[Chunk], Any], origins: Origins, chunks: list[tuple[Chunk, int]]
) -> list[Any]:
    return [(function(in_days(c, origins)) if c.size else None, lost, c.size) for c, lost in chunks]


class ClusterRows(Rows):
    is_borrowed = True  # Dask computes a lost piece anew, from a source that may have changed

    def __init__(self, source: ClusterSource, reading: Reading) -> None:
        tasks = source.tasks(_cleaned, reading)
        self.reading, self._pieces, self._count = reading, Pieces(tasks), len(tasks)
        self._count_days()

    def map(self, function: Callable[[Chunk], Answer]) -> Iterator[Answer]:
        on_piece = partial(_on_chunks, function, self.origins)
        by_piece = self._pieces.apply((index, on_piece) for index in range(self._count))
        answers = [entry for piece in by_piece for entry in piece]
        self.dropped = sum(lost for _, lost, _ in answers)
        if not any(size for *_, size in answers):
            raise SymfitError(NO_ROWS)
        return (answer for answer, _, size in answers if size)

    def head(self) -> Chunk:
        return self.sample(1024)


def _on_part(
    function: Callable[..., Any], origins: Origins, extra: tuple[Any, ...], part: Part
) -> Any:
    return function(counted_in_days(origins, part), *extra)


def _count_curves_and_rows(part: Part) -> tuple[int, int]:
    return len(part.labels), part.curves.chunk.size


class ClusterGroups(Groups):
    def __init__(self, source: ClusterSource, reading: Reading) -> None:
        self.reading, self.origins, self.is_borrowed = reading, {}, True
        tasks = source.tasks(split_table, reading)
        self._pieces = Pieces(tasks)
        counts = self._pieces.apply((i, _count_curves_and_rows) for i in range(len(tasks)))
        if not any(rows for _, rows in counts):
            raise SymfitError(NO_ROWS)
        self._filled = [piece for piece, (curves, _) in enumerate(counts) if curves]
        found = self.map(partial(earliest, reading.dated)) if reading.dated else []
        self.origins = {v: min(origins[v] for origins in found) for v in reading.dated}
        self._fetched: tuple[int, Part] | None = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_fetched": None}

    def map(self, function: Callable[..., Any], each: Sequence[Any] | None = None) -> list[Any]:
        extras = [()] * len(self._filled) if each is None else [(entry,) for entry in each]
        calls = [partial(_on_part, function, self.origins, extra) for extra in extras]
        return self._pieces.apply(zip(self._filled, calls))

    def one(self, part: int, curve: int) -> Rows:
        return _FetchedRows(self, part, curve)

    def common_weights(self) -> Chunk | None:
        return None

    def fetch(self, index: int) -> Part:
        if self._fetched is None or self._fetched[0] != index:
            fetch = partial(counted_in_days, self.origins)
            (part,) = self._pieces.apply([(self._filled[index], fetch)])
            self._fetched = index, part
        return self._fetched[1]


class _FetchedRows(GivenRows):
    """One group's rows, which stay on their worker until they are needed."""

    is_borrowed = True

    def __init__(self, groups: ClusterGroups, part: int, curve: int) -> None:
        self.reading, self.origins = groups.reading, groups.origins
        self._groups, self._part, self._curve = groups, part, curve

    @property
    def chunk(self) -> Chunk:  # type: ignore[override]
        return self._groups.fetch(self._part).curves.one(self._curve)
