"""A model whose `auto` counts are still to be chosen, and the equations that it can become."""

from __future__ import annotations

from typing import NamedTuple, NoReturn

from symfit.errors import SymfitError
from symfit.formula.equation import Equation, unused_name
from symfit.formula.language.parse import parse
from symfit.formula.language.shapes import HIGHEST_DEGREE, MOST_PEAKS, Family


class Counts(NamedTuple):
    """One that is not `auto` in the model is ignored."""

    degree: int
    peaks: int


MOST = Counts(HIGHEST_DEGREE, MOST_PEAKS)


def open_families(text: str) -> list[Family]:
    return [family for family in parse(text).families if family.is_auto]


def refuse_auto(why: str, remedy: str = "") -> NoReturn:
    raise SymfitError(f"auto {why}. Write a number in its place{remedy and ', or '}{remedy}.")


def at_counts(text: str, counts: Counts) -> list[Family]:
    return [f._replace(count=counts[f.shape != "poly"]) for f in open_families(text)]


def own_names(text: str, counts: Counts) -> set[str]:
    """The parameters that the open families have at these counts."""
    return {name for family in at_counts(text, counts) for own in family.members for name in own}


def check_names(equation: Equation) -> None:
    further = own_names(equation.text, MOST) - own_names(equation.text, Counts(1, 1))
    for name in sorted(further & equation.names):
        refuse_auto(f"may need the name {name}, which the model uses already", f"rename {name}")


def with_counts(equation: Equation, counts: Counts) -> tuple[Equation, dict[str, float]]:
    """The equation with numbers for `auto`, and what must be fixed in it."""
    text, fixed = equation.text, {}
    for family in sorted(at_counts(text, counts), key=lambda family: family.place, reverse=True):
        text = f"{text[: family.place[0]]}{family.count}{text[family.place[1] :]}"
    if set(parse(text).names) <= set(equation.variables):  # a model needs a parameter
        fixed[name := unused_name(["baseline"], equation.names)] = 0.0
        text += f" + {name}"
    return equation.with_text(text), fixed
