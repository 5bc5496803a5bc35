"""Rows that stay on Dask workers. They compile the generated source, and return summaries."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from symfit.data.formats.unchosen import Unchosen
from symfit.data.rows.chunk import Chunk
from symfit.data.rows.groups import Groups, Part, counted_part, earliest, split_table
from symfit.data.rows.origins import Origins, counted
from symfit.data.rows.pieces import Held, Pieces
from symfit.data.rows.preview import Preview
from symfit.data.rows.reading import Reading, Selection, label_columns, reading_of
from symfit.data.rows.stores import Answer, GivenRows, Rows
from symfit.data.selection.binding import Binding
from symfit.data.selection.filling import FilledDown
from symfit.data.selection.wrappers import Rearranged
from symfit.data.sources import open_table
from symfit.data.table import Column, ReadOptions, Suits, Table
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

    is_on_cluster = True

    def __init__(self, source: Any, options: ReadOptions) -> None:
        self.frame = source if hasattr(source, "to_delayed") else None
        self._options = options
        self._suits: Suits | None = None
        self._chosen: Table | None = None
        if self.frame is None:
            self._opened = open_table(source, options)
            if not self._opened.paths:
                raise SymfitError(
                    f"{_SCHEDULER} needs files that the workers can read by their path."
                )
        else:
            self._opened = Preview(self.frame, options)
        self.table: Table = Unchosen(self._choose, self._opened.paths)

    def _choose(self, suits: Suits | None) -> Table:
        """The first request stands, and the workers choose their tables by it too."""
        if self._chosen is None:
            self._suits = suits
            self._chosen = self._opened.choose(suits) if suits else self._opened
        return self._chosen

    def _pieces(self, reading: Reading) -> list[tuple[Any, Binding]]:
        """What each task opens, and how it is bound. No group is in two pieces."""
        binding = reading.binding
        if self.frame is None:
            paths = [str(path.resolve()) for path in self.table.paths]
            return [(piece, binding) for piece in ([paths] if binding.by else paths)]
        # A frame's labels may be numbers, which the table knows by their text.
        labels = {str(label): label for label in self.frame.columns}
        own = [labels.get(column.name, column.name) for column in reading.source.columns]
        keys = [own[column] for column in binding.by if column < len(own)]
        if binding.by and not keys:
            return self._pieces_by_header(reading, own)
        # A piece may be computed again, and only this method gives its groups the same order then.
        frame = self.frame.shuffle(on=keys, shuffle_method="tasks") if keys else self.frame
        return [(piece, binding) for piece in frame.to_delayed()]

    def _pieces_by_header(self, reading: Reading, own: list[Any]) -> list[tuple[Any, Binding]]:
        """Each has all the rows of some of the stacked columns."""
        frame: Any = self.frame
        stack, condition, pieces = reading.binding.stack, reading.selection.condition, []
        assert stack is not None
        tested = {*condition.numbers.values(), *condition.text_columns} if condition else set()
        names, step = stack.names, -(-len(stack.names) // frame.npartitions)
        for first in range(0, len(names), step):
            some = stack.only(names[first : first + step])
            unused = stack.own_columns - tested - some.own_columns
            narrow = frame.drop(columns=[own[column] for column in sorted(unused)])
            (piece,) = narrow.repartition(npartitions=1).to_delayed()
            pieces.append((piece, reading.binding._replace(stack=some)))
        return pieces

    def tasks(self, function: Callable[[Reading], Any], reading: Reading) -> list[Any]:
        """For each piece, a task that gives the function's answer, and the rows left out."""
        import dask

        if self.frame is not None:
            self._refuse_labels_written_once(reading)
        # A worker sees only its piece, where no date may show whether the day comes first.
        table = reading.source
        options = self._options.with_common_order(map(table.day_first, range(len(table.columns))))
        how = (options, self._suits, table.columns, reading.selection, reading.is_sigma)
        tasks = []
        for index, (piece, binding) in enumerate(self._pieces(reading)):
            label = "" if self.frame is None else f"Partition {index}: "
            read = partial(_read, function, label, *how, binding)
            tasks.append(dask.delayed(read, name="symfit-read", pure=False)(piece))
        return tasks

    def rows(self, reading: Reading) -> Rows:
        return ClusterRows(self, reading)

    def groups(self, reading: Reading) -> Groups:
        return ClusterGroups(self, reading)

    def gather(self, reading: Reading, read: Callable[[Reading], Iterator[Any]]) -> Iterator[Any]:
        """One piece at a time, so that the caller may stop early."""
        for task in self.tasks(partial(_listed, read), reading):
            yield from task.compute().value[0]

    def _refuse_labels_written_once(self, reading: Reading) -> None:
        labels = label_columns(reading.source, reading.binding, reading.selection)
        for column in filter(FilledDown(reading.source, labels).is_filled, labels):
            raise SymfitError(
                f"Column {reading.source.columns[column].name!r} has each label only on the first "
                "row of its group. In a Dask frame, fill them in first with ffill()."
            )


def _listed(read: Callable[[Reading], Iterator[Any]], reading: Reading) -> list[Any]:
    return list(read(reading))


def cluster_source(data: Any, options: ReadOptions) -> ClusterSource:
    return data if isinstance(data, ClusterSource) else ClusterSource(data, options)


def _read(
    function: Callable[[Reading], Any],
    label: str,
    options: ReadOptions,
    suits: Suits | None,
    columns: tuple[Column, ...],
    selection: Selection,
    is_sigma: bool,
    binding: Binding,
    piece: Any,
) -> Held:
    names = [column.name for column in columns]
    # An empty partition may lack the columns too.
    table = open_table(piece if len(piece) else dict.fromkeys(names, ()), options)
    table = table.choose(suits) if suits else table
    if table.columns != columns:  # files may order them differently
        table = Rearranged(table, columns)
    table.is_in_order = bool(table.paths)
    reading = reading_of(table, binding, is_sigma, selection)
    try:
        _check_alike(reading, columns)
        return Held((function(reading), reading.left_out))
    except SymfitError as error:  # its row number counts from the start of the piece
        raise SymfitError(f"{label}{error.message}") from None


def _check_alike(reading: Reading, whole: tuple[Column, ...]) -> None:
    """Dates, times and units all arrive as floats, so a piece with another would pass unseen."""
    table = reading.table
    for column in (column for column in reading.columns if 0 <= column < len(whole)):
        own = table.columns[column]
        if own.kind != "text" and own.holds != (whole[column].holds or "numbers"):
            if any(not np.isnan(values).all() for (values,) in table.numbers([column])):
                raise SymfitError(
                    f"Column {own.name!r} holds {own.holds}, unlike an earlier partition. "
                    "Give it one type throughout."
                )


def _cleaned(reading: Reading) -> list[tuple[Chunk, int]]:
    return list(reading.cleaned())


def _on_chunks(
    function: Callable[[Chunk], Any], origins: Origins, piece: tuple[list[tuple[Chunk, int]], int]
) -> tuple[list[Any], int]:
    chunks, left_out = piece
    answers = [(function(counted(c, origins)) if c.size else None, n, c.size) for c, n in chunks]
    return answers, left_out


class ClusterRows(Rows):
    is_borrowed = True  # Dask computes a lost piece anew, from a source that may have changed
    left_out = 0  # complete after the first pass

    def __init__(self, source: ClusterSource, reading: Reading) -> None:
        tasks = source.tasks(_cleaned, reading)
        self.reading, self._pieces, self._count = reading, Pieces(tasks), len(tasks)
        self._find_origins(partial(source.gather, reading))

    def map(self, function: Callable[[Chunk], Answer]) -> Iterator[Answer]:
        on_piece = partial(_on_chunks, function, self.origins)
        by_piece = self._pieces.apply((index, on_piece) for index in range(self._count))
        answers = [entry for piece, _ in by_piece for entry in piece]
        self.left_out = sum(left_out for _, left_out in by_piece)
        self.dropped = sum(lost for _, lost, _ in answers)
        if not any(size for *_, size in answers):
            raise self.reading.no_rows(self.left_out, self.dropped)
        return (answer for answer, _, size in answers if size)

    def head(self) -> Chunk:
        return self.sample(1024)


def _on_part(
    function: Callable[..., Any], origins: Origins, extra: tuple[Any, ...], piece: tuple[Part, int]
) -> Any:
    return function(counted_part(origins, piece[0]), *extra)


def _itself(part: Part) -> Part:
    return part


def _counts(piece: tuple[Part, int]) -> tuple[int, int, int, int]:
    """Of curves, of their rows, of the rows dropped, and of those left out."""
    part, left_out = piece
    dropped = int(part.dropped.sum()) + part.unlabelled
    return len(part.labels), part.curves.chunk.size, dropped, left_out


class ClusterGroups(Groups):
    def __init__(self, source: ClusterSource, reading: Reading) -> None:
        self.reading, self.origins, self.is_borrowed = reading, {}, True
        tasks = source.tasks(split_table, reading)
        self._pieces = Pieces(tasks)
        counts = self._pieces.apply((i, _counts) for i in range(len(tasks)))
        _, rows, dropped, self.left_out = map(sum, zip(*counts))
        if not rows:
            raise reading.no_rows(self.left_out, dropped)
        self._filled = [i for i, (curves, *_) in enumerate(counts) if curves]
        self.stray = sum(dropped for curves, _, dropped, _ in counts if not curves)
        found = self.map(partial(earliest, reading.dated)) if reading.dated else []
        least = {v: min(each[v] for each in found) for v in reading.dated}
        self.origins = reading.origins(least, partial(source.gather, reading))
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
            fetch = partial(_on_part, _itself, self.origins, ())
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
