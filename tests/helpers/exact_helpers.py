"""Linear least squares with no rounding, quick enough for many rows."""

import math
from fractions import Fraction
from typing import NamedTuple

import numpy as np


class Column(NamedTuple):
    """Integers times a power of two."""

    integers: np.ndarray
    exponent: int

    def __mul__(self, other):
        return Column(self.integers * other.integers, self.exponent + other.exponent)

    def dot(self, other):
        return self.integers.dot(other.integers) * Fraction(2) ** (self.exponent + other.exponent)


def column(values):
    shares, exponents = np.frexp(np.asarray(values, dtype=np.float64))
    integers = (shares * 2.0**53).astype(np.int64).astype(object)
    least = int(exponents.min())
    return Column(integers << (exponents - least).astype(object), least - 53)


def powers(x, degree):
    """From x**0 up."""
    columns, base = [Column(np.ones(len(x), dtype=object), 0)], column(x)
    for _ in range(degree):
        columns.append(columns[-1] * base)
    return columns


def _inverse(matrix):
    size = len(matrix)
    both = np.hstack([matrix, np.eye(size, dtype=object)])
    for k in range(size):
        both[k] /= both[k, k]
        for i in set(range(size)) - {k}:
            both[i] -= both[i, k] * both[k]
    return both[:, size:]


class Exact(NamedTuple):
    params: np.ndarray
    stderr: np.ndarray  # NaN for a parameter that is held
    sse: float


def exact_fit(columns, y, weights=None, held=None):
    """`held` maps the places of columns to their values."""
    held, columns = held or {}, [*columns, column(y)]
    scales = None if weights is None else column(weights)
    gram = np.empty((len(columns),) * 2, dtype=object)
    for j, left in enumerate(columns):
        weighted = left if scales is None else left * scales
        for k in range(j + 1):
            gram[j, k] = gram[k, j] = weighted.dot(columns[k])
    free = [j for j in range(len(columns) - 1) if j not in held]
    point = np.array([*(Fraction(held.get(j, 0)) for j in range(len(columns) - 1)), Fraction(-1)])
    inverse = _inverse(gram[np.ix_(free, free)])
    point[free] = -inverse @ (gram @ point)[free]
    sse, stderr = point @ gram @ point, np.full(len(point) - 1, np.nan)
    if dof := len(y) - len(free):
        stderr[free] = [math.sqrt(sse / dof * entry) for entry in inverse.diagonal()]
    return Exact(point[:-1].astype(float), stderr, float(sse))
