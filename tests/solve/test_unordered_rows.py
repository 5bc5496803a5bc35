"""The order of the rows must neither feign a pattern nor multiply an integration's work."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import curve_fit, least_squares

import symfit
from symfit.solve import single


@pytest.mark.parametrize("rows", [2000, 5000])
def test_the_ends_of_a_closed_curve_are_no_pattern(monkeypatch, rows):
    monkeypatch.delattr(single._Fitter, "searched")
    rng, start = np.random.default_rng(0), {"a": 2.2, "b": -1.1, "r": 3.3}
    turns = rng.uniform(0, 2 * np.pi, rows)
    x, y = rng.normal([2 + 3 * np.cos(turns), -1 + 3 * np.sin(turns)], 0.2)
    fit = symfit.fit("0 = (x-a)**2 + (y-b)**2 - r**2", x=x, y=y, start=start)
    peer = least_squares(lambda p: np.hypot(x - p[0], y - p[1]) - p[2], [2, -1, 3], method="lm")
    assert_allclose(list(fit.params.values()), peer.x, rtol=1e-6)


def test_many_shuffled_rows_of_several_doses_are_integrated_in_order():
    rng = np.random.default_rng(0)
    t, dose = rng.uniform(0, 10, 5000), rng.choice([1.0, 2.0, 4.0], 5000)
    left = rng.normal(dose * np.exp(-0.4 * t), 0.05)
    table = {"t": t, "dose": dose, "A": left}
    fit = symfit.fit("dA/dt = -k*A; A(0) = dose", table, start={"k": 0.5})
    (k,), _ = curve_fit(lambda t, k: dose * np.exp(-k * t), t, left, [0.5])
    assert_allclose(fit.params["k"], k, rtol=1e-6)
    assert_allclose(fit.residuals, left - dose * np.exp(-k * t), atol=1e-5)
