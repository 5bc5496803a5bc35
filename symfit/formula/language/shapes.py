"""Named curves. Each stands for its formula, so the rest of the program need not know of it."""

from __future__ import annotations

import math
from typing import NamedTuple

from symfit.formula.language.tree import Node, number_node

# A peak has up to four parameters, and a model up to 200. Higher powers have no digits left.
MOST_PEAKS, HIGHEST_DEGREE = 40, 30

_GAUSSIAN = "sqrt(4*log(2)/pi)/fwhm*exp(-4*log(2)*((x - centre)/fwhm)**2)"
_LORENTZIAN = "2/(pi*fwhm*(1 + 4*((x - centre)/fwhm)**2))"


class Shape(NamedTuple):
    parameters: tuple[str, ...]  # the arguments after x
    formula: str

    @property
    def is_peak(self) -> bool:
        return self.parameters[0] == "area"


SHAPES = {
    "gaussian": Shape(("area", "centre", "fwhm"), f"area*{_GAUSSIAN}"),
    "lorentzian": Shape(("area", "centre", "fwhm"), f"area*{_LORENTZIAN}"),
    "voigt": Shape(
        ("area", "centre", "fwhm_g", "fwhm_l"), "area*voigt_profile(x - centre, fwhm_g, fwhm_l)"
    ),
    "pseudo_voigt": Shape(
        ("area", "centre", "fwhm", "eta"), f"area*((1 - eta)*{_GAUSSIAN} + eta*{_LORENTZIAN})"
    ),
    "hill": Shape(("bottom", "top", "ec50", "h"), "bottom + (top - bottom)/(1 + (ec50/x)**h)"),
}
PEAKS = tuple(name for name, shape in SHAPES.items() if shape.is_peak)
# What an argument means leaves it this range.
LIMITS = dict.fromkeys(("fwhm", "fwhm_g", "fwhm_l"), (0.0, math.inf)) | {"eta": (0.0, 1.0)}


class Family(NamedTuple):
    """What a call of `poly` or `peaks` stands for."""

    shape: str  # "poly", or the shape of the peaks
    count: int  # type: ignore[assignment]  # the degree, or the number of peaks
    is_auto: bool  # the data are to choose the count
    place: tuple[int, int]  # of the count, in the formula's text

    @property
    def members(self) -> tuple[tuple[str, ...], ...]:
        """The parameters of each term."""
        if self.shape == "poly":
            return tuple((f"c{power}",) for power in range(self.count + 1))
        names = SHAPES[self.shape].parameters
        return tuple(tuple(f"{name}{i + 1}" for name in names) for i in range(self.count))

    def written_out(self, x: Node) -> Node:
        terms = []
        for power, names in enumerate(self.members):
            args = tuple(Node("name", text=name) for name in names)
            if self.shape != "poly":
                terms.append(Node("shape", (x, *args), self.shape))
            elif power == 0:
                terms.append(args[0])
            else:
                factor = x if power == 1 else Node("pow", (x, number_node(str(power))))
                terms.append(Node("mul", (args[0], factor)))
        if not self.count:  # the model is still one of x
            terms.append(Node("mul", (number_node("0"), x)))
        return Node("add", tuple(terms)) if terms[1:] else terms[0]
