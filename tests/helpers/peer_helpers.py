"""SciPy's fit of a curve, as closely as it can find it, and how ours is held to it."""

import numpy as np
from numpy.testing import assert_allclose
from scipy.optimize import least_squares


def fit_by_scipy(misses, start, is_rescaled=True):
    """Values and standard errors. It works in units of the start, which must hold no zero."""
    start, tight = np.asarray(start, float), dict.fromkeys(("xtol", "ftol", "gtol"), 1e-15)
    found = least_squares(lambda u: misses(u * start), np.ones(len(start)), "3-point", **tight)
    variance = 2 * found.cost / (len(found.fun) - len(start)) if is_rescaled else 1.0
    errors = np.sqrt(variance * np.linalg.inv(found.jac.T @ found.jac).diagonal())
    return found.x * start, errors * abs(start)


def assert_as_peer(fit, values, errors, share=1e-5):
    """Within a share of each standard error."""
    assert fit.status == "converged"
    assert_allclose((list(fit.params.values()) - values) / errors, 0, atol=share)
    assert_allclose(list(fit.stderr.values()), errors, rtol=share)
