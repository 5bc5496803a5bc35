"""Large linear fits, which go from a sample to one pass in doubles, against exact arithmetic."""

import numpy as np
import pytest
from exact_helpers import column, exact_fit, powers
from numpy.testing import assert_allclose

import symfit

ROWS = 20_000


def with_far_rows(rng, size, distance):
    x = rng.random(size)
    x[[size // 3 + 7, size // 2 + 11, size - 99]] = distance * np.array([1, 1.5, 2])
    return x


PLACES = {
    "years": lambda rng, size: rng.integers(1990, 2025, size),
    "timestamps": lambda rng, size: 1.7e9 + 1e6 * np.sort(rng.random(size)),
    "sorted": lambda rng, size: np.linspace(0, 100, size),
    "clusters": lambda rng, size: rng.normal(rng.choice([0, 1, 50, 51, 1000], size), 1e-3),
    "heavy tails": lambda rng, size: rng.standard_cauchy(size),
    "far rows": lambda rng, size: with_far_rows(rng, size, 10),
    "very far rows": lambda rng, size: with_far_rows(rng, size, 1e6),
    "nearly one value": lambda rng, size: np.where(rng.random(size) < 1e-3, rng.random(size), 0.3),
}


def polynomial(degree):
    return "c0" + "".join(f" + c{k}*x**{k}" for k in range(1, degree + 1))


def rows(places, degree=3, size=ROWS, noise=0.1):
    rng = np.random.default_rng(1)
    x = PLACES[places](rng, size)
    u = (x - np.median(x)) / (np.ptp(np.percentile(x, [1, 99])) or 1)
    return x, np.polyval(rng.normal(size=degree + 1), u) + noise * rng.normal(size=size)


def assert_exact(fit, exact):
    """To 13 digits, or to a ten-billionth of a standard error."""
    params, stderr = (np.array(list(each.values())) for each in (fit.params, fit.stderr))
    allowed = np.fmax(1e-13 * abs(exact.params), 1e-10 * exact.stderr)
    assert fit.status == "converged"
    assert (abs(params - exact.params) <= allowed).all(), (params, exact.params)
    assert_allclose(stderr, exact.stderr, rtol=1e-11)
    assert_allclose(fit.sse, exact.sse, rtol=1e-11)


@pytest.mark.parametrize(("noise", "offset"), [(0.1, 0), (1e-5, 0), (1e-9, 0), (0.1, 1e11)])
@pytest.mark.parametrize("places", PLACES)
def test_a_cubic(places, noise, offset):
    x, y = rows(places, noise=noise)
    assert_exact(symfit.fit(polynomial(3), x=x, y=y + offset), exact_fit(powers(x, 3), y + offset))


@pytest.mark.parametrize("places", ["years", "timestamps", "sorted"])
@pytest.mark.parametrize(("degree", "size"), [(1, 300_000), (5, ROWS), (10, ROWS)])
def test_other_degrees(degree, size, places):
    x, y = rows(places, degree, size)
    assert_exact(symfit.fit(polynomial(degree), x=x, y=y), exact_fit(powers(x, degree), y))


def test_exact_data_give_exact_parameters():
    x = rows("years")[0]
    fit = symfit.fit(polynomial(3), x=x, y=7 - 3 * x**2 + 2 * x**3)
    assert list(fit.params.values()) == pytest.approx([7, 0, -3, 2], rel=1e-14, abs=1e-14)


@pytest.mark.parametrize("places", ["years", "far rows"])
def test_weights_fixed_values_and_bounds(places):
    x, y = rows(places)
    weights, columns = np.random.default_rng(2).lognormal(0, 4, ROWS), powers(x, 3)
    for options, exact in [
        ({"weights": weights}, exact_fit(columns, y, weights)),
        ({"fix": {"c0": 0.5}}, exact_fit(columns, y, held={0: 0.5})),
        ({"bounds": {"c3": (1e3, 2e3)}}, exact_fit(columns, y, held={3: 1e3})),
    ]:
        assert_exact(symfit.fit(polynomial(3), x=x, y=y, **options), exact)


@pytest.mark.parametrize("places", ["years", "far rows"])
@pytest.mark.parametrize("loss", ["huber", "cauchy"])
def test_a_robust_fit_is_the_exact_fit_at_its_own_weights(places, loss):
    x, y = rows(places)
    y[::50] += 5
    fit = symfit.fit(polynomial(3), x=x, y=y, robust=loss, robust_scale=0.2)
    z = abs(y - fit.predict(x)) / 0.2
    exact = exact_fit(powers(x, 3), y, 1 / np.maximum(z, 1) if loss == "huber" else 1 / (1 + z**2))
    assert_allclose((list(fit.params.values()) - exact.params) / exact.stderr, 0, atol=1e-6)


@pytest.mark.parametrize("difference", [1, 1e-2, 1e-8])
@pytest.mark.parametrize("count", [2, 20])
def test_columns_that_are_nearly_alike(count, difference):
    rng, size = np.random.default_rng(2), 9000
    columns = 1e6 + rng.normal(size=size) + difference * rng.normal(size=(count, size))
    y = rng.normal(size=count) @ columns + rng.normal(size=size)
    data = {f"x{j}": values for j, values in enumerate(columns, 1)}
    fit = symfit.fit("c0" + "".join(f" + c{name}*{name}" for name in data), data | {"y": y})
    assert_exact(fit, exact_fit([*powers(y, 0), *map(column, columns)], y))
