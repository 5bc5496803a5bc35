"""What a user may choose about a picture."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from symfit.data.selection.headers import shown
from symfit.errors import SymfitError, option

SCALES = ("log", "linear")
_LONGEST_TEXT, _MOST_LINES = 300, 4  # more would leave no room for the axes


class Look(NamedTuple):
    """None leaves the choice to the data."""

    xscale: str | None = None
    yscale: str | None = None
    xlabel: str | None = None
    ylabel: str | None = None
    title: str | None = None
    overlay: bool = False
    has_images: bool = True  # whether there is a way to show them; not an option


USUAL = Look()
OPTIONS = Look._fields[:-1]


def _text(name: str, value: Any) -> str:
    if not isinstance(value, str):
        raise SymfitError(f"{option(name)} is a text, not {value!r}.")
    if len(value) > _LONGEST_TEXT:
        raise SymfitError(f"{option(name)} has over {_LONGEST_TEXT} characters. Shorten it.")
    *first, rest = value.split("\n", _MOST_LINES - 1)
    return "\n".join(map(shown, [*first, rest]))


def look_of(**options: Any) -> Look:
    given = {name: value for name, value in options.items() if value is not None}
    for name, value in given.items():
        if name not in OPTIONS:
            raise SymfitError(f"A plot has no option {name!r}. It takes {', '.join(OPTIONS)}, ax.")
        if name == "overlay":
            if not isinstance(value, bool | np.bool_):
                raise SymfitError(f"{option(name)} is True or False, not {value!r}.")
        elif name.endswith("scale"):
            if not (isinstance(value, str) and value in SCALES):
                raise SymfitError(f"{option(name)} is log or linear, not {value!r}.")
        else:
            given[name] = _text(name, value)
    return Look(**given)
