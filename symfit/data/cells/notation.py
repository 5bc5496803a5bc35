"""What a column's first cells say about it, and how each of its cells then becomes a number."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from symfit.data.cells.dates import find_day_first, form_of, parse_date, why_not_a_date
from symfit.data.cells.likeness import likeness
from symfit.data.cells.spoilt import SPOILT, is_forgiving
from symfit.data.cells.units import MICROSECONDS_IN, is_quantity, split_unit, usual_unit
from symfit.data.cells.values import (
    MISSING,
    BadCell,
    is_missing,
    kind_of,
    parse_number,
    plain_number,
    usual_kind,
)
from symfit.data.table import Column, Floats, Kind, ReadOptions, Style, Timing, is_no_time_of_day
from symfit.errors import either, option

_UNIT_CELLS = 25  # so many of a column's first cells show its unit, against the odd slip
_MICROSECOND_DIGITS = 6
_OF_NUMBERS = "0123456789.,+-"
_COMPLEX = re.compile(r"\s*\(?[-+]?[\d.]+(?:[eE][-+]?\d+)? ?[-+] ?[\d.]+(?:[eE][-+]?\d+)?[ij]\)?")


def describe_column(
    name: str, cells: Sequence[str], options: ReadOptions, kind: Kind | None = None
) -> Column:
    """The column that begins with these cells. `kind` is what most hold, if that is known."""
    has_only_digits = not "".join(cells[:_UNIT_CELLS]).strip(_OF_NUMBERS)
    if not has_only_digits and any(map(_COMPLEX.fullmatch, cells[:_UNIT_CELLS])):
        return Column(name, "text", is_complex=True)
    if kind == "number":
        first = [cell for cell in cells[:_UNIT_CELLS] if cell not in options.missing]
        if set(first) - {"0", ""} and (has_only_digits or all(map(_is_plain_number, first))):
            return Column(name, "number")
    cells = [cell for cell in cells if cell not in MISSING and cell not in options.missing]
    kind = usual_kind(cells)
    if kind == "date":
        return Column(name, "date", timing=_timing(cells, options))
    unit = usual_unit(cells[:_UNIT_CELLS] if kind == "number" else cells)
    if kind == "text":
        numbers = [cell for cell in cells if kind_of(cell) == "number" or is_quantity(cell)]
        units = {split_unit(cell)[1] for cell in numbers if cell != "0"}
        kind = "number" if units == {unit} and 2 * len(numbers) >= len(cells) else kind
    return Column(
        name,
        kind or "text",
        likeness=likeness(cells) if kind == "text" else None,
        unit=unit,
        converted_to=(options.time_unit or "") if unit in MICROSECONDS_IN else "",
    )


def _is_plain_number(cell: str) -> bool:
    return not cell.strip(_OF_NUMBERS) or kind_of(cell) in ("number", None)


def timing_of(style: Style, options: ReadOptions, first: float | None = None) -> Timing:
    """`first` is a value of a column that may have nanoseconds, in microseconds since 1970."""
    epoch = 0 if first is None or style == "duration" else math.floor(first)
    return Timing(style, epoch, options.time_unit or "d", options.times)


def _timing(cells: Sequence[str], options: ReadOptions) -> Timing:
    forms = [(cell, form) for cell in cells if (form := form_of(cell))]
    styles = [form.style for _, form in forms]
    style: Style
    if 2 * styles.count("calendar") >= len(styles):
        style = "calendar"
    elif "time of day" in styles:
        style = "time of day"
    elif "duration" in styles or (options.times == "ms" and any(f.is_short for _, f in forms)):
        style = "duration"
    else:
        values = (parse_date(cell, None) for cell, form in forms if form.style == "clock")
        is_duration = any(value is not None and is_no_time_of_day(value) for value in values)
        style = "duration" if is_duration else "clock"
    fractions = ((cell, form.spans.get("fraction", (0, 0))) for cell, form in forms)
    fine = next((c for c, (start, end) in fractions if end - start > _MICROSECOND_DIGITS), None)
    if fine is None:
        return timing_of(style, options)
    day_first = options.day_first if options.dates else find_day_first(cells)
    return timing_of(style, options, parse_date(fine, bool(day_first)))


class Notation(NamedTuple):
    """All that decides what a cell of one column means."""

    timing: Timing | None = None  # None for numbers
    day_first: bool | None = None
    decimal: str | None = None
    unit: str = ""
    converted_to: str = ""
    missing: tuple[str, ...] = ()

    def is_gap(self, cell: str) -> bool:
        return cell in self.missing or is_missing(cell)

    def plain(self, cell: str) -> str | None:
        """A cell's number as programs spell it, if it has the column's unit."""
        if not self.unit:
            return plain_number(cell, self.decimal)
        number, unit = split_unit(cell)
        return plain_number(number, self.decimal) if unit == self.unit or cell == "0" else None

    def read(self, cells: Sequence[str]) -> Floats:
        if self.missing:
            cells = ["" if cell in self.missing else cell for cell in cells]
        values: list[str | float | None]
        if self.timing:
            values = [parse_date(cell, self.day_first, self.timing) for cell in cells]
        else:
            values = list(map(self.plain, cells))
        for row in [row for row, value in enumerate(values) if value is None]:
            if is_missing(cells[row]):
                continue
            if not is_forgiving() or self._is_open(cells[row]):
                raise BadCell(row, self._complaint(cells[row]))
            values[row] = SPOILT
        floats = [math.nan if value is None else float(value) for value in values]
        return self.finished(np.array(floats, dtype=np.float64))

    def finished(self, values: Floats) -> Floats:
        """Without the numbers that stand for a missing value, and in the unit asked for."""
        if self.missing and not self.timing:
            codes = (parse_number(t, ".") or parse_number(t, self.decimal) for t in self.missing)
            is_code = np.isin(values, [code for code in codes if code is not None])
            values = np.where(is_code, np.nan, values) if is_code.any() else values
        if self.converted_to:
            values = values * MICROSECONDS_IN[self.unit] / MICROSECONDS_IN[self.converted_to]
        return values

    def _is_open(self, cell: str) -> bool:
        """Whether only an option can say what this means. Leaving its row out is no answer."""
        if not self.timing or kind_of(cell) != "date" or (form := form_of(cell)) is None:
            return False
        if self.timing.style == "calendar":
            return self.day_first is None and "left" in form.spans
        return form.is_short

    def _complaint(self, cell: str) -> str:
        shown = cell if len(cell) <= 20 and cell.isprintable() else "TEXT"
        typed = shown if re.fullmatch(r"[\w.]+", shown) else repr(shown)
        as_missing = either(python=f"missing=[{shown!r}]", command=f"--missing {typed}")
        remedy = f"pass {as_missing} if it means a missing value."
        if self.timing:
            why = why_not_a_date(cell, self.day_first, self.timing)
            return why if kind_of(cell) == "date" else f"{why[:-1]}, or {remedy}"
        number, unit = split_unit(cell)
        if kind_of(number) != "number" or (unit and not self.unit):
            return f"is not a number. Correct it, or {remedy}"
        if unit != self.unit:
            found = f"the unit {unit!r}" if unit else "no unit"
            return f"has {found}, but others of its column have {self.unit!r}. Use one unit."
        return (
            f"is not a number with the decimal mark {self.decimal or '.'!r}. "
            f"Correct it, or set the mark with {option('decimal')}."
        )


def notation_of(
    column: Column, options: ReadOptions, decimal: str | None, day_first: bool | None
) -> Notation:
    if column.kind == "date":
        return Notation(column.timing, day_first, missing=options.missing)
    return Notation(None, None, decimal, column.unit, column.converted_to, options.missing)
