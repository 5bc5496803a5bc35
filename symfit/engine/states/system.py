"""The generated formulas along a curve, with their derivatives by the chain rule.

With S the derivatives of the states y for the parameters p, those of any formula f(y, p) are
df/dy S + df/dp. For the rates, these are the sensitivity equations.
"""

from __future__ import annotations

import math

from symfit.engine.core.jit import compiled, inlined
from symfit.engine.core.machine import after, as_floats
from symfit.engine.core.record import Floats
from symfit.engine.states.lanes import all_lanes, as_lanes
from symfit.engine.states.linked import call_generated
from symfit.engine.states.path import CURVE_TERMS, LANES, RATES, SWITCHES, TIME, Lanes, Path


@inlined
def write_formulas(path: Path, function: int, x: Floats, rows: Lanes) -> None:
    first = path.first_rows[function]
    out = after(path.formulas, first * path.vectors * LANES)
    jacobian = after(path.jacobian, path.first_links[first])
    call_generated(path.code, function, path.p, x, as_floats(rows), out, jacobian)


@inlined
def _chain(path: Path, first: int, count: int, rows: Lanes, out: Lanes) -> None:
    vectors, jacobian, links, first_links = (
        path.vectors,
        path.jacobian,
        path.links,
        path.first_links,
    )
    formulas, no_value = as_lanes(path.formulas), as_lanes(path.no_value)
    for row in range(first, first + count):
        for v in range(vectors):
            total = all_lanes(0.0)
            for link in range(first_links[row], first_links[row + 1]):
                total += jacobian[link] * rows[links[link] * vectors + v]
            out[(row - first) * vectors + v] = formulas[row * vectors + v] + no_value[v] * total


@compiled
def chain(path: Path, first: int, count: int, rows: Lanes, out: Lanes) -> None:
    """Some of the formulas that were last written, each with its total derivatives."""
    _chain(path, first, count, rows, out)


@compiled
def find_slopes(path: Path, time: float, rows: Lanes, out: Lanes) -> None:
    """How fast the states and their sensitivities change."""
    path.x[TIME] = path.origin + time
    write_formulas(path, RATES, path.x, rows)
    _chain(path, path.states, path.states, rows, out)
    if path.sliding >= 0:
        _slide(path, rows, out)


@compiled
def _slide(path: Path, rows: Lanes, out: Lanes) -> None:
    """Where the rates on both sides push a state back to a threshold, it stays there, and the
    rates are the mixture that keeps it so (Filippov, 1988). `out` holds the negative side's."""
    vectors, width, other = path.vectors, path.vectors * LANES, as_lanes(path.other)
    path.x[path.variables + path.sliding] = 1.0
    write_formulas(path, RATES, path.x, rows)
    chain(path, path.states, path.states, rows, other)
    path.x[path.variables + path.sliding] = 0.0
    held = path.links[path.first_links[path.first_rows[SWITCHES] + path.sliding]]
    low, high = as_floats(out)[held * width], path.other[held * width]
    path.high_share = share = low / (low - high)
    if not 0.0 < share < 1.0:  # one side has let go: the one that pushes less
        path.high_share = 1.0 if abs(high) < abs(low) else 0.0
        copy_rows(other if path.high_share else out, out, path.size)
        return
    for v in range(vectors - 1, -1, -1):  # the values, in the first vector, are changed last
        moves = (low * other[held * vectors + v] - high * out[held * vectors + v]) / (
            low - high
        ) ** 2
        for state in range(path.states):
            i, gap = state * vectors + v, path.other[state * width] - as_floats(out)[state * width]
            out[i] += share * (other[i] - out[i]) + gap * moves * as_lanes(path.no_value)[v]
        out[held * vectors + v] = 0.0


@compiled
def pace(path: Path) -> float:
    """About the largest eigenvalue of the Jacobian that was last written, in any units of state.

    It is the root of the largest diagonal entry of its square, with no term cancelling another.
    """
    jacobian, mirrors, first_links, largest = path.jacobian, path.mirrors, path.first_links, 0.0
    for row in range(path.states, 2 * path.states):
        total = 0.0
        for link in range(first_links[row], first_links[row + 1]):
            total += abs(jacobian[link] * jacobian[mirrors[link]]) if mirrors[link] >= 0 else 0.0
        largest = max(largest, total)
    return math.sqrt(largest)


@inlined
def stage(path: Path, number: int) -> Lanes:
    return after(as_lanes(path.stages), number * path.size)


@inlined
def mixed(weights: Floats, count: int, parts: Lanes, size: int) -> Lanes:
    """A weighted sum of vectors that lie `size` apart."""
    total = all_lanes(0.0)
    for k in range(count):
        total += weights[k] * parts[k * size]
    return total


@compiled
def copy_rows(source: Lanes, target: Lanes, size: int) -> None:
    for i in range(size):
        target[i] = source[i]


@compiled
def interpolate(path: Path, time: float, out: Lanes) -> None:
    """The last step's polynomial, c0 + s*(c1 + (1 - s)*(c2 + s*(c3 + …))), at a share s of it."""
    size, curve, share = path.size, as_lanes(path.curve), (time - path.start) / path.length
    for i in range(size):
        total = curve[(CURVE_TERMS - 1) * size + i]
        for k in range(CURVE_TERMS - 2, -1, -1):
            total = curve[k * size + i] + (1.0 - share if k & 1 else share) * total
        out[i] = total
