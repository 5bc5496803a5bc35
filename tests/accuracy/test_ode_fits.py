"""Differential equations fit as their closed forms do, under every option, and with no start."""

import signal
import threading
import time

import numpy as np
import pytest
from numpy.testing import assert_allclose
from ode_helpers import (
    KINETICS,
    ORAL,
    SOLVED_KINETICS,
    SOLVED_ORAL,
    assert_same_fit,
    kinetics,
    subjects,
)

import symfit
from benchmarks import systems
from symfit.codegen.source.module import import_source

pytestmark = pytest.mark.filterwarnings("ignore::symfit.FitWarning")


@pytest.mark.parametrize(
    "name",
    ["absorption after a lag", "prey only", "Lorenz", "enzyme mechanism, stiff", "viral load"],
)
def test_generated_systems_need_no_start(name):
    found = systems.generate(name, 7)
    from_truth = symfit.fit(found.model, found.data, start=found.truth)
    assert symfit.fit(found.model, found.data).outcome.sse < from_truth.outcome.sse * (1 + 1e-6)


@pytest.mark.parametrize("name", ["prey only", "enzyme mechanism, stiff"])
def test_systems_with_no_closed_form_against_scipys_integrator(name):
    """A Gauss-Newton step on SciPy's curves goes nowhere, and gives the same errors."""
    found = systems.generate(name, 7)
    times, *observed = found.data.values()
    fit = symfit.fit(found.model, found.data, pooled=True)
    best = np.array([fit.params[key] for key in found.truth])

    def misses(values):
        return (observed - found.functions.solved(times, values, tolerance=1e-12)).ravel()

    moves, left = np.diag(1e-4 * best), misses(best)
    slopes = np.transpose([misses(best - move) - misses(best + move) for move in moves]) / 2e-4
    inverse = np.linalg.inv(slopes.T @ slopes)
    errors = np.sqrt(inverse.diagonal() * (left @ left) / (len(left) - len(best)))
    assert fit.status == "converged" and fit.sse == pytest.approx(left @ left, rel=1e-6)
    assert fit.sse < np.sum(misses(list(found.truth.values())) ** 2)
    assert_allclose(inverse @ slopes.T @ left / errors, 0, atol=1e-3)
    assert_allclose([fit.stderr[key] for key in found.truth], errors * abs(best), rtol=1e-3)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"pooled": True},
        {"sigma": {"A": 1.0, "B": 2.0}},
        {"robust": "huber"},
        {"weights": "1/(fit + 5)"},
        {"bounds": {"k2": (0.06, 1)}},
        {"fix": {"A0": 99}},
        {"start": {"k1": 30}},
        {"start": {"k1": -5, "k2": -40, "A0": 1}},
    ],
    ids=str,
)
def test_as_the_closed_form(options):
    data = kinetics()
    data["A"][[3, 20]] = np.nan
    data = {name: np.tile(values, 2)[::-1] for name, values in data.items()}
    plain = {key: value for key, value in options.items() if key != "start"}
    expected = symfit.fit(SOLVED_KINETICS, data, **plain)
    assert_same_fit(symfit.fit(KINETICS, data, **options), expected)


@pytest.mark.parametrize("noise", ["poisson", "relative", "binomial"])
def test_named_noises(noise):
    rng, t = np.random.default_rng(0), np.linspace(0.5, 20, 30)
    share, options = 0.3 / 0.25 * (np.exp(-0.05 * t) - np.exp(-0.3 * t)), {"noise": noise}
    data = {"t": t, "n": np.full(30, 200.0), "B": rng.binomial(200, share).astype(float)}
    options |= {"trials": "n"} if noise == "binomial" else {}
    expected = symfit.fit(
        SOLVED_KINETICS.split("; ")[1], data, start={"k1": 1, "k2": 0.1}, **options
    )
    fit = symfit.fit(KINETICS, data, **options)
    assert_same_fit(fit, expected)
    assert fit.deviance == pytest.approx(expected.deviance, rel=1e-7)


@pytest.mark.parametrize("noise", [1e-5, 1e-7])
def test_the_integration_stays_negligible_beside_very_small_noise(noise):
    data = kinetics(noise)
    assert_same_fit(symfit.fit(KINETICS, data), symfit.fit(SOLVED_KINETICS, data), share=5e-3)


def test_exact_data_give_exact_values_and_no_doubts():
    fit = symfit.fit(KINETICS, kinetics(0.0))
    assert (fit.status, fit.notes, fit.warnings) == ("converged", [], [])
    assert fit.params == pytest.approx({"k1": 0.3, "k2": 0.05, "A0": 100}, rel=1e-10)


@pytest.mark.parametrize(("level", "status"), [(3.0, "converged"), (0.0, "undetermined")])
def test_a_constant_response(level, status):
    fit = symfit.fit("dy/dt = -k*y; y(0) = a", x=np.arange(10.0), y=np.full(10, level))
    assert fit.status == status and fit.params["a"] == pytest.approx(level, abs=1e-9)


def test_many_rows_in_no_order():
    rng = np.random.default_rng(0)
    t = rng.uniform(0, 5, 100_000)
    y = rng.normal(3 * np.exp(-0.8 * t), 0.1)
    fit = symfit.fit("dy/dt = -k*y; y(0) = a", x=t, y=y)
    assert_same_fit(fit, symfit.fit("a*exp(-k*x)", x=t, y=y))
    assert symfit.fit("dy/dt = -k*y; y(0) = a", x=t, y=y, threads=1).params == fit.params


def test_subjects_with_their_own_doses():
    table = subjects(12)
    fits, expected = (symfit.fit_many(text, table, by="id") for text in (ORAL, SOLVED_ORAL))
    for fit, other in zip(fits, expected):
        assert_same_fit(fit, other)
    assert fits[0].equivalent[0] == pytest.approx(expected[0].equivalent[0], rel=1e-5)
    areas = table["dose"][::10] / fits.params["V"] / fits.params["ke"]
    assert_allclose(fits.derive("area(0, inf)").value, areas, rtol=1e-7)
    assert [root.x for root in fits[0].invert(3.0)] == pytest.approx(
        [root.x for root in symfit.fit(SOLVED_ORAL.replace("dose", str(table["dose"][0])), {
            name: table[name][:10] for name in ("t", "conc")
        }).invert(3.0)], rel=1e-6
    )  # fmt: skip


def test_shared_parameters():
    table = subjects(6, volumes=0.0)
    fits, expected = (symfit.fit_many(t, table, by="id", shared="V") for t in (ORAL, SOLVED_ORAL))
    for fit, other in zip(fits, expected):
        assert_same_fit(fit, other, share=1e-3)


def test_all_doses_in_one_fit():
    table = subjects(5)
    assert_same_fit(symfit.fit(ORAL, table), symfit.fit(SOLVED_ORAL, table))


def test_a_start_chooses_between_equal_fits():
    fit = symfit.fit(ORAL, subjects(1), start={"ka": 0.1, "ke": 1.0})
    assert fit.params["ka"] < fit.params["ke"]


def test_questions_have_the_closed_forms_answers():
    fit, expected = (symfit.fit(text, kinetics()) for text in (KINETICS, SOLVED_KINETICS))
    times = np.array([50.0, 0.0, 2.0, 90.0])
    for name in "AB":
        found, known = (each.predict_intervals(times)[name] for each in (fit, expected))
        for band in ("confidence", "prediction"):
            assert_allclose(getattr(found, band), getattr(known, band), rtol=1e-6, atol=1e-9)
    for name, ends in expected.profile().items():
        assert fit.profile()[name] == pytest.approx(ends, rel=1e-5)
    found, known = (each.invert(40, response="B") for each in (fit, expected))
    assert len(known) == 2
    assert_allclose(
        *([[r.x, *r.confidence, *r.prediction] for r in each] for each in (found, known)), 1e-6
    )
    for formula in ("log(2)/k1", "area(B, 0, inf)", "peak(B)", "peak_x(B)", "slope(B, 3)"):
        assert fit.derive(formula)[:2] == pytest.approx(expected.derive(formula)[:2], rel=1e-5)
    assert fit.aic == pytest.approx(expected.aic, abs=1e-5)


def test_roots_that_are_very_close_together():
    fit = symfit.fit(KINETICS, kinetics())
    roots = fit.invert(fit.derive("peak(B)").value * (1 - 1e-6), response="B")
    assert len(roots) == 2 and roots[0].x < fit.derive("peak_x(B)").value < roots[1].x


def test_a_system_is_ranked_against_a_larger_one():
    reversible = "dA/dt = -k1*A + k3*B; dB/dt = k1*A - (k2 + k3)*B; A(0) = A0; B(0) = 0"
    (found,), (expected,) = (
        symfit.compare([simple, reversible], kinetics()).f_tests
        for simple in (KINETICS, SOLVED_KINETICS)
    )
    assert found.f == pytest.approx(expected.f, rel=1e-4)


def test_hidden_states_are_given_and_drawn():
    fit, times = symfit.fit(ORAL, subjects(3)), np.array([0.0, 1.0])
    gut = 4 * np.exp(-fit.params["ka"] * times)
    assert_allclose(fit.states(times, 4.0)["G"], gut, rtol=1e-7)
    labels = [axes.get_ylabel() for axes in fit.plot(states=True).axes]
    assert labels == ["conc", "residual", "G (state)", "C (state)"]
    assert len(symfit.fit_many(ORAL, subjects(2), by="id").plot(states=True).axes) == 6


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("dA/dt = -k1*A; dC/dt = k1*A - k2*C; A(0) = A0; C(0) = 0", ["k2"]),
        ("dA/dt = -(k1 + k3)*A; A(0) = A0", ["k1", "k3"]),
        ("dC/dt = -k1*C; C(0) = A0; A = C/V", ["A0", "V"]),
    ],
)
def test_parameters_that_the_observed_states_cannot_fix_are_named(text, named):
    fit = symfit.fit(text, kinetics())
    assert fit.status == "undetermined"
    assert [name for name, error in fit.stderr.items() if np.isnan(error)] == named
    assert f" {' and '.join(named)}: " in fit.warnings[0]


def test_the_module_works_by_itself():
    data = subjects(1)
    fit = symfit.fit(ORAL, data)
    module = import_source(fit.source, "emitted_states")
    assert "import symfit" not in fit.source and "from symfit" not in fit.source
    t, dose, conc = data["t"], data["dose"], data["conc"]
    assert_allclose(module.predict(t, dose), fit.predict(t, dose), rtol=1e-12)
    assert_allclose(module.states(t, dose)["G"], fit.states(t, dose)["G"], rtol=1e-12)
    assert_allclose(module.fit(t, dose, conc, start=[1, 0.1, 1]), fit.outcome.params, rtol=1e-7)
    assert module.loss(module.FITTED, t, dose, conc) == pytest.approx(fit.sse, rel=1e-9)


def test_ctrl_c_is_heard_within_a_pass(listening):
    text = "du/dt = v; dv/dt = -w*size*u; u(0) = 1; v(0) = 0"
    table = {"t": np.ones(2000), "size": np.linspace(1, 2, 2000), "u": np.ones(2000)}
    symfit.fit(text, table, start={"w": 0.1}, steps=1)
    began = time.process_time()  # which, unlike the clock, a busy machine does not advance
    with pytest.raises(KeyboardInterrupt):  # each pass takes most of a minute
        threading.Timer(0.3, signal.raise_signal, [signal.SIGINT]).start()
        symfit.fit(text, table, start={"w": 1e9}, threads=1)
    assert time.process_time() - began < 10
    assert symfit.fit(text, table, start={"w": 0.1}, steps=1).sse < 100
