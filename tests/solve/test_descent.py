import re

import numpy as np
import pytest

import symfit

pytestmark = pytest.mark.filterwarnings("ignore::symfit.FitWarning")

CUBIC = "m1*x**3+m2*x**2+m3*x+b"
HOUSES, TMALL = "examples/houses.csv", "examples/tmall.csv"
X = np.array([-1.0, 0.0, 0.5, 1.0, 2.0])
Y = np.array([-0.9, 1.2, 1.9, 3.2, 4.9])


@pytest.fixture
def descend(command):
    return lambda *words: command(*words, "--method", "gd", "--json")


def test_a_constant(descend):
    ran = descend("b", HOUSES, "--learning-rate", 0.01)
    assert (ran.status, ran.record["params"]) == (0, {"b": pytest.approx(240.5, rel=1e-13)})


def test_a_line_in_twenty_million_steps(descend):
    ran = descend("m*x+b", HOUSES, "--learning-rate", 1e-5, "--steps", 20_000_000, "--predict", 140)
    assert ran.status == 0
    expected = {"m": 1.0859355483387459, "b": 122.67599300524607}
    assert ran.record["params"] == pytest.approx(expected, rel=1e-6)
    assert ran.record["predictions"][0]["value"] == pytest.approx(274.7069697726705, rel=1e-6)


def test_a_slow_descent_says_how_far_it_has_to_go(descend):
    ran = descend(CUBIC, TMALL, "--learning-rate", 1e-9, "--steps", 100_000)
    expected = [1.27471243155291, -14.93862843247405, -0.6671664408115379, 0.8729605947544549]
    assert list(ran.record["params"].values()) == pytest.approx(expected, rel=1e-10)
    assert (ran.status, ran.record["status"], ran.record["steps"]) == (1, "step_limit", 100_000)
    assert "78% above its minimum" in ran.err
    assert set(ran.record["stderr"].values()) == {None}


@pytest.mark.parametrize("rate", [0.01, 1e-8, 1e300])
def test_divergence_names_a_rate_that_works(descend, rate):
    ran = descend(CUBIC, TMALL, "--learning-rate", rate)
    assert (ran.status, ran.record["status"]) == (1, "diverged")
    better = re.search(r"--learning-rate (\S+) would work", ran.err)[1]
    assert descend(CUBIC, TMALL, "--learning-rate", better).record["status"] == "step_limit"


def test_each_step_is_the_textbook_one():
    weights, seen = np.array([1, 2, 0.5, 1, 3]), []
    options = {"start": {"b": -2}, "learning_rate": 0.01, "steps": 20, "weights": weights}
    symfit.fit("m*x+b", x=X, y=Y, method="gd", trace=lambda *step: seen.append(step), **options)
    path = [np.array([1.0, -2.0])]
    for _ in range(20):
        residuals = weights * (Y - np.polyval(path[-1], X))
        path.append(path[-1] - 0.01 * np.array([-2 * residuals @ X, -2 * residuals.sum()]))
    assert (seen[0][0], seen[-1][0]) == (0, 20)
    for step, params, loss in seen:
        assert list(params.values()) == pytest.approx(path[step], rel=1e-13)
        assert loss == pytest.approx(weights @ (Y - np.polyval(path[step], X)) ** 2, rel=1e-12)


@pytest.mark.parametrize(
    "options",
    [{}, {"sigma": [1, 2, 0.5, 1, 3]}, {"fix": {"b": 0.5}}, {"bounds": {"m": (None, 0.5)}}],
)
def test_with_its_own_rate_it_reaches_the_default_fit(options):
    slow, fast = (symfit.fit("m*x+b", x=X, y=Y, method=m, **options) for m in ("gd", "lm"))
    assert slow.status == "converged"
    assert slow.params == pytest.approx(fast.params, rel=1e-9)
    assert slow.stderr == pytest.approx(fast.stderr, rel=1e-9, nan_ok=True)


@pytest.mark.parametrize("sign", [1, -1])
def test_errors_belong_to_the_minimum_that_it_reached(sign):
    x = np.linspace(-3, 3, 21)
    y = 2 * np.sin(1.1 * x) + np.random.default_rng(0).normal(0, 0.05, len(x))
    result = symfit.fit("a*sin(k*x)", x=x, y=y, method="gd", start={"a": sign, "k": sign})
    a, k = result.params.values()
    assert (result.status, np.sign(k)) == ("converged", sign)
    slopes = np.column_stack([np.sin(k * x), a * x * np.cos(k * x)])
    expected = np.linalg.inv(slopes.T @ slopes) * result.sse / result.dof
    assert result.covariance == pytest.approx(expected, rel=1e-6)


def test_a_descent_that_has_stopped_is_not_told_to_go_on():
    x = np.linspace(-3, 3, 21)
    result = symfit.fit("a*sin(k*x)", x=x, y=np.sin(x), method="gd", start={"a": 0, "k": 0})
    assert result.status == "step_limit"
    assert "change start=" in result.warnings[0]


def test_more_parameters_than_python_puts_in_one_tuple():
    x = np.linspace(-1, 1, 200)
    text = "+".join(f"a{k}*x**{k}" for k in range(31))
    result = symfit.fit(text, x=x, y=np.exp(x), method="gd", learning_rate=1e-3, steps=1)
    design = np.vander(x, 31, increasing=True)
    expected = 1 + 2e-3 * (np.exp(x) - design.sum(axis=1)) @ design
    assert list(result.params.values()) == pytest.approx(expected, rel=1e-12)
