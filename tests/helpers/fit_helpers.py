"""Shared by the tests that reach one answer in several ways."""

import numpy as np
from numpy.testing import assert_allclose

LINE, QUADRATIC, CUBIC = "m*x+b", "a*x**2+m*x+b", "m1*x**3+m2*x**2+m3*x+b"
DECAY, GAUSSIAN = "a*exp(-k*x)+c", "a*exp(-(x-m)**2/(2*s**2))+c"


def decay(x, a, k, c):
    return a * np.exp(-k * x) + c


def gaussian(x, a, m, s, c):
    return a * np.exp(-((x - m) ** 2) / (2 * s**2)) + c


def assert_same_fit(found, expected):
    """To nine digits, or to a millionth of a standard error."""
    assert (found.status, found.n, found.dof) == (expected.status, expected.n, expected.dof)
    for name, value in expected.params.items():
        allowed = max(1e-9 * abs(value), 1e-6 * np.nan_to_num(expected.stderr[name]))
        assert abs(found.params[name] - value) <= allowed, (name, found.params, expected.params)
    assert_allclose(list(found.stderr.values()), list(expected.stderr.values()), rtol=1e-5)
    assert_allclose(found.sse, expected.sse, rtol=1e-6 if expected.noise.loss else 1e-9)
