"""From the facts of a model to the records that fit it."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from symfit.engine.core.state import BLOCK, FIRM, LONG_BLOCK, PART_SUMS, Block, Solver

# A processor has 16 or 32 vector registers. With more sums than this, lines are quicker.
_MOST_FOLDED_SUMS = 36
# A sample of this many rows leaves three passes over a million; a linear model needs only one.
_SAMPLE, _LINEAR_SAMPLE, _SAMPLE_A_TERM = 8192, 1024, 32
# A sample pays for itself where the rows are this many times more.
LEAD_IN_RATIO = 8


class Shape(NamedTuple):
    """What the solver must know of a model. The last four describe a linear one."""

    variables: int
    is_linear: Sequence[bool]
    is_signal: Sequence[bool]
    is_transformed: bool = False
    has_deviance: bool = False
    is_quasi: bool = False  # that deviance is found by quadrature
    is_implicit: bool = False  # its response only stands for the size of a row
    shifts: int = 0  # variables with errors, for each of which a pass leaves a line
    part_column: int = 0  # with several parts: the variable that numbers them
    level_of: Sequence[int] = ()  # and the response that each belongs to
    flow: Sequence[Any] = ()  # with differential equations: what their integrator must know
    path_floats: int = 0  # and the memory that it needs
    roughness: float = 0.0  # of the fitted values besides their rounding, as a share of them
    origins: Sequence[float] = ()  # what the formula itself subtracts from each feature
    centring: Sequence[int] = ()
    recipes: Sequence[Sequence[int]] = ()  # each monomial as a product of two before it
    # Parameter, monomial, monomial of the shift, and the factor as a pair.
    entries: Sequence[Sequence[float]] = ()

    @property
    def terms(self) -> int:
        return len(self.recipes or self.is_linear)


def twin_places(shape: Shape) -> list[int]:
    """Where each entry of the Gram matrix is summed: u*u**3 need not be, beside u**2*u**2."""
    size, keys = shape.terms + 1, []
    for term in range(size):  # a monomial's key holds each feature's power in 16 bits
        if not shape.recipes or term == size - 1 or 0 < term <= len(shape.origins):
            keys.append(1 << 16 * term)
        else:
            keys.append(sum(keys[factor] for factor in shape.recipes[term]) if term else 0)
    first: dict[int, int] = {}
    pairs = itertools.product(range(size), repeat=2)
    return [first.setdefault(keys[j] + keys[k], j * size + k) for j, k in pairs]


def can_fold(sums: int) -> bool:
    return sums <= _MOST_FOLDED_SUMS


def sizes_of(shape: Shape) -> dict[str, int]:
    count, terms, features = len(shape.is_linear), shape.terms, len(shape.origins)
    monomials = len(shape.recipes)
    return {
        "variables": shape.variables,
        "parameters": count,
        "size": count + 1,
        "gram": terms + 1,
        "products": (terms + 1) * (terms + 2) // 2,
        "point": 2 * (features + terms) if monomials else count,
        "features": features,
        "monomials": monomials,
        "twins": (terms + 1) ** 2 if monomials else 0,
        "entries": len(shape.entries),
        "vector": terms + count if monomials else 0,
        "columns": shape.variables + 2,
        "data": shape.variables + 5,
        "path": shape.path_floats,
        "parts": len(shape.level_of),
        "part_sums": PART_SUMS,
        "lines": 2 * terms
        + 4
        + shape.shifts
        + (2 * LONG_BLOCK // BLOCK if shape.has_deviance else 0),
        "sums": _MOST_FOLDED_SUMS,
        "block": BLOCK,
        "long_block": LONG_BLOCK,
        "ends": 2,
    }


def fill_in(shape: Shape, solver: Solver, block: Block) -> None:
    """Describe the model in two new records. The goal is least squares with no limits."""
    twins = twin_places(shape)
    products = list(dict.fromkeys(twins))
    solver.parameters = solver.step.parameters = len(shape.is_linear)
    solver.variables = block.variables = shape.variables
    solver.parts = block.parts = len(shape.level_of)
    block.part_column, solver.goal.level_of[:] = shape.part_column, shape.level_of
    solver.goal.factors[:] = 1.0
    solver.terms = block.terms = shape.terms
    solver.is_centred = block.is_centred = bool(shape.recipes)
    solver.has_deviance = block.has_deviance = shape.has_deviance
    solver.is_quasi, block.give = shape.is_quasi, FIRM
    solver.is_implicit, block.shifts = shape.is_implicit, shape.shifts
    least = _LINEAR_SAMPLE if shape.recipes else _SAMPLE
    solver.sample_rows = max(least, _SAMPLE_A_TERM * shape.terms)
    solver.goal.lower[:], solver.goal.upper[:] = -np.inf, np.inf
    block.is_transformed, block.can_fold = shape.is_transformed, can_fold(len(products))
    block.can_fold, solver.roughness = block.can_fold and not shape.flow, shape.roughness
    block.product_count, block.products[: len(products)] = len(products), products
    if shape.recipes:
        basis, entries = solver.basis, np.reshape(shape.entries, (-1, 5))
        basis.features, basis.entry_count = len(shape.origins), len(entries)
        basis.origins[:], basis.centring[:] = shape.origins, shape.centring
        basis.recipes[:], basis.twins[:] = shape.recipes, twins
        basis.entries[:, 0] = entries[:, 0] * shape.terms + entries[:, 1]
        basis.entries[:, 1], basis.factors[:] = entries[:, 2], entries[:, 3:]
