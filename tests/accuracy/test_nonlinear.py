"""Fits with no start values, against SciPy."""

import numpy as np
import pytest
from scipy.optimize import curve_fit

import symfit
from benchmarks import families
from benchmarks.reference import is_solved

pytestmark = pytest.mark.filterwarnings("ignore::symfit.FitWarning")

GAUSSIAN = "a*exp(-(x-m)**2/(2*s**2))+c"
SINE = "a*sin(w*x+p)+c"


def gaussian(x, a, m, s, c=0.0):
    return a * np.exp(-((x - m) ** 2) / (2 * s**2)) + c


def noise(size, seed=0):
    return np.random.default_rng(seed).normal(0, 0.1, size)


def test_generated_problems_reach_the_error_of_scipy_started_at_the_truth():
    missed = [
        problem["name"]
        for problem in families.generate(each=2, seed=7)
        if not is_solved(
            symfit.fit(problem["model"], problem["data"]).sse, problem["sse"], problem["data"]["y"]
        )
    ]
    assert missed == []


@pytest.mark.parametrize("rows", [40, 5000, 200_000])
def test_parameters_and_errors_match_scipy(rows):
    x = np.linspace(0, 10, rows)
    y = gaussian(x, 3, 6, 0.8, 1) + noise(rows)
    values, covariance = curve_fit(gaussian, x, y, [3, 6, 0.8, 1], xtol=1e-14, ftol=1e-14)
    result = symfit.fit(GAUSSIAN, x=x, y=y)
    assert list(result.params.values()) == pytest.approx(values, rel=1e-8)
    assert result.covariance.diagonal() == pytest.approx(covariance.diagonal(), rel=1e-5)


def test_search_ignores_names_and_repeats_itself():
    x = np.linspace(0, 10, 60)
    y = gaussian(x, 3, 6, 0.8, 1) + noise(60)
    misnamed = symfit.fit("tau*exp(-(x-width)**2/(2*freq**2))+x0", x=x, y=y)
    assert [*misnamed.params.values()] == [*symfit.fit(GAUSSIAN, x=x, y=y).params.values()]


def test_ten_peaks_are_found_and_put_in_order():
    x = np.linspace(0, 100, 1000)
    y = sum(gaussian(x, 1 + i % 3, 5 + 10 * i, 1 + i % 2) for i in range(10)) + noise(1000)
    formula = "+".join(f"a{i}*exp(-(x-m{i})**2/(2*s{i}**2))" for i in range(10))
    params = symfit.fit(formula, x=x, y=y).params
    assert [params[f"m{i}"] for i in range(10)] == pytest.approx(range(5, 100, 10), abs=0.2)
    assert [params[f"s{i}"] for i in range(10)] == pytest.approx([1, 2] * 5, abs=0.2)


@pytest.mark.parametrize("seed", range(6))
def test_a_wave_is_written_as_a_person_would(seed):
    rng, x = np.random.default_rng(seed), np.arange(60.0) + 1000
    frequency = rng.uniform(0.2, 2.8)
    y = -2 * np.sin(-(frequency + 2 * np.pi * seed) * x + rng.uniform(-30, 30)) + noise(60, seed)
    params = symfit.fit(SINE, x=x, y=y).params
    assert params["a"] == pytest.approx(2, abs=0.1)
    assert params["w"] == pytest.approx(frequency, abs=0.01)
    assert abs(params["p"]) <= np.pi


def test_given_signs_are_kept():
    x = np.linspace(0, 10, 60)
    start = {"a": 2, "m": 5, "s": -1, "c": 0}
    result = symfit.fit(GAUSSIAN, x=x, y=gaussian(x, 3, 6, 0.8, 1), start=start)
    assert result.params["s"] == pytest.approx(-0.8)


@pytest.mark.parametrize("start", [{"m": -50, "s": 0.1}, {"m": 5, "s": 0}, {"m": 1, "s": 0.2}])
def test_the_search_rescues_a_bad_start_and_says_so(start):
    x = np.linspace(0, 10, 80)
    y = gaussian(x, 3, 7, 0.5, 1) + noise(80)
    result = symfit.fit(GAUSSIAN, x=x, y=y, start={"a": 1, "c": 1} | start)
    assert result.params["m"] == pytest.approx(7, abs=0.05)
    assert "the search found a better fit" in result.report().replace("\n        ", " ")


def test_some_start_values_are_enough():
    x = np.linspace(0, 10, 80)
    result = symfit.fit(GAUSSIAN, x=x, y=gaussian(x, 3, 7, 0.5, 1), start={"m": 1})
    assert list(result.params.values()) == pytest.approx([3, 7, 0.5, 1])


@pytest.mark.parametrize(("height", "width", "is_shuffled"), [(3, 0.01, False), (0.15, 0.5, True)])
def test_a_narrow_peak_in_large_data_is_found(height, width, is_shuffled):
    x = np.linspace(0, 1000, 400_000)
    x = np.random.default_rng(1).permutation(x) if is_shuffled else x
    result = symfit.fit(GAUSSIAN, x=x, y=gaussian(x, height, 617.3, width, 1) + noise(len(x)))
    assert result.status == "converged"
    assert result.params["m"] == pytest.approx(617.3, abs=width / 2)


def test_a_fast_wave_in_large_data_is_found():
    x = np.linspace(0, 1000, 400_000)
    result = symfit.fit(SINE, x=x, y=np.sin(900 * x + 1) + noise(len(x)))
    assert result.params["w"] == pytest.approx(900, abs=1e-4)


def test_a_row_outside_the_sample_can_limit_the_domain():
    x = np.random.default_rng(1).permutation(np.linspace(0, 1000, 200_000))
    result = symfit.fit("a*log(x-b)", x=x, y=2 * np.log(x + 1e-4) + noise(len(x)))
    assert result.params == pytest.approx({"a": 2, "b": -1e-4}, rel=0.2)


def test_a_minimum_beside_the_edge_of_the_domain():
    x = np.linspace(0, 10, 80)
    y = 2 * np.sqrt(np.maximum(x - 0.5, 0)) + noise(80)
    result = symfit.fit("a*sqrt(x-b)", x=x, y=y)
    shapes = np.sqrt(x + np.geomspace(1e-9, 1, 4000)[:, None])
    assert result.sse <= (y @ y - (shapes @ y) ** 2 / (shapes**2).sum(axis=1)).min() * (1 + 1e-9)


def test_a_minimum_on_a_kink_is_converged():
    x = np.arange(11.0)
    y = 2 * abs(x - 4) + noise(11) - 0.5 * (x == 4)
    result = symfit.fit("a*abs(x-m)", x=x, y=y)
    assert result.status == "converged"
    assert result.params == pytest.approx({"a": abs(x - 4) @ y / ((x - 4) ** 2).sum(), "m": 4})


def test_a_jump_is_placed_between_the_right_rows():
    x = np.arange(80.0)
    y = np.where(x < 26.5, 1, 3) + noise(80)
    result = symfit.fit("where(x<t,a,b)", x=x, y=y)
    assert 26 < result.params["t"] <= 27
    assert [result.params["a"], result.params["b"]] == pytest.approx([y[:27].mean(), y[27:].mean()])
    assert np.isnan(result.stderr["t"])


def test_an_amplitude_whose_derivative_squares_past_float64():
    years = np.arange(1990.0, 2021)
    result = symfit.fit("a*exp(k*x)", x=years, y=np.exp(0.25 * (years - 1990)))
    assert result.status == "converged"
    assert np.log(result.params["a"]) == pytest.approx(-0.25 * 1990, rel=1e-10)
