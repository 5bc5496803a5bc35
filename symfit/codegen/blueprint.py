"""What is known about a model once SymPy and Jinja have run, in a form that is cheap to store."""

from __future__ import annotations

from typing import NamedTuple

from symfit.engine.core.shape import Shape


class Parts(NamedTuple):
    """A module's text, from the templates of these names. A fit's values go between them."""

    head: str
    model: str
    fit: str
    alone: str


class Blueprint(NamedTuple):
    parts: Parts
    shape: Shape
    explanation: str
    interleave: int  # vectors that the pass works on at once
    is_threshold: list[bool]
    # Of a model that is linear in its parameters: the features, and each monomial's powers of them.
    features: list[str]
    monomials: list[list[int]]
    stable_form: str = ""  # the formula as it is computed, if that cancels less than as typed
