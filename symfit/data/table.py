"""What every source of data looks like to the rest of the program."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from symfit.errors import SymfitError, option

if TYPE_CHECKING:
    import pyarrow as pa

Floats = NDArray[np.float64]
Kind = Literal["number", "date", "text"]
Likeness = Literal["faint", "strong"] | None

LARGE_BYTES = 64 << 20
# A caller's numbers are copied up to this size, so that later edits cannot reach a result.
# It is 131,072 rows of x and y: a fraction of a millisecond, and memory that nobody misses.
COPIED_BYTES = 2 << 20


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
        if self.time_unit not in (None, "s", "min", "h", "d"):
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

    def with_common_order(self, day_first: Iterable[bool | None]) -> ReadOptions:
        """With the order of day and month, if the columns that show one agree."""
        orders = set(day_first) - {None}
        return replace(self, dates="dmy" if orders.pop() else "mdy") if len(orders) == 1 else self


class Column(NamedTuple):
    """A column's header text, and what most of its cells hold."""

    name: str  # "column 2" where the table has no header
    kind: Kind
    is_index: bool = False  # an unnamed row counter, as pandas and R write one
    likeness: Likeness = None  # of a column of text, to measurements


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

    @abstractmethod
    def numbers(self, wanted: Sequence[int]) -> Iterator[list[Floats]]:
        """Yield chunks of the wanted columns as float64, which may be read-only or strided.

        A missing cell is NaN, an infinity is passed on, and any other text is a SymfitError.
        A date is its count of microseconds since 1970.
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

    @property
    def notes(self) -> tuple[str, ...]:
        """What was skipped or assumed, a sentence each; complete once the rows have been read."""
        return ()

    @property
    def progress(self) -> float:
        """The share of the source that the current read has passed."""
        return 0.0
