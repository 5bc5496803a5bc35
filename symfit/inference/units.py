"""The units of a fit's columns: the notes that name them, and new values turned into them."""

from __future__ import annotations

from typing import Any

import numpy as np

from symfit.data.cells.dates import spell, to_microseconds
from symfit.data.cells.units import MICROSECONDS_IN, split_unit
from symfit.data.cells.values import parse_number
from symfit.data.rows.origins import UNIT_NAMES
from symfit.data.table import TIME_UNITS, Column, Floats, ReadOptions
from symfit.errors import SymfitError, option
from symfit.inference.estimate import Labels


def unit_notes(labels: Labels) -> list[str]:
    binding, notes = labels.binding, []
    for variable, origin in labels.origins.items():
        name, unit = binding.equation.variables[variable], UNIT_NAMES[origin.timing.unit]
        if origin.is_duration:
            hint = f"; {option('time_unit')} sets another unit" if unit == "days" else ""
            notes.append(f"{name} is elapsed time in {unit}, from zero{hint}.")
        else:
            notes.append(f"{name} counts {unit} since {origin.shown(origin.spelled(0.0))}.")
        if origin.dawn:
            dawn = origin.shown(str(np.datetime64(int(origin.dawn), "us").astype("M8[m]")))
            notes.append(f"{name} passes midnight, so times before {dawn} are of the next day.")
    if (response := labels.columns[binding.response]).kind == "date":
        notes.append(f"The response is elapsed time in {UNIT_NAMES[response.timing.unit]}.")
    used = dict.fromkeys((*binding.variables, binding.response, binding.weights))
    for column in (labels.columns[c] for c in used if c is not None and c >= 0):
        if column.unit:
            is_changed = column.converted_to and _ratio(column.unit, column.converted_to) != 1
            fitted = f", and are fitted in {UNIT_NAMES[column.converted_to]}" if is_changed else ""
            notes.append(f"The cells of {column.name!r} are in {column.unit}{fitted}.")
    return notes


def _unit(labels: Labels, variable: int) -> str:
    """What a plain number means for this variable, if its column said."""
    if origin := labels.origins.get(variable):
        return origin.timing.unit if origin.is_duration else ""
    column = labels.binding.variables[variable]
    return "" if column < 0 else labels.columns[column].converted_to or labels.columns[column].unit


def _ratio(unit: str, wanted: str) -> float | None:
    """How many of the wanted unit make one of this. Only times are converted."""
    if unit in MICROSECONDS_IN and wanted in MICROSECONDS_IN:
        return MICROSECONDS_IN[unit] / MICROSECONDS_IN[wanted]
    return 1.0 if unit in ("", wanted) else None


def as_numbers(labels: Labels, variable: int, values: Any) -> Floats:
    """Numbers, or whatever else the variable's column held, as the formula sees them."""
    if np.ma.is_masked(values):
        values = np.ma.filled(values.astype(float), np.nan)
    array = np.asarray(values)
    try:
        if array.dtype.kind not in "Mmc":
            return array.astype(np.float64, copy=False)
    except (TypeError, ValueError):
        pass
    unit = _unit(labels, variable)
    if unit and (numbers := _quantities(array, unit)) is not None:
        return numbers
    if origin := labels.origins.get(variable):
        return origin.counts(to_microseconds(array, origin.day_first, origin.timing))
    name, wanted = labels.binding.equation.variables[variable], f" in {unit}" if unit else ""
    raise SymfitError(f"To predict, {name} must be a number{wanted}, not {str(array.flat[0])!r}.")


def _quantities(array: Any, wanted: str) -> Floats | None:
    """From texts such as `30s`; None unless all are in the wanted unit, or convert to it."""
    numbers = []
    for text, unit in (split_unit(spell(value)) for value in array.flat):
        number, ratio = parse_number(text, None), _ratio(unit, wanted)
        if number is None or ratio is None:
            return None
        numbers.append(number * ratio)
    return np.reshape(numbers, array.shape)


def options_like(labels: Labels) -> ReadOptions:
    """For a file of further values, in which 1:30 means what it did in the fit."""
    timings = [origin.timing for origin in labels.origins.values()]
    settled = (t.times or ("hm" if t.style == "time of day" else None) for t in timings)
    return ReadOptions(times=next(filter(None, settled), None))


def response_as_numbers(had: Column, column: Column, values: Floats, source: str) -> Floats:
    """What `Table.numbers` gives of another table's column, in the unit of a response's."""
    if column.kind != "date":
        if (ratio := _ratio(column.unit, had.converted_to or had.unit)) is not None:
            return values * ratio
    elif column.holds == had.holds == "times":
        return (values + column.timing.epoch) / TIME_UNITS[had.timing.unit]
    raise SymfitError(
        f"{source} has {column.holds} where the fit had {had.holds}. Use {had.holds}."
    )


def column_as_numbers(
    labels: Labels, variable: int, column: Column, values: Floats, source: str
) -> Floats:
    """The same as `as_numbers`, for what `Table.numbers` gives of another table's column."""
    origin, own = labels.origins.get(variable), labels.binding.variables[variable]
    had = (labels.columns[own].holds if own >= 0 else None) or "numbers"
    if column.kind == "date":
        if origin and column.holds == had:
            return origin.counts(values, column.timing.epoch)
    elif (ratio := _ratio(column.unit, _unit(labels, variable))) is not None:
        return values * ratio
    raise SymfitError(f"{source} has {column.holds} where the fit had {had}. Use {had}.")
