"""A curve in a batch gets the fit and the status that it gets alone, whatever its neighbours."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import symfit
from benchmarks import batches
from symfit.solve import batch
from symfit.solve.start import many

pytestmark = pytest.mark.filterwarnings("ignore::symfit.FitWarning")
X = np.linspace(0, 10, 60)
BATCHES = {each.name: each for each in batches.generate(count=90, seed=11)}


@pytest.mark.parametrize(
    "name",
    [
        *("wave on a trend", "two waves", "narrow peak on a slope", "faint peak", "two decays"),
        *("five-parameter logistic", "two steps", "stretched exponential"),  # minima nearly alike
    ],
)
def test_each_curve_reaches_its_lone_fit(name):
    reached, has_status = batches.matches(BATCHES[name])
    assert reached.all() and has_status.all()


def test_live_curves_after_many_blank_ones():
    rng = np.random.default_rng(5)
    w = rng.uniform(10, 18, (20, 1))
    clean = np.vstack([rng.uniform(-0.1, 0.1, (70, 1)) * X, 1.5 * np.sin(w * X + 1)])
    curves = rng.normal(clean, 0.05)
    fits = symfit.fit_many("a*sin(w*x+p)+c", x=X, y=curves)
    assert_allclose(fits.params["w"][70:], w[:, 0], rtol=1e-3)
    assert (fits.sse[70:] <= ((curves - clean) ** 2).sum(axis=1)[70:]).all()


def test_constant_curves_are_fitted_once_and_judged_as_alone(monkeypatch):
    rng, formula = np.random.default_rng(2), "a*exp(-k*x)+c"
    curves = rng.normal(3 * np.exp(-rng.uniform(0.3, 1.5, (300, 1)) * X), 0.05)
    curves[:270] = 7
    alone, searched, fit_rows = symfit.fit(formula, x=X, y=curves[0]), [], batch.fit_rows
    monkeypatch.setattr(batch, "fit_rows", lambda *given: searched.append(1) or fit_rows(*given))
    fits = symfit.fit_many(formula, x=X, y=curves)
    assert alone.status == "undetermined"
    assert fits.status.tolist() == ["undetermined"] * 270 + ["converged"] * 30
    assert len(searched) < 20


def test_the_order_of_the_curves_and_the_threads_change_nothing(monkeypatch):
    monkeypatch.setattr(many, "_LARGEST_LOT", 20)
    monkeypatch.setattr(many, "_GLANCED_ROWS", 0)
    _, formula, x, curves = BATCHES["narrow peak on a slope"]
    one, three = (symfit.fit_many(formula, x=x, y=curves, threads=count) for count in (1, 3))
    backwards = symfit.fit_many(formula, x=x, y=curves[::-1])
    for name, values in one.params.items():
        assert_array_equal(three.params[name], values)
        assert (abs(backwards.params[name][::-1] - values) <= 1e-5 * one.stderr[name]).all()


def test_a_wrong_common_start_is_rescued_as_alone():
    start = {"a": 1, "w": 3, "p": 0, "m": 0.5, "c": 0}
    reached, _ = batches.matches(BATCHES["wave on a trend"], start=start)
    assert reached.all()


@pytest.mark.parametrize("loss", ["huber", "cauchy"])
def test_outliers_in_every_curve(loss):
    rng = np.random.default_rng(3)
    w, p = rng.uniform(0.5, 4, (70, 1)), rng.uniform(-3, 3, (70, 1))
    clean = 3 * np.sin(w * X + p) + 1
    curves = rng.normal(clean, 0.1)
    for curve in curves:
        curve[rng.choice(60, 3, False)] += rng.choice([-1, 1], 3) * 10 ** rng.uniform(1, 3, 3)
    fits = symfit.fit_many("a*sin(w*x+p)+c", x=X, y=curves, robust=loss)
    assert (fits.status == "converged").all()
    assert max(abs(fit.predict(X) - truth).max() for fit, truth in zip(fits, clean)) < 0.25
