"""Fitted values, residuals and predictions as arrays: of one fit, of a batch and of a cube."""

import pickle
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import symfit

DECAY, LINE = "a*exp(-k*x)+c", "m*x+b"
pytestmark = pytest.mark.filterwarnings("ignore::symfit.FitWarning")


def decay(x, a, k, c):
    return a * np.exp(-k * x) + c


def curves(*shape, points=12, is_sorted=True):
    rng = np.random.default_rng(1)
    x = np.linspace(0, 4, points)
    x = x if is_sorted else rng.permutation(x)
    a, k = rng.uniform(2, 3, (*shape, 1)), rng.uniform(0.7, 1.3, (*shape, 1))
    return x, decay(x, a, k, 0.5) + rng.normal(0, 0.01, (*shape, points))


def drawn(fits, x):
    return decay(x, **{name: values[..., None] for name, values in fits.params.items()})


def test_rows_keep_their_order_and_their_gaps():
    x, y = curves(points=20, is_sorted=False)
    x[3], y[5] = np.nan, np.nan
    result = symfit.fit(DECAY, {"x": x, "y": y}, where="x < 3.5")
    wanted = np.where(x < 3.5, decay(x, **result.params), np.nan)
    assert_allclose(result.fitted, wanted, rtol=1e-13)
    assert_allclose(result.residuals, y - wanted, atol=1e-14)
    assert np.nansum(result.residuals**2) == pytest.approx(result.sse)


def test_residuals_are_unweighted_and_on_the_fitted_scale():
    x, y = curves()
    result = symfit.fit("log(y) = m*x+b", x=x, y=y, sigma=0.1 + x)
    assert_allclose(result.residuals, np.log(y) - np.polyval(list(result.params.values()), x))


def test_a_constant_and_dates_have_a_value_for_each_row():
    y = np.array([1.0, 2.5, 2.9, 4.2])
    assert_allclose(symfit.fit("c", y=y).residuals, y - y.mean())
    days = np.datetime64("2024-03-01") + np.array([2, 0, 3, 1])
    result = symfit.fit(LINE, x=days, y=y)
    assert_array_equal(result.fitted, result.predict(days))


def test_replicates_have_a_column_each():
    x, y = curves(2)
    result = symfit.fit(DECAY, {"x": x, "A": y[0], "B": y[1]}, y=["A", "B"], where="x > 0")
    assert_allclose(result.residuals[1:], (y - decay(x, **result.params)).T[1:], atol=1e-14)
    assert np.isnan(result.fitted[0]).all()


def test_several_responses_come_by_name_and_complex_ones_whole():
    x, y = curves(2)
    y[1, 4] = np.nan
    result = symfit.fit("A = a*x+b; B = c*x+b", {"x": x, "A": y[0], "B": y[1]})
    for name, observed in zip("AB", y):
        assert_allclose(result.residuals[name], observed - result.predict(x)[name])
    z = y[0] + 1j * x
    result = symfit.fit("re - 1j*im = a*x + b + 1j*c*x", x=x, y=z)
    assert_allclose(result.fitted + result.residuals, z)
    assert_allclose(result.fitted.imag, x, atol=1e-9)


def test_an_implicit_curve_gives_distances_and_nearest_points():
    angles, radii = np.arange(9.0), 2 + np.random.default_rng(0).normal(0, 0.02, 9)
    x, y = radii * np.cos(angles), radii * np.sin(angles)
    x[2] = np.nan
    result = symfit.fit("0 = (x-a)**2 + (y-b)**2 - r**2", x=x, y=y)
    a, b, r = result.params.values()
    assert_allclose(abs(result.residuals), abs(np.hypot(x - a, y - b) - abs(r)), atol=1e-8)
    assert_allclose(np.hypot(result.fitted["x"] - a, result.fitted["y"] - b), abs(r) + 0 * x)


def test_large_data_that_changed_are_refused():
    x = np.linspace(0, 1, 200_000)
    y = x + np.sin(1e3 * x)
    y[5] = np.nan
    result, same = (symfit.fit(LINE, x=x, y=y) for _ in range(2))
    assert_allclose(same.residuals, y - same.predict(x))
    y[70] += 1
    with pytest.raises(symfit.SymfitError, match="changed"):
        _ = result.residuals


@pytest.mark.parametrize("has_gaps", [False, True])
def test_a_batch_of_arrays(has_gaps):
    x, y = curves(5, is_sorted=False)
    if has_gaps:
        y[1, 2], y[3] = np.nan, np.nan
    fits = symfit.fit_many(DECAY, x=x, y=y)
    assert_allclose(fits.predict(x), drawn(fits, x), rtol=1e-13)
    assert_allclose(fits.predict(1.5), drawn(fits, 1.5)[:, 0], rtol=1e-13)
    own = np.arange(15.0).reshape(5, 3)
    assert_allclose(fits.predict(own), drawn(fits, own), rtol=1e-13)
    assert fits.predict([]).shape == (5, 0)
    assert_allclose(fits.residuals, y - drawn(fits, x), atol=1e-14)
    for i in range(5):
        assert_array_equal(pickle.loads(pickle.dumps(fits[i])).residuals, fits.residuals[i])


def test_a_batch_keeps_the_digits_of_timestamps():
    x, y = curves(3, points=300)
    x = 1.7e9 + 100 * x
    fits = symfit.fit_many("poly(x, 3)", x=x, y=y)
    wanted = [np.polynomial.Polynomial.fit(x, own, 3)(x) for own in y]
    assert_allclose(fits.predict(x), wanted, rtol=1e-7)
    assert_array_equal(fits.predict(x)[2], fits[2].predict(x))


def test_a_batch_of_several_responses_and_of_states():
    x, y = curves(2, 3)
    fits = symfit.fit_many("A = a*x+b; B = c*x+b", x=x, y={"A": y[0], "B": y[1]})
    assert_array_equal(fits.predict(x)["B"][1], fits[1].predict(x)["B"])
    assert_allclose(fits.residuals["B"], y[1] - fits.predict(x)["B"])
    fits = symfit.fit_many("dy/dx = -k*(y - c); y(0) = y0", x=x, y=y[0])
    k, c, y0 = (fits.params[name][:, None] for name in ("k", "c", "y0"))
    assert_allclose(fits.predict(x[::-1]), decay(x[::-1], y0 - c, k, c), rtol=1e-6)


def test_groups_of_a_table():
    x, y = curves(3)
    frame = pd.DataFrame({"x": np.tile(x, 3), "y": y.ravel(), "g": np.repeat([*"pqr"], 12)})
    frame = frame.sample(frac=1, random_state=0)
    frame.iloc[0, 2] = None
    fits = symfit.fit_many(DECAY, frame, by="g", where="x < 3.9")
    for label, result in zip(fits.groups, fits):
        is_own = ((frame.g == label) & (frame.x < 3.9)).to_numpy()
        wanted = (frame.y - decay(frame.x, **result.params))[is_own]
        assert_allclose(result.residuals, wanted, atol=1e-14)
        assert_array_equal(fits.residuals[is_own], result.residuals)
    assert np.isnan(fits.fitted).sum() == 36 - fits.n.sum()
    table = fits.to_pandas(derive="half = log(2)/k").set_index("g")
    assert_allclose(table.half[fits.groups], np.log(2) / fits.params["k"])


def test_columns_of_a_table():
    x, y = curves(2, is_sorted=False)
    table = {"x": x, "A": y[0], "B": y[1]}
    fits = symfit.fit_many(DECAY, table, y=["A", "B"], by="column", where="x > 0")
    wanted = np.where(x > 0, y - drawn(fits, x), np.nan)
    assert_allclose(fits.residuals, wanted.T, atol=1e-14)
    assert_allclose(fits[1].residuals, wanted[1], atol=1e-14)


@pytest.mark.parametrize("form", [np.asarray, np.asfortranarray, np.ndarray.tolist])
def test_a_cube_gives_maps(form):
    x, y = curves(3, 4)
    y[1, 2] = np.nan
    sigma, start = 0.01 + 0 * y, {"k": np.ones((3, 4))}
    fits = symfit.fit_many(DECAY, x=x, y=form(y), sigma=sigma, start=start)
    flat = symfit.fit_many(DECAY, x=x, y=y.reshape(12, -1), sigma=0.01, start={"k": np.ones(12)})
    for name in ("status", "sse", "r2", "n", "dropped", "dof", "deviance"):
        assert_array_equal(getattr(fits, name), getattr(flat, name).reshape(3, 4), strict=True)
    assert_array_equal(fits.stderr["k"], flat.stderr["k"].reshape(3, 4))
    assert_allclose(fits.derive("1/k").value, 1 / fits.params["k"])
    assert_allclose(fits.predict(x), drawn(fits, x), rtol=1e-13)
    assert_allclose(fits.fitted + fits.residuals, y)
    assert fits[2, -1].params["k"] == fits.params["k"][2, 3] == fits.to_pandas().k[2, 3]
    assert (str(fits), fits._repr_html_()) == (str(flat), flat._repr_html_())


def test_a_cube_is_not_copied():
    x, y = curves(20, 20, points=4000)
    symfit.fit_many(LINE, x=x, y=y[:2])
    tracemalloc.start()
    fits = symfit.fit_many(LINE, x=x, y=y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < y.nbytes / 4
    assert fits.params["m"].shape == (20, 20)
    y -= 1
    with pytest.raises(symfit.SymfitError, match="changed"):
        _ = fits.residuals


@pytest.mark.parametrize("model", [DECAY, "poly(x, 3)"])
def test_few_values_are_those_of_many(model):
    x, y = curves()
    result, many = symfit.fit(model, x=x, y=y), np.arange(20_000.0) / 1000
    wanted = result.predict(many)
    for size in (1, 7, 300, 16_384):
        assert_array_equal(result.predict(many[:size]), wanted[:size])
    assert result.predict(2) == result.predict(2.0) == result.predict([2])[0] == wanted[2000]
    assert type(result.predict(np.float64(2))) is float
    assert_array_equal(result.predict(np.arange(3)[::-1]), wanted[2000::-1000])
    assert np.isnan(result.predict([1, None])[1])
    with ThreadPoolExecutor(4) as pool:
        assert_array_equal(np.hstack([*pool.map(result.predict, np.split(many, 500))]), wanted)
    assert pickle.loads(pickle.dumps(result)).predict(2) == wanted[2000]
