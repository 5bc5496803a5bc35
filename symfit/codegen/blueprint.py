"""What is known about a model once SymPy and Jinja have run, in a form that is cheap to store."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class BasisTables:
    """A `formula.basis.Basis`, flattened for the engine."""

    features: list[str]
    origins: list[float]
    centring: list[int]
    monomials: list[list[int]]
    recipes: list[int]
    products: list[int]  # one pair of lines for each distinct product: u*u**3 is u**2*u**2
    twins: list[int]  # where in the Gram matrix each entry's value is summed
    entries: list[int]
    entry_values: list[float]


@dataclass(frozen=True, eq=False)
class Blueprint:
    source: str
    variables: int
    is_linear: list[bool]
    is_threshold: list[bool]
    explanation: str
    basis: BasisTables | None
