"""Robust fits against overload values and bursts, held to SciPy and statsmodels."""

import json

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from fit_helpers import CUBIC, DECAY, GAUSSIAN, LINE, decay, gaussian
from numpy.testing import assert_allclose
from scipy.optimize import least_squares

import symfit
from symfit.data.formats import paths
from symfit.data.formats.text import content
from symfit.data.formats.text import table as text
from symfit.data.rows.stores import StreamedRows

MODELS = {
    LINE: (lambda x, m, b: m * x + b, [2, 1]),
    DECAY: (decay, [5, 0.4, 1]),
    GAUSSIAN: (gaussian, [3, 4, 0.8, 1]),
}


def rows(model, size, seed=0):
    function, truth = MODELS[model]
    x = np.linspace(0, 10, size)
    return x, np.random.default_rng(seed).normal(function(x, *truth), 0.1)


def values(fit):
    return np.array(list(fit.params.values()))


def errors(fit):
    return np.array(list(fit.stderr.values()))


def scipys(function, start, x, y, loss, scale):
    tight = {"xtol": 1e-15, "ftol": 1e-15, "gtol": 1e-15, "jac": "3-point"}
    return least_squares(lambda p: function(x, *p) - y, start, loss=loss, f_scale=scale, **tight).x


@pytest.mark.parametrize("size", [60, 30_000])
@pytest.mark.parametrize(("row", "overload"), [(0, 9.9e37), (23, -1e300), (-1, 1.7e308)])
@pytest.mark.parametrize("loss", ["huber", "cauchy"])
@pytest.mark.parametrize("model", MODELS)
def test_an_overload_pulls_as_any_far_row_does(model, loss, row, overload, size):
    (function, truth), (x, y) = MODELS[model], rows(model, size)
    y[row] = overload
    fit = symfit.fit(model, x=x, y=y, robust=loss)
    start = dict(zip(fit.params, np.multiply(truth, 1.1)))
    started = symfit.fit(model, x=x, y=y, robust=loss, start=start)
    y[row] = np.copysign(30 if loss == "huber" else 1e7, overload)
    expected = scipys(function, truth, x, y, loss, fit.outcome.robust_scale)
    for each in (fit, started):
        assert (each.status, list(each.notes)) == ("converged", [])
        assert not (each.outcome.is_exact or each.outcome.is_flat)
        assert (abs(values(each) - expected) < 2e-3 * errors(each)).all()
    y[row] = function(x[row], *truth)
    assert_allclose(errors(fit), errors(symfit.fit(model, x=x, y=y)), rtol=0.3)


def test_an_overload_with_weights_bounds_and_a_given_scale():
    x, y = rows(DECAY, 60)
    sigma = np.linspace(0.08, 0.12, 60)
    options = {"sigma": sigma, "bounds": {"k": (0.1, 1), "c": (1.1, 9)}, "robust_scale": 1.5}
    y[30] = 30
    mild = symfit.fit(DECAY, x=x, y=y.copy(), robust="huber", **options)
    y[30] = 1e300
    fit = symfit.fit(DECAY, x=x, y=y, robust="huber", **options)
    assert_allclose(values(fit), values(mild), rtol=1e-9)
    assert_allclose(errors(fit), errors(mild), rtol=1e-8)
    assert list(fit.to_dict()["at_bounds"]) == ["c"]
    assert json.loads(json.dumps(fit.to_dict(), allow_nan=False))["sse"] is None
    assert_allclose(fit.profile()["k"], mild.profile()["k"], rtol=1e-5)


@pytest.mark.parametrize("scale", [None, 0.2])
def test_an_overload_does_not_make_a_centre_near_zero_run_away(scale):
    x = np.linspace(-5, 5, 61)
    noise = np.random.default_rng(0).normal(0, 0.1, 61)
    y = gaussian(x, 3, 0, 1, 1) + noise + noise[::-1]
    y[3] = 9.9e37
    fit = symfit.fit(GAUSSIAN, x=x, y=y, robust="huber", robust_scale=scale)
    assert abs(values(fit)[1]) < 0.1 * errors(fit)[1] and fit.status == "converged"


def test_a_streamed_file_that_begins_with_an_overload(tmp_path, monkeypatch):
    for module, name in ((text, "LARGE_BYTES"), (paths, "HELD_BYTES")):
        monkeypatch.setattr(module, name, 0)
    monkeypatch.setattr(content, "BLOCK_BYTES", 40_000)
    monkeypatch.setattr(content, "SMALL_BYTES", 30_000)
    for model in (LINE, DECAY):
        x, y = rows(model, 8000)
        y[0], y[5000] = 1e300, -9.9e37
        pd.DataFrame({"x": x, "y": y}).to_csv(path := tmp_path / "t.csv", index=False)
        fit = symfit.fit(model, path, robust="huber")
        assert isinstance(fit.rows, StreamedRows)
        assert_allclose(values(fit), values(symfit.fit(model, x=x, y=y, robust="huber")), 1e-8)


def test_borrowed_rows_with_an_overload_are_not_taken_for_changed():
    x, y = rows(LINE, 400_000)
    y[0] = 1e300
    fit = symfit.fit(LINE, x=x, y=y, robust="huber")
    low, high = fit.profile()["m"]
    assert (high - low) / 2 == pytest.approx(1.96 * fit.stderr["m"], rel=0.02)


@pytest.mark.parametrize("shared", [None, "k"])
def test_an_overload_in_one_of_several_curves(shared):
    x, y = rows(DECAY, 60)[0], np.array([rows(DECAY, 60, seed)[1] for seed in range(3)])
    y[1, 30] = 30
    mild = symfit.fit_many(DECAY, x=x, y=y.copy(), robust="huber", shared=shared)
    y[1, 30] = 1e300
    fits = symfit.fit_many(DECAY, x=x, y=y, robust="huber", shared=shared)
    assert set(fits.status) == {"converged"}
    assert_allclose(fits.params["k"], mild.params["k"], rtol=1e-6)


@pytest.mark.parametrize("loss", ["huber", "soft_l1", "cauchy"])
@pytest.mark.parametrize(("length", "height"), [(5, 50), (4, -8), (12, 1e38)])
def test_a_burst_does_not_take_the_peak(loss, length, height):
    x = np.linspace(0, 10, 100)
    for seed, first in enumerate((0, 8, 70, 100 - length)):
        truth = [2 + seed, 4.2, 0.3 + 0.1 * seed, 0.5]
        y = np.random.default_rng(seed).normal(gaussian(x, *truth), 0.1)
        y[first : first + length] += height
        fit = symfit.fit(GAUSSIAN, x=x, y=y, robust=loss)
        on_burst = dict(zip(fit.params, [min(height, 50), x[first + 2], 0.2, 0.5]))
        for each in (fit, symfit.fit(GAUSSIAN, x=x, y=y, robust=loss, start=on_burst)):
            assert each.status == "converged"
            assert_allclose(values(each), truth, rtol=0.15, atol=0.05)


@pytest.mark.parametrize("height", [8, 1e3, 9.9e37])
@pytest.mark.parametrize(
    ("model", "function", "size", "length"),
    [
        (CUBIC, lambda x: np.polyval([0.05, -0.3, 1, 1], x), 100, 20),
        (CUBIC, lambda x: np.polyval([0.05, -0.3, 1, 1], x), 12, 1),
        (DECAY, lambda x: decay(x, 5, 0.6, 1), 100, 5),
    ],
    ids=["cubic", "short cubic", "decay"],
)
def test_outliers_at_an_end_do_not_drag_the_curve_away(model, function, size, length, height):
    x = np.linspace(0, 10, size)
    y = np.random.default_rng(1).normal(function(x), 0.1)
    y[:length] += height
    fit, rest = symfit.fit(model, x=x, y=y, robust="huber"), slice(length, None)
    assert fit.status == "converged" and "no weight" in fit.notes[-1]
    scale = fit.outcome.robust_scale
    alone = symfit.fit(model, x=x[rest], y=y[rest], robust="huber", robust_scale=scale)
    assert scale < 0.3
    assert_allclose(values(fit), values(alone), rtol=1e-8)


def test_no_row_of_a_short_clean_curve_is_dropped():
    x = np.linspace(0, 10, 8)
    for seed in range(60):
        y = np.random.default_rng(seed).normal(decay(x, 5, 0.6, 1), 0.1)
        fit = symfit.fit(DECAY, x=x, y=y, robust="huber")
        assert not fit.notes and abs(fit.params["a"] - 5) < 0.5


@pytest.mark.parametrize("size", [9, 25])
def test_errors_of_few_rows_are_statsmodels(size):
    x, y = rows(LINE, size)
    y[4] += 3
    fit = symfit.fit(LINE, x=x, y=y, robust="huber")
    noise = fit.outcome.robust_scale / 1.345
    peer = sm.RLM(y, np.vander(x, 2)).fit(scale_est=lambda *_: noise, conv="coefs", tol=1e-13)
    assert_allclose(errors(fit), peer.bse, rtol=1e-9)


@pytest.mark.parametrize("criterion", ["aic", "aicc", "bic"])
def test_a_robust_fit_has_no_information_criterion(criterion):
    x, y = rows(LINE, 20)
    with pytest.raises(symfit.SymfitError, match="no likelihood"):
        getattr(symfit.fit(LINE, x=x, y=y, robust="huber"), criterion)
