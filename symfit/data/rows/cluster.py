"""Rows that stay on Dask workers. They compile the generated source, and return summaries."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from symfit.data.binding import Binding
from symfit.data.rows.chunk import Chunk
from symfit.data.rows.groups import Groups, Part, counted_in_days, earliest, split_table
from symfit.data.rows.reading import Origins, Reading, in_days
from symfit.data.rows.stores import NO_ROWS, Answer, Rows
from symfit.data.sources import open_table
from symfit.data.table import ReadOptions, Table
from symfit.data.wrappers import CommonRows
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
        self.options = options
        self._required: Sequence[int] = ()
        self.frame = source if hasattr(source, "to_delayed") else None
        if self.frame is None:
            self.table: Table = open_table(source, options)
            if not self.table.paths:
                raise SymfitError(
                    f"{_SCHEDULER} needs files that the workers can read by their path."
                )
        else:
            self.table = open_table(self.frame.partitions[0].head(1000), options)
        # A worker sees only its piece, where no date may show whether the day comes first.
        orders = set(map(self.table.day_first, range(len(self.table.columns)))) - {None}
        if len(orders) == 1:
            self.options = replace(options, dates="dmy" if orders.pop() else "mdy")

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
        return list(self.frame.shuffle(on=self.table.columns[by].name).to_delayed())

    def tasks(self, function: Callable[[Reading], Any], reading: Reading) -> list[Any]:
        """Apply a function to each piece, and keep the answers on the workers."""
        import dask

        names = [column.name for column in self.table.columns]
        how = (self.options, names, self._required, reading.binding, reading.is_sigma)
        tasks = []
        for index, piece in enumerate(self.pieces(reading.binding.by)):
            label = "" if self.frame is None else f"Partition {index}: "
            read = partial(_read, function, label, *how)
            tasks.append(dask.delayed(read, name="symfit-read", pure=False)(piece))
        return _persisted(tasks)


def is_on_cluster(data: Any) -> bool:
    return isinstance(data, ClusterSource) or hasattr(type(data), "to_delayed")


def _read(
    function: Callable[[Reading], Any],
    label: str,
    options: ReadOptions,
    names: list[str],
    required: Sequence[int],
    binding: Binding,
    is_sigma: bool,
    piece: Any,
) -> Any:
    table = open_table(piece, options)
    own = [column.name for column in table.columns]
    if own != names:  # files of one table may order their columns differently

        def moved(column: Any) -> Any:
            return column if column is None or column < 0 else own.index(names[column])

        variables = tuple(map(moved, binding.variables))
        binding = Binding(binding.equation, variables, *map(moved, binding[2:]))
        required = list(map(moved, required))
    table = CommonRows(table, required) if required else table
    try:
        return function(Reading(table, binding, is_sigma))
    except SymfitError as error:  # its row number counts from the start of the piece
        raise SymfitError(f"{label}{error.message}") from None


class _Held:
    """Keeps Dask from looking inside a value for more tasks."""

    def __init__(self, value: Any) -> None:
        self.value = value


def _cleaned(reading: Reading) -> _Held:
    return _Held(list(reading.cleaned()))


def _on_chunks(function: Callable[[Chunk], Any], origins: Origins, held: _Held) -> list[Any]:
    return [
        (function(in_days(c, origins)) if c.size else None, lost, c.size) for c, lost in held.value
    ]


def _compute(calls: Sequence[tuple[Callable[..., Any], Any]]) -> list[Any]:
    import dask

    tasks = (dask.delayed(_call, pure=False)(_Held(function), held) for function, held in calls)
    return list(dask.compute(*tasks))


def _call(function: _Held, held: _Held) -> Any:
    return function.value(held)


def _persisted(tasks: list[Any]) -> list[Any]:
    """Kept on the workers, if there are any. Without a cluster, memory could not hold them."""
    from dask.base import get_scheduler

    client: Any = getattr(get_scheduler(), "__self__", None)
    return client.persist(tasks) if hasattr(client, "persist") else tasks


class ClusterRows(Rows):
    def __init__(self, source: ClusterSource, reading: Reading) -> None:
        self.reading = reading
        self._parts = source.tasks(_cleaned, reading)
        self._count_days()

    def map(self, function: Callable[[Chunk], Answer]) -> Iterator[Answer]:
        on_part = partial(_on_chunks, function, self.origins)
        answers = [
            entry for part in _compute([(on_part, p) for p in self._parts]) for entry in part
        ]
        self.dropped = sum(lost for _, lost, _ in answers)
        if not any(size for *_, size in answers):
            raise SymfitError(NO_ROWS)
        return (answer for answer, _, size in answers if size)

    def head(self) -> Chunk:
        return self.sample(1024)


def _split(reading: Reading) -> _Held:
    return _Held(split_table(reading))


def _on_part(
    function: Callable[..., Any], origins: Origins, extra: tuple[Any, ...], held: _Held
) -> Any:
    return function(counted_in_days(origins, held.value), *extra)


def _count_curves(part: Part) -> int:
    return len(part.labels)


class ClusterGroups(Groups):
    def __init__(self, source: ClusterSource, reading: Reading) -> None:
        self.reading, self.origins = reading, {}
        self._parts = source.tasks(_split, reading)
        self._parts = [part for part, count in zip(self._parts, self.map(_count_curves)) if count]
        if not self._parts:
            raise SymfitError(NO_ROWS)
        found = self.map(partial(earliest, reading.dated)) if reading.dated else []
        self.origins = {v: min(origins[v] for origins in found) for v in reading.dated}
        self._fetched: tuple[int, Part] | None = None

    def map(self, function: Callable[..., Any], each: Sequence[Any] | None = None) -> list[Any]:
        extras = [()] * len(self._parts) if each is None else [(entry,) for entry in each]
        calls = [partial(_on_part, function, self.origins, extra) for extra in extras]
        return _compute(list(zip(calls, self._parts)))

    def part(self, index: int) -> Part:
        if self._fetched is None or self._fetched[0] != index:
            self._fetched = index, counted_in_days(self.origins, self._parts[index].compute().value)
        return self._fetched[1]
