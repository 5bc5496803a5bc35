"""What every source of data looks like to the rest of the program."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from symfit.errors import SymfitError, option

if TYPE_CHECKING:
    import pyarrow as pa

Floats = NDArray[np.float64]
Kind = Literal["number", "date", "text"]  # a time of day or a duration is a "date" too
# A "clock" time has nothing in its spelling or type to say which of the other two it is.
Style = Literal["calendar", "time of day", "duration", "clock"]
Likeness = Literal["faint", "strong"] | None

SECOND = 1_000_000  # times are counted in microseconds
TIME_UNITS = {"s": SECOND, "min": 60 * SECOND, "h": 3600 * SECOND, "d": 86_400 * SECOND}

LARGE_BYTES = 64 << 20
# A caller's numbers are copied up to this size, so that later edits cannot reach a result.
# It is 131,072 rows of x and y: a fraction of a millisecond, and memory that nobody misses.
COPIED_BYTES = 2 << 20


def _missing_texts(given: object) -> tuple[str, ...]:
    """One text or number, or any collection of them."""
    several = isinstance(given, Iterable) and not isinstance(given, str | bytes)
    entries = list(given) if several else [] if given is None else [given]  # type: ignore[call-overload]
    for entry in entries:
        if isinstance(entry, bool) or not isinstance(entry, str | int | float | np.number):
            raise SymfitError(
                f"{option('missing')} lists texts or numbers, as in ['BLQ', -999], not {entry!r}."
            )
    return tuple(dict.fromkeys(str(entry).strip() for entry in entries))


@dataclass(frozen=True)
class ReadOptions:
    """Overrides for a file whose layout is ambiguous."""

    sep: str | None = None
    decimal: str | None = None
    skip: int | None = None
    encoding: str | None = None
    sheet: str | None = None
    dates: str | None = None  # "dmy" or "mdy"
    table: int | str | None = None  # from 1, or "all"
    transpose: bool = False
    missing: tuple[str, ...] = ()
    time_unit: str | None = None  # "s", "min", "h" or "d"
    times: str | None = None  # "hm" or "ms"

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise SymfitError(f"{option('decimal')} must be '.' or ',', not {self.decimal!r}.")
        if self.dates not in (None, "dmy", "mdy"):
            raise SymfitError(f"{option('dates')} must be dmy or mdy, not {self.dates!r}.")
        object.__setattr__(self, "missing", _missing_texts(self.missing))
        if self.time_unit not in (None, *TIME_UNITS):
            raise SymfitError(f"{option('time_unit')} is s, min, h or d, not {self.time_unit!r}.")
        if self.times not in (None, "hm", "ms"):
            raise SymfitError(f"{option('times')} must be hm or ms, not {self.times!r}.")
        if self.skip is not None and not (isinstance(self.skip, int) and self.skip >= 0):
            raise SymfitError(f"{option('skip')} must be a number of lines, not {self.skip!r}.")
        if self.table not in (None, "all") and not (type(self.table) is int and self.table > 0):
            raise SymfitError(f"{option('table')} is a number from 1, or all, not {self.table!r}.")
        if self.transpose not in (True, False):
            raise SymfitError(f"{option('transpose')} is True or False, not {self.transpose!r}.")

    @property
    def day_first(self) -> bool | None:
        return None if self.dates is None else self.dates == "dmy"

    def refuse_layout(self, source: str) -> None:
        """For a source that is one table, with typed columns."""
        if self.transpose or self.table not in (None, 1, "all"):
            name = "transpose" if self.transpose else "table"
            raise SymfitError(
                f"{option(name)} is for text files and workbooks, not for {source}. Leave it out."
            )

    def with_common_order(self, day_first: Iterable[bool | None]) -> ReadOptions:
        """With the order of day and month, if the columns that show one agree."""
        orders = set(day_first) - {None}
        return replace(self, dates="dmy" if orders.pop() else "mdy") if len(orders) == 1 else self


class Timing(NamedTuple):
    """How a column of dates or times is read and counted."""

    style: Style = "calendar"
    # Microseconds since 1970 leave a double no room for nanoseconds. So a column that may have
    # them counts from this many microseconds later, which is near its first value.
    epoch: int = 0
    unit: str = "d"  # in which the fit counts
    times: str | None = None  # what 1:30 is: "hm" or "ms"


def is_no_time_of_day(microseconds: Any) -> Any:
    """Whether a clock time shows that its column holds durations: before 1:00, or past a day."""
    return (microseconds < TIME_UNITS["h"]) | (microseconds >= TIME_UNITS["d"])


class Column(NamedTuple):
    """A column's header text, and what most of its cells hold."""

    name: str  # "column 2" where the table has no header
    kind: Kind
    is_index: bool = False  # an unnamed row counter, as pandas and R write one
    likeness: Likeness = None  # of a column of text, to measurements
    unit: str = ""  # which the cells hold beside their number, as in `25.1 °C`
    converted_to: str = ""  # the unit of time that was asked for, if the cells hold another
    timing: Timing = Timing()  # for the kind "date"
    is_complex: bool = False

    @property
    def holds(self) -> str | None:
        """What it is, in words that differ for columns which cannot be joined; None for text."""
        if self.kind == "date":
            return "dates" if self.timing.style == "calendar" else "times"
        if unit := self.converted_to or self.unit:
            return f"numbers in {unit!r}"
        return "numbers" if self.kind == "number" else None

    def as_part_of(self, whole: Column, values: Floats) -> Floats:
        """Its numbers, from the epoch of a column that goes on in other tables."""
        if not (shift := self.timing.epoch - whole.timing.epoch):
            return values
        floor = np.floor(values)  # apart from the nanoseconds, so that equal times stay equal
        return floor + shift + np.rint(1000 * (values - floor)) / 1000


def joined(parts: Sequence[Column]) -> Column:
    """One column of several that hold the same. Any part may show that times are durations."""
    first = next((part for part in parts if part.kind != "text"), parts[0])
    for style in ("duration", "time of day"):
        if first.holds == "times" and any(part.timing.style == style for part in parts):
            first = first._replace(timing=first.timing._replace(style=style))
    return first._replace(name=parts[0].name, is_index=all(part.is_index for part in parts))


Suits = Callable[[tuple[Column, ...]], bool]  # whether a request binds on these columns


class Table(ABC):
    """Named columns that can be read in chunks, any number of times."""

    columns: tuple[Column, ...]
    paths: tuple[Path, ...] = ()  # the files behind it, which no output may overwrite
    number_bytes: int = 0  # an estimate of what a file's numbers take as float64
    large: bool = False  # too large to hold in memory: read it chunk by chunk
    slow_to_read: bool = False  # reading means parsing text, so keep the numbers for a second pass
    borrows_arrays: bool = False  # some columns are the caller's memory, too large to copy
    borrows_file: bool = False  # each read opens a file that was too large to hold
    is_stacked: bool = False  # made of several files, or of several tables of one
    is_in_order: bool = True  # unlike a piece of a Dask frame, it has every row, in its place

    @abstractmethod
    def numbers(self, wanted: Sequence[int]) -> Iterator[list[Floats]]:
        """Yield chunks of the wanted columns as float64, which may be read-only or strided.

        A missing cell is NaN, an infinity is passed on, and any other text is a SymfitError.
        A date counts microseconds since 1970, and a time or a duration since 0:00; each less its
        column's `timing.epoch`.
        """

    @abstractmethod
    def batches(self, wanted: Sequence[int]) -> Iterator[pa.RecordBatch]:
        """Yield the wanted columns with their own types, on the same rows as `numbers`."""

    @abstractmethod
    def locate(self, row: int, column: int) -> str:
        """Say where a cell is, for a message: `houses.csv line 7, column 'price' ('inf')`."""

    def complex_numbers(self, column: int) -> Iterator[NDArray[np.complex128]]:
        """Yield chunks of a column whose cells are such as `1.5-2j`, with NaN for an empty one."""
        first = 0
        for batch in self.batches([column]):
            cells = batch.column(0).to_pylist()
            values = np.full(len(cells), complex(np.nan, np.nan))
            for row, cell in enumerate(cells):
                if text := str("" if cell is None else cell).replace(" ", ""):
                    try:
                        values[row] = complex(re.sub(r"[iI](?=\)?$)", "j", text))
                    except ValueError:
                        raise SymfitError(
                            f"{self.locate(first + row, column)} is not a complex number. "
                            "Write it as in 1.5-2j, or blank it."
                        ) from None
            yield values
            first += len(cells)

    def choose(self, suits: Suits) -> Table:
        """Where a file can be read as several tables, the one whose columns suit the request."""
        return self

    def is_callers(self, column: int, values: Floats) -> bool:
        """Whether these values, from `numbers` or computed from it, are the caller's memory."""
        return False

    def day_first(self, column: int) -> bool | None:
        """Whether a date column's 01/02 is 1 February; None where it has no such dates."""
        return None

    def style(self, column: int) -> Style:
        """What a date column holds. A "clock" is settled by all its rows, which may take a pass."""
        timing = self.columns[column].timing
        if timing.style != "clock":
            return timing.style
        chunks = self.numbers([column])
        is_duration = any(is_no_time_of_day(values + timing.epoch).any() for (values,) in chunks)
        return "duration" if is_duration else "time of day"

    @property
    def notes(self) -> tuple[str, ...]:
        """What was skipped or assumed, a sentence each; complete once the rows have been read."""
        return ()

    @property
    def progress(self) -> float:
        """The share of the source that the current read has passed."""
        return 0.0
