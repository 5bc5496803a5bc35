"""Refuse a binding that follows the rules, but is unlikely to be what the user meant."""

from __future__ import annotations

from collections.abc import Sequence

from symfit.data.selection.claims import Pool, axis_option, column_option
from symfit.data.selection.headers import shown
from symfit.errors import either, option
from symfit.formula.language.tree import Node

_UNCERTAINTIES = ("sigma", "sd", "std", "stdev", "stderr", "err", "error")


def refuse_stand_in(pool: Pool, guessed: Sequence[int], used: Sequence[int]) -> None:
    """A column must not be guessed only because the one that was meant did not read."""
    if not guessed:
        return
    first = min(column for column in used if column >= 0)
    for column in pool.of_kind("text"):
        name, likeness = pool.columns[column].name, pool.columns[column].likeness
        is_passed_over = first < column < max(guessed)
        if likeness == "strong" or (likeness and is_passed_over):
            pool.fail(
                f"The column {shown(name)!r} looks like measurements, but most of its cells "
                "are not numbers, so it is not clear which columns to fit.",
                f"Choose with {axis_option('x')} and {axis_option('y')}; "
                f"{option('missing')} names texts that mean a missing value.",
            )


def refuse_captured_parameters(pool: Pool, curves: Sequence[Node], names: Sequence[str]) -> None:
    """`names` became variables only because a header matched."""
    for name in names:
        terms = [term.unsigned for curve in curves for term in curve.terms if name in term.names]
        is_coefficient = bool(terms) and all(
            term.kind == "name" or (set(term.names) - {name} in ({"x"}, {"X"})) for term in terms
        )
        is_error = name.lower() in _UNCERTAINTIES
        if is_coefficient or is_error:
            start = either(python=f'start={{"{name}": 1}}', command=f"--start {name}=1")
            sigma = f", {option('sigma', name)} if it holds the errors" if is_error else ""
            pool.fail(
                f"{name} reads as a parameter, but a column has that name too.",
                f"Rename the parameter, or give {start} to fit it{sigma}, "
                f"or {column_option(name, name)} to use the column.",
            )
