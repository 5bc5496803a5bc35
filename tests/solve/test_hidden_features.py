"""Large data hide nothing, and neither do timestamps."""

import numpy as np
import pytest
from fit_helpers import GAUSSIAN, gaussian
from scipy.optimize import curve_fit

import symfit

SINE = "a*sin(w*x+p)+c"


def line_and_bump(seed, is_shuffled):
    rng, x = np.random.default_rng(seed), np.linspace(0, 100, 200_000)
    x, centre = rng.permutation(x) if is_shuffled else x, rng.uniform(5, 95)
    y = gaussian(x, 6, centre, 0.006, 0) + gaussian(x, 0.15, 40, 4, 1)
    return x, y + rng.normal(0, 0.25, len(x)), centre


@pytest.mark.parametrize("seed", range(8))
def test_a_narrow_line_beats_a_bump_that_satisfies_the_sample(seed):
    x, y, centre = line_and_bump(seed, is_shuffled=seed % 2)
    values, _ = curve_fit(gaussian, x, y, [6, centre, 0.006, 1])
    assert list(symfit.fit(GAUSSIAN, x=x, y=y).params.values()) == pytest.approx(values, rel=1e-4)


@pytest.mark.parametrize("seed", range(4))
def test_the_line_with_most_error_wins_and_not_the_tallest(seed):
    x, y, _ = line_and_bump(seed, is_shuffled=False)
    result = symfit.fit(GAUSSIAN, x=x, y=y + gaussian(x, 3, 2.5, 0.04, 0))
    assert result.params["m"] == pytest.approx(2.5, abs=0.01)


@pytest.mark.parametrize("seed", range(4))
def test_a_line_displaces_the_weaker_of_two_bumps_on_a_slope(seed):
    x, y, centre = line_and_bump(seed, is_shuffled=seed % 2)
    formula = "a1*exp(-(x-m1)**2/(2*s1**2)) + a2*exp(-(x-m2)**2/(2*s2**2)) + b*x + c"
    params = symfit.fit(formula, x=x, y=y + gaussian(x, 2, 70, 3, 0) + x / 5).params
    assert sorted([params["m1"], params["m2"]]) == pytest.approx(sorted([centre, 70]), abs=0.05)


@pytest.mark.parametrize("has_start", [False, True])
@pytest.mark.parametrize("seed", [1, 2, 5, 10])
def test_a_sample_leads_no_fit_from_a_line_to_a_weaker_bump(seed, has_start):
    rng = np.random.default_rng(seed)
    truth = {"c": 1, "b": 0.3, "a": 5, "m": rng.uniform(5, 9), "s": 0.0003}
    x1, x2 = rng.uniform(0, 10, (2, 400_000))
    y = gaussian(x2, 5, truth["m"], 0.0003, 1) + gaussian(x2, 0.06, 2, 0.5, 0) + 0.3 * x1
    y += rng.normal(0, 0.1, len(y))
    formula = "c + b*x1 + a*exp(-(x2-m)**2/(2*s**2))"
    result = symfit.fit(formula, x=[x1, x2], y=y, start=truth if has_start else None)
    assert result.params == pytest.approx(truth, rel=0.03)


@pytest.mark.parametrize("has_start", [False, True])
@pytest.mark.parametrize("centre", np.linspace(75, 78, 7))
def test_nor_from_a_line_of_unit_area(centre, has_start):
    truth = {"A": 0.03, "m": centre, "s": 0.0035, "B": 10, "q": 50, "u": 12, "c": 1}
    x = np.linspace(0, 100, 200_000)
    y = gaussian(x, 8.05, centre, 0.001486, 1) + gaussian(x, 0.783, 50, 5.096, 0)
    y += gaussian(x, 0.06, 73, 3, 0) + np.random.default_rng(0).normal(0, 0.1, len(x))
    formula = "gaussian(x, A, m, s) + gaussian(x, B, q, u) + c"
    params = symfit.fit(formula, x=x, y=y, start=truth if has_start else None).params
    assert sorted([params["m"], params["q"]]) == pytest.approx([50, centre], abs=0.05)


@pytest.mark.parametrize("seed", [37, 39, 49])
def test_a_narrow_line_is_found_on_a_steep_baseline(seed):
    rng, x = np.random.default_rng(seed), np.linspace(0, 10, 1000)
    centre = rng.uniform(1, 9)
    y = gaussian(x, 1, centre, 0.01, 1) + 30 * x + 30 * x**2 / 7 + rng.normal(0, 0.1, 1000)
    result = symfit.fit("c + b*x + q*x**2 + a/(1 + ((x-m)/s)**2)", x=x, y=y)
    assert result.params["m"] == pytest.approx(centre, abs=0.02)


@pytest.mark.parametrize("seed", range(4))
def test_a_fast_wave_beats_a_weaker_slow_one(seed):
    rng, x = np.random.default_rng(seed), np.linspace(0, 100, 50_000)
    x, fast = rng.permutation(x) if seed % 2 else x, rng.uniform(300, 1400)
    y = np.sin(0.4 * x) + 1.15 * np.sin(fast * x + 1) + rng.normal(0, 0.3, len(x))
    params = symfit.fit(SINE, x=x, y=y).params
    assert [params["a"], params["w"]] == pytest.approx([1.15, fast], abs=0.01)


@pytest.mark.parametrize(("origin", "unit"), [(1.7e9, 1), (1.7e12, 1), (1.7e12, 1000)])
@pytest.mark.parametrize("rows", [150, 20_000])
@pytest.mark.parametrize("seed", range(5))
def test_a_wave_on_timestamps(origin, unit, rows, seed):
    rng, time = np.random.default_rng(seed), np.arange(rows) * 1.0
    truth = [2, rng.uniform(0.05, 2), rng.uniform(-3, 3), 1]

    def wave(t, a, w, p, c):
        return a * np.sin(w * t + p) + c

    y = wave(time, *truth) + rng.normal(0, 0.1, rows)
    (a, w, _, _), covariance = curve_fit(wave, time, y, truth)
    errors = np.sqrt(covariance.diagonal())
    result = symfit.fit(SINE, x=origin + unit * time, y=y)
    assert result.status == "converged"
    assert result.params["a"] == pytest.approx(a, abs=0.2 * errors[0])
    # An angle of 1e12 has four decimals, which leaves 20,000 rows about one standard error.
    assert result.params["w"] * unit == pytest.approx(w, abs=2 * errors[1])


@pytest.mark.parametrize("seed", range(4))
def test_a_small_spot_in_an_image_beats_a_faint_patch(seed):
    def spot(xy, c, a, u, v, s):
        return c + a * np.exp(-((xy[0] - u) ** 2 + (xy[1] - v) ** 2) / (2 * s**2))

    rng, xy = np.random.default_rng(seed), np.mgrid[:640, :640].reshape(2, -1).astype(float)
    truth = [1, 3, *rng.uniform(300, 600, 2), 1.5]
    y = rng.normal(spot(xy, *truth) + spot(xy, 0, 0.05, 100, 100, 50), 0.1)
    result = symfit.fit("c + a*exp(-((x1 - u)**2 + (x2 - v)**2)/(2*s**2))", x=list(xy), y=y)
    values, _ = curve_fit(spot, xy, y, truth)
    assert list(result.params.values()) == pytest.approx(values, rel=1e-4)


@pytest.mark.parametrize("seed", range(2))
def test_a_fast_wave_is_found_along_the_second_variable(seed):
    rng = np.random.default_rng(seed)
    (x1, x2), fast = rng.uniform(0, 10, (2, 100_000)), rng.uniform(1500, 2500)
    y = rng.normal(1 + 0.3 * x1 + 0.1 * np.sin(fast * x2) + 0.05 * np.sin(2 * x2), 0.1)
    params = symfit.fit("c + b*x1 + a*sin(w*x2 + p)", x=[x1, x2], y=y).params
    assert [params["a"], params["w"]] == pytest.approx([0.1, fast], abs=0.01)
