"""Curves against SciPy's Radau, and sensitivities against closed forms."""

import numpy as np
import pytest
import sympy
from numpy.testing import assert_allclose, assert_array_equal
from ode_helpers import KINETICS, integrated

from benchmarks import systems


def assert_near(found, expected, share):
    assert_allclose(found, expected, rtol=0, atol=share * np.max(np.abs(expected)) + 1e-300)


def assert_solves(text, values, times, solution, state=0, share=2e-8):
    symbols = sympy.symbols(["t", *values])
    solution = sympy.sympify(solution, {symbol.name: symbol for symbol in symbols})
    curve, slopes = integrated(text, values, times, state)

    def at_times(formula):
        return np.array([float(formula.subs(values | {"t": t})) for t in times])

    assert_near(curve, at_times(solution), share)
    for symbol in symbols[1:]:
        assert_near(slopes[symbol.name], abs(at_times(solution.diff(symbol))), 20 * share)


B_OF_KINETICS = "A0*k1/(k2 - k1)*(exp(-k1*t) - exp(-k2*t))"


@pytest.mark.parametrize("ratio", [0.1, 30, 1e3, 1e9], ids=["mild", "fast", "stiff", "extreme"])
@pytest.mark.parametrize(("time", "amount"), [(1, 1), (1e-9, 1e20), (1e12, 1e-25)])
def test_a_chain_in_any_units_and_at_any_stiffness(ratio, time, amount):
    values = {"k1": 0.7 / time, "k2": 0.7 * ratio / time, "A0": 3.0 * amount}
    assert_solves(KINETICS, values, np.linspace(0, 9, 31) * time, B_OF_KINETICS, state=1)


def test_digits_are_kept_very_early_and_far_into_a_decay():
    times = np.geomspace(1e-12, 40, 60)
    curve, _ = integrated(KINETICS, {"k1": 0.7, "k2": 2.0, "A0": 1.0}, times, state=1)
    assert_allclose(curve, -0.7 / 1.3 * np.exp(-0.7 * times) * np.expm1(-1.3 * times), rtol=1e-6)


def test_a_rate_of_almost_nothing_does_not_set_the_scale_of_time():
    text = "dx/dt = v; dv/dt = w; dw/dt = g - c*w; x(0) = 0; v(0) = 0; w(0) = 0"
    times = np.linspace(0.1, 10, 20)
    assert_allclose(integrated(text, {"g": 6.0, "c": 1e-14}, times)[0], times**3, rtol=1e-8)


def test_a_row_does_not_depend_on_the_others():
    values, times = {"k1": 0.7, "k2": 900.0, "A0": 1.0}, np.geomspace(1e-7, 30, 700)
    order = np.random.default_rng(0).permutation(len(times))
    in_order, _ = integrated(KINETICS, values, times, state=1)
    assert_array_equal(integrated(KINETICS, values, times[order], state=1)[0], in_order[order])
    assert_array_equal(integrated(KINETICS, values, times[500:501], 1)[0], in_order[500:501])


@pytest.mark.parametrize(
    "name",
    ["predator and prey, 6 cycles", "indirect response", "enzyme mechanism, stiff", "HIRES, stiff"],
)
def test_against_radau(name):
    found = systems.generate(name, 0)
    functions = found.functions._replace(observe=lambda t, states, *_: states)
    with np.errstate(over="ignore"):  # in SciPy's differences for a state that no rate holds
        expected = functions.solved(found.data["t"], list(found.truth.values()), 1e-10, "Radau")
    for state, curve in enumerate(expected):
        assert_near(integrated(found.model, found.truth, found.data["t"], state)[0], curve, 1e-7)


def test_a_stiff_state_that_follows_a_wave_is_right_between_the_steps():
    text, times = "du/dt = -k*(u - sin(w*t)); u(0) = 0", np.linspace(0, 20, 41)
    solution = "k*(k*sin(w*t) - w*cos(w*t) + w*exp(-k*t))/(k**2 + w**2)"
    curve, _ = integrated(text, {"k": 1e7, "w": 1.3}, times)
    assert_near(curve, sympy.lambdify(list("tkw"), solution)(times, 1e7, 1.3), 2e-8)


def test_a_long_chain_from_zero():
    text = "dS0/dt = -k*S0; S0(0) = 1; " + "; ".join(
        f"dS{i}/dt = k*(S{i - 1} - S{i}); S{i}(0) = 0" for i in range(1, 20)
    )
    solution = "(k*t)**19*exp(-k*t)/factorial(19)"
    assert_solves(text, {"k": 2.0}, np.linspace(0, 25, 12), solution, state=19, share=1e-7)


@pytest.mark.parametrize("length", [3.3, 1e-7])
def test_an_infusion_between_fitted_times_is_never_stepped_over(length):
    text = "dC/dt = where(on < t < on + T, D/T, 0) - k*C; C(0) = 0"
    rise = "D/(T*k)*Piecewise((0, t < on), (1 - exp(-k*(t - on)), t < on + T), "
    rise += "(2*exp(-k*(t - on - T/2))*sinh(k*T/2), True))"
    values = {"on": 41.7, "T": length, "D": 5.0, "k": 0.3}
    times = np.linspace(0, 60, 31)
    if length > 1:
        assert_solves(text, values, times, rise)
    else:
        expected = np.where(times > 41.7, 5 * np.exp(-0.3 * (times - 41.7)), 0)
        assert_near(integrated(text, values, times)[0], expected, 1e-6)


def test_a_switch_on_a_state():
    text = "dA/dt = where(A > c, -r, -k*A); A(0) = a"
    solution = "Piecewise((a - r*t, t < (a - c)/r), (c*exp(-k*(t - (a - c)/r)), True))"
    assert_solves(text, {"c": 2.0, "r": 1.3, "k": 0.2, "a": 7.0}, np.linspace(0, 12, 25), solution)


def test_a_state_that_is_held_at_a_threshold_and_let_go():
    """Elimination at a constant rate can take no more than comes in, until more does."""
    text = "dC/dt = g*t - where(C > 0, r, 0); dE/dt = where(C > 0, r, 0); C(0) = a; E(0) = 0"
    values, times = {"g": 0.3, "r": 2.0, "a": 1.5}, np.linspace(0, 12, 25)
    level = (
        "Piecewise((a - r*t + g*t**2/2, t < (r - sqrt(r**2 - 2*g*a))/g), (0, t < r/g), "
        "(g*(t - r/g)**2/2, True))"
    )
    assert_solves(text, values, times, level)
    assert_solves(text, values, times, f"a + g*t**2/2 - {level}", state=1)


def test_a_kink_on_a_state():
    text = "dA/dt = -min(r, k*A); A(0) = a"
    solution = "Piecewise((a - r*t, t < a/r - 1/k), (r/k*exp(-k*(t - a/r) - 1), True))"
    values = {"r": 1.3, "k": 0.5, "a": 7.0}
    assert_solves(text, values, np.linspace(0, 12, 25), solution, share=2e-7)


@pytest.mark.parametrize("outflow", ["k*sqrt(h)", "where(h > 0, k*sqrt(h), 0)"])
def test_a_tank_that_runs_dry(outflow):
    times = np.linspace(0, 10, 21)
    curve, _ = integrated(f"dh/dt = -{outflow}; h(0) = a", {"k": 0.55, "a": 4.0}, times)
    assert_near(curve, np.maximum(2 - 0.275 * times, 0) ** 2, 1e-7)


def test_a_narrow_smooth_pulse_after_a_long_rest():
    text = "dA/dt = a*exp(-((t - c)/w)**2); A(0) = 1"
    curve, _ = integrated(text, {"a": 2.0, "c": 700.0, "w": 0.01}, [100.0, 1000.0])
    assert_allclose(curve, [1, 1 + 0.02 * np.sqrt(np.pi)], rtol=1e-8)


def test_brief_doses_that_repeat():
    text = "dA/dt = where(sin(w*t) > 0.9999, r, 0); A(0) = 0"
    curve, _ = integrated(text, {"w": 2 * np.pi, "r": 1.0}, [50.0])
    assert_allclose(curve, 50 * np.arccos(0.9999) / np.pi, rtol=1e-9)


def test_an_initial_time_far_from_zero():
    text, times = "dA/dt = -k*A; A(1.7e9) = a", 1.7e9 + np.array([-1, 0, 0.5, 3])
    curve, _ = integrated(text, {"k": 2.0, "a": 3.0}, times)
    assert_allclose(curve, [np.nan, *3 * np.exp(-2 * (times[1:] - 1.7e9))], rtol=2e-8)


def test_a_curve_ends_where_it_blows_up():
    curve, _ = integrated("dA/dt = k*A**2; A(0) = 1", {"k": 1.0}, [0.5, 0.999, 1.001, 1e9, 0.25])
    assert_allclose(curve, [2, 1000, np.nan, np.nan, 4 / 3], rtol=1e-5)


def test_a_curve_that_needs_endless_steps_is_given_up():
    text = "du/dt = v; dv/dt = -w**2*u; u(0) = 1; v(0) = 0"
    curve, _ = integrated(text, {"w": 1e12}, [1e-12, 1.0])
    assert_allclose(curve, [np.cos(1), np.nan], rtol=1e-7)
