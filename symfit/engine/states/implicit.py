"""The implicit method: Radau IIA of five stages and order 9 (Hairer and Wanner, 1996, IV.5, IV.8).

A step finds the polynomial whose slope matches the rates at five nodes. Newton's method with one
Jacobian does that for the states and the sensitivities together (Maly and Petzold, 1996). In the
eigenvectors of the method's matrix, its equations part into three systems of the states' own size.

The usual estimate sees only the error at the end of a step, where a fast state is right however
long the step is. Rows are read from within it, so here the error is that of the polynomial's slope
between two nodes (Enright, 1989), passed through the same matrix as in Hairer's code.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from symfit.engine.core.jit import compiled, inlined
from symfit.engine.core.machine import after, as_floats
from symfit.engine.states.control import weigh_errors
from symfit.engine.states.lanes import all_lanes, as_lanes, constants, lane_sum
from symfit.engine.states.path import CURVE_TERMS, EIGENVALUES, LANES, Lanes, Path
from symfit.engine.states.system import find_slopes, interpolate, mixed, stage

_NODES = (0.05710419611451768, 0.2768430136381238, 0.5835904323689168, 0.8602401356562195, 1.0)
_COUNT, _PLANES = len(_NODES), 2 * EIGENVALUES
# Between the second and the third node, where the polynomial is about at its worst.
_CHECKED = 0.43
# Where a step keeps the slopes at the nodes, the changes up to them, and Newton's right sides.
_SLOPES, _CHANGES, _SIDES = 1, 1 + _COUNT, 1 + 2 * _COUNT
# Newton's method is done within this share of the allowed error. It gets so many rounds, and must
# gain by the last ratio in each after the second, which the sensitivities need to catch up.
_NEWTON_ERROR, _NEWTON_ROUNDS, _NEWTON_RATIO = 0.05, 9, 0.7
NO_SOLUTION = 1e3  # reported as the error where it fails, which about thirds the step


def _radau_tables() -> dict[str, Any]:
    """All follow from the nodes. Complex rows are split into their real and imaginary parts."""
    nodes, powers = np.array(_NODES)[:, None], np.arange(1, _COUNT + 1)
    to_powers = np.linalg.inv(nodes**powers)
    to_slopes = powers * nodes ** (powers - 1) @ to_powers
    values, vectors = np.linalg.eig(to_slopes)
    chosen = np.argsort(values.imag)[_COUNT - EIGENVALUES :]  # the real one comes first
    into, back = np.linalg.inv(vectors)[chosen], (vectors[:, chosen] * [1, 2, 2]).conj().T
    into, back = (np.stack([m.real, m.imag], axis=1).reshape(_PLANES, -1) for m in (into, back))
    nested = np.cumprod(np.where(powers % 2, nodes, 1 - nodes), axis=1)
    return {
        "nodes": _NODES,
        "eigenvalues": np.column_stack([values[chosen].real, values[chosen].imag]),
        "into": np.vstack([into, into @ to_slopes]),
        "back": back.T,
        "checks": [_CHECKED**powers @ to_powers, powers * _CHECKED ** (powers - 1) @ to_powers],
        "curve": np.linalg.inv(nested),
    }


_nodes, _eigenvalues, _into, _back, _checks, _terms = (
    constants(f"radau_{name}", table) for name, table in _radau_tables().items()
)


@inlined
def _columns(path: Path) -> int:
    """The vectors in a row of a matrix."""
    return (path.states + LANES - 1) // LANES


@inlined
def _plane(path: Path, plane: int) -> Lanes:
    return after(as_lanes(path.inverses), plane * path.states * _columns(path))


@compiled
def _invert(path: Path, which: int, length: float) -> None:
    """Invert eigenvalue/length - Jacobian in place, by Gauss-Jordan elimination.

    Pivoting would depend on the units of the states. Where it is missed, Newton's method fails,
    and a shorter step makes the diagonal dominant.
    """
    states, columns = path.states, _columns(path)
    real, imaginary, width = _plane(path, 2 * which), _plane(path, 2 * which + 1), columns * LANES
    re, im = as_floats(real), as_floats(imaginary)
    for i in range(states * columns):
        real[i] = imaginary[i] = 0.0
    for i in range(states):
        re[i * width + i] = _eigenvalues(which)[0] / length
        im[i * width + i] = _eigenvalues(which)[1] / length
        for link in range(path.first_links[states + i], path.first_links[states + i + 1]):
            re[i * width + path.links[link]] -= path.jacobian[link]
    for k in range(states):
        a, b = re[k * width + k], im[k * width + k]
        size = a * a + b * b
        a, b = a / size, -b / size
        re[k * width + k], im[k * width + k] = 1.0, 0.0
        for v in range(k * columns, (k + 1) * columns):
            c, d = real[v], imaginary[v]
            real[v], imaginary[v] = a * c - b * d, a * d + b * c
        for i in range(states):
            a, b = re[i * width + k], im[i * width + k]
            if i != k and (a != 0.0 or b != 0.0):
                re[i * width + k] = im[i * width + k] = 0.0
                for v in range(columns):
                    c, d = real[k * columns + v], imaginary[k * columns + v]
                    real[i * columns + v] -= a * c - b * d
                    imaginary[i * columns + v] -= a * d + b * c


@compiled
def _solve_part(path: Path, which: int, sides: Lanes, out: Lanes) -> None:
    """Multiply by an inverse. Each of `sides` and `out` has its imaginary part after the real."""
    states, vectors, size, width = path.states, path.vectors, path.size, _columns(path) * LANES
    re, im = as_floats(_plane(path, 2 * which)), as_floats(_plane(path, 2 * which + 1))
    for i in range(states):
        for v in range(vectors):
            ac = bd = ad = bc = all_lanes(0.0)
            for j in range(states):
                a, b = re[i * width + j], im[i * width + j]
                c, d = sides[j * vectors + v], sides[size + j * vectors + v]
                ac, bd, ad, bc = ac + a * c, bd + b * d, ad + a * d, bc + b * c
            out[i * vectors + v], out[size + i * vectors + v] = ac - bd, ad + bc


@compiled
def _newton_round(path: Path, length: float, is_first: bool) -> float:
    """Improve the changes; return how far they moved, as a share of the allowed error."""
    size, now, then = path.size, as_lanes(path.now), as_lanes(path.then)
    slopes, changes, sides = stage(path, _SLOPES), stage(path, _CHANGES), stage(path, _SIDES)
    for s in range(_COUNT):
        for i in range(size):
            then[i] = now[i] + changes[s * size + i]
        find_slopes(path, path.end + _nodes(0)[s] * length, then, after(slopes, s * size))
        if is_first and s == _COUNT // 2:  # the Jacobian in the middle serves all nodes best
            for which in range(EIGENVALUES):
                _invert(path, which, length)
    rate, moves = 1.0 / length, stage(path, _SIDES + _PLANES)
    for plane in range(_PLANES):
        for i in range(size):
            wanted = mixed(_into(plane), _COUNT, after(slopes, i), size)
            drawn = mixed(_into(_PLANES + plane), _COUNT, after(changes, i), size)
            sides[plane * size + i] = wanted - rate * drawn
    for which in range(EIGENVALUES):
        _solve_part(path, which, after(sides, 2 * which * size), after(moves, 2 * which * size))
    for s in range(_COUNT):
        for i in range(size):
            sides[s * size + i] = move = mixed(_back(s), _PLANES, after(moves, i), size)
            changes[s * size + i] += move
            then[i] = now[i] + changes[s * size + i]
    weigh_errors(path, length)
    return _weighed(path, sides, _COUNT)


@compiled
def _weighed(path: Path, errors: Lanes, count: int) -> float:
    size, weights, squares = path.size, as_lanes(path.weights), all_lanes(0.0)
    for s in range(count):
        for i in range(size):
            error = errors[s * size + i] * weights[i]
            squares += error * error
    return math.sqrt(lane_sum(squares) / count)


@compiled
def step_implicitly(path: Path, length: float) -> float:
    """As `step_explicitly`. The last step's polynomial, carried on, is the first guess."""
    size, now, changes = path.size, as_lanes(path.now), stage(path, _CHANGES)
    for s in range(_COUNT):
        guess = after(changes, s * size)
        if path.was_implicit:
            interpolate(path, path.end + _nodes(0)[s] * length, guess)
        for i in range(size):
            guess[i] = guess[i] - now[i] if path.was_implicit else all_lanes(0.0)
    last_move = 0.0
    for number in range(_NEWTON_ROUNDS):
        move = _newton_round(path, length, number == 0)
        ratio = move / last_move if number else _NEWTON_RATIO
        if move < _NEWTON_ERROR or (number > 1 and move * ratio < _NEWTON_ERROR * (1.0 - ratio)):
            return _implicit_error(path, length)
        if not move < math.inf or (number > 1 and ratio > _NEWTON_RATIO):
            break
        last_move = move
    return NO_SOLUTION


@inlined
def _implicit_error(path: Path, length: float) -> float:
    size, now, probe = path.size, as_lanes(path.now), as_lanes(path.probe)
    changes, defect, errors = stage(path, _CHANGES), stage(path, _SIDES), stage(path, _SLOPES)
    for i in range(size):
        probe[i] = now[i] + mixed(_checks(0), _COUNT, after(changes, i), size)
    find_slopes(path, path.end + _CHECKED * length, probe, defect)
    for i in range(size):
        defect[i] -= (1.0 / length) * mixed(_checks(1), _COUNT, after(changes, i), size)
        defect[size + i] = 0.0
    _solve_part(path, 0, defect, errors)
    return _weighed(path, errors, 1)


@compiled
def draw_implicit_curve(path: Path) -> None:
    size, changes, curve = path.size, stage(path, _CHANGES), as_lanes(path.curve)
    for i in range(size):
        curve[i] = as_lanes(path.now)[i]
        for k in range(_COUNT):
            curve[(1 + k) * size + i] = mixed(_terms(k), _COUNT, after(changes, i), size)
        for k in range(1 + _COUNT, CURVE_TERMS):
            curve[k * size + i] = 0.0
