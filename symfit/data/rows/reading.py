"""Take the bound columns from a table, drop rows with a gap, and refuse what cannot be fitted."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from symfit.data.rows.chunk import Chunk
from symfit.data.rows.origins import Origins, counted, origin_of
from symfit.data.selection.admission import Admitted
from symfit.data.selection.binding import Binding
from symfit.data.selection.headers import shown
from symfit.data.selection.melting import Melted
from symfit.data.selection.supplied import Supplied
from symfit.data.selection.wrappers import ROW_NUMBER, CommonRows, Elapsed, Numbered
from symfit.data.table import COPIED_BYTES, TIME_UNITS, Floats, Table
from symfit.errors import SymfitError, option

if TYPE_CHECKING:
    from symfit.data.selection.criteria import Condition
    from symfit.data.selection.filtering import Filtered


class Selection(NamedTuple):
    """Which of a table's rows count."""

    condition: Condition | None = None
    required: tuple[int, ...] = ()  # columns beside the bound ones in which a gap drops a row


EVERY_ROW = Selection()
_NOON = TIME_UNITS["d"] // 2
# All that a function yields for the reading of each piece of a table, in order.
Gather = Callable[[Callable[["Reading"], Iterator[Any]]], Iterator[Any]]


def label_columns(table: Table, binding: Binding, selection: Selection) -> list[int]:
    """Those that name the groups; and those of a condition, if they stand where such would."""
    texts = selection.condition.text_columns if selection.condition else ()
    leading = [c for c in texts if all(own.kind == "text" for own in table.columns[: c + 1])]
    return [column for column in (*binding.by, *leading) if column < len(table.columns)]


def reading_of(
    source: Table, binding: Binding, is_sigma: bool, selection: Selection = EVERY_ROW
) -> Reading:
    """Fill in labels, number the rows, stack them, and leave some out, in that order."""
    table, stack, filtered = source, binding.stack, None
    if (binding.by or selection.condition) and source.is_in_order:
        if labels := label_columns(source, binding, selection):
            from symfit.data.selection.filling import FilledDown

            table = FilledDown(table, labels)
    if ROW_NUMBER in binding.variables:
        table = Numbered(table, stack.first_column if stack else binding.response)
    if stack:
        table = Melted(table, stack)
    if selection.condition:
        from symfit.data.selection.filtering import Filtered

        table = filtered = Filtered(table, selection.condition)
    if selection.required:
        table = CommonRows(table, selection.required)
    if binding.supplies:
        anchor, is_implicit = (
            (*binding.variables, binding.response)[0],
            binding.equation.is_implicit,
        )
        table = Supplied(table, binding.supplies, anchor, is_implicit)
    if table.columns[binding.response].kind == "date":
        table = Elapsed(table, binding.response)
    if binding.noise or binding.weighing:
        table = Admitted(table, binding)
    return Reading(table, binding, is_sigma, source, selection, filtered)


def is_plainly_usable(chunk: Chunk) -> bool:
    with np.errstate(all="ignore"):
        is_finite = all(np.isfinite(column.sum()) for column in chunk.columns)
    return is_finite and bool(chunk.weights is None or chunk.weights.min(initial=1.0) > 0)


class Reading(NamedTuple):
    table: Table  # as it is fitted
    binding: Binding
    is_sigma: bool
    source: Table  # as it was given
    selection: Selection
    filtered: Filtered | None

    @property
    def left_out(self) -> int:
        """How many rows do not meet the condition."""
        return self.filtered.left_out if self.filtered else 0

    def no_rows(self, left_out: int, dropped: int) -> SymfitError:
        if self.selection.condition and left_out and not dropped:
            return SymfitError(
                f'No row meets {option("where")} "{shown(self.selection.condition.text)}": all '
                f"{left_out:,} are left out. Check its ranges, and the spelling of its texts."
            )
        rows = f"row that meets {option('where')}" if left_out else "row"
        return SymfitError(
            f"No {rows} has a number in every column that the fit uses. Check the columns' binding."
        )

    @property
    def columns(self) -> list[int]:
        """In the order of `Chunk.columns`."""
        binding = self.binding
        weights = [] if binding.weights is None else [binding.weights]
        return [*binding.inputs, binding.response, *weights]

    @property
    def dated(self) -> list[int]:
        """The variables that hold dates."""
        columns, dated = self.table.columns, []
        for variable, column in enumerate(self.binding.variables):
            if column >= 0 and columns[column].kind == "date":
                dated.append(variable)
        return dated

    def origins(self, earliest: Mapping[int, float], gather: Gather | None = None) -> Origins:
        """Given the least value of each dated variable; and `gather`, if the rows are elsewhere."""
        origins = {}
        for variable, least in earliest.items():
            column = self.binding.variables[variable]
            origin = origins[variable] = origin_of(self.table, column, least)
            if origin.timing.style != "calendar" and least + origin.timing.epoch < _NOON:
                from symfit.data.rows.midnight import day_of, times_of

                read = partial(times_of, variable)
                if day := day_of(
                    self.table.columns[column], gather(read) if gather else read(self)
                ):
                    origins[variable] = origin.over_midnight(*day)
        return origins

    def chunk_of(self, arrays: list[Floats]) -> Chunk:
        """From an array for each of `columns`."""
        count = len(self.binding.inputs)
        return Chunk(tuple(arrays[:count]), *arrays[count:])

    def raw(self) -> Iterator[tuple[int, Chunk]]:
        """Each chunk as it is in the table, with the index of its first row."""
        first = 0
        for arrays in self.table.numbers(self.columns):
            yield first, self.chunk_of(arrays)
            first += len(arrays[0])

    def usable(self, first: int, chunk: Chunk) -> Any:
        """A mask of the rows to fit, or None if that is all of them."""
        if is_plainly_usable(chunk):
            return None
        keep = ~np.logical_or.reduce([np.isnan(column) for column in chunk.columns])
        for column, values in zip(self.columns, chunk.columns):
            self._refuse(first, column, np.isinf(values), "is infinite. Correct it, or blank it.")
        if chunk.weights is not None:
            is_wrong = keep & (chunk.weights <= 0 if self.is_sigma else chunk.weights < 0)
            rule = "A sigma must be positive." if self.is_sigma else "A weight cannot be negative."
            self._refuse(first, self.columns[-1], is_wrong, f"cannot weigh its row. {rule}")
            keep &= chunk.weights != 0
        return keep

    def _refuse(self, first: int, column: int, is_wrong: Any, complaint: str) -> None:
        if is_wrong.any():
            raise SymfitError(
                f"{self.table.locate(first + int(is_wrong.argmax()), column)} {complaint}"
            )

    def cleaned(self) -> Iterator[tuple[Chunk, int]]:
        """Each chunk's usable rows, and how many it lost."""
        for first, chunk in self.raw():
            keep = self.usable(first, chunk)
            kept = chunk if keep is None else chunk.take(keep)
            yield kept, chunk.size - kept.size

    def kept(self, chunk: Chunk) -> tuple[Chunk, bool]:
        """The rows to keep, and whether they are borrowed. A wide table may have few to copy."""
        lent = list(map(self.table.is_callers, self.columns, chunk.columns))
        if not any(lent) or 8 * chunk.size * len(lent) > COPIED_BYTES:
            return chunk, any(lent)
        columns = [v.copy() if is_lent else v for v, is_lent in zip(chunk.columns, lent)]
        return self.chunk_of(columns), False

    def place_of(self, row: Chunk, origins: Origins, column: int) -> str:
        """Where the table has this row, for a message about one of `Chunk.columns`."""
        for first, chunk in self.raw():
            pairs = zip(counted(chunk, origins).columns, row.columns)
            is_same = np.logical_and.reduce([values == wanted for values, wanted in pairs])
            if is_same.any():
                in_table = self.columns[column]
                in_table = self.binding.response if in_table == ROW_NUMBER else in_table
                return self.table.locate(first + int(is_same.argmax()), in_table)
        return "one row"
