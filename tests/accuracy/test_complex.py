"""Complex responses, against NumPy's complex arithmetic and SciPy's least squares."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from peer_helpers import assert_as_peer, fit_by_scipy

import symfit
from symfit.formula.language.parse import parse
from symfit.formula.language.tree import evaluate

ARCS = "R0 + R1/(1 + 2j*pi*x*R1*C1) + R2/(1 + 2j*pi*x*R2*C2)"
TRUTH = {"R0": 12.0, "R1": 40.0, "C1": 2e-6, "R2": 90.0, "C2": 3e-4}
FREQUENCIES = np.geomspace(0.1, 1e5, 60)

pytestmark = pytest.mark.filterwarnings("ignore::symfit.FitWarning")


def measured(formula, truth, x, noise, seed=0):
    curve, rng = evaluate(parse(formula).model, truth | {"x": x}), np.random.default_rng(seed)
    return curve + noise * (rng.normal(size=len(x)) + 1j * rng.normal(size=len(x)))


@pytest.mark.parametrize(
    "formula",
    [
        "exp(u) + log(u)*log10(1j*x*a) + sqrt(u) + sqrt(1j*b*x) + u**b + 2**u + u**u + u**-3",
        "sin(u) + cos(u)*tan(u) + sinh(u)/cosh(u) + tanh(300*u) + tanh(u) + exp(1j*a*x)",
        "abs(u) + conj(u)**2 + 1j*angle(u) + real(u)*imag(u*u) + where(x < 0, u, 1/u) + (1j*x)**a",
    ],
)
def test_generated_real_arithmetic(formula):
    text, x = f"u = a*x + 1j*(b - x); Z = {formula}", np.linspace(-3, 3, 14)
    module, p = symfit.Model(text).module, np.array([0.7, 1.3])

    def curve(p):
        return evaluate(parse(text).model, {"a": p[0], "b": p[1], "x": x})

    assert_allclose(module.predict(x, params=p), curve(p), rtol=1e-13)
    rows = np.array([[module.derivatives(p, at, part) for at in x] for part in (0.0, 1.0)])
    for j, step in enumerate(1e-6 * np.eye(2)):
        slope = (curve(p + step) - curve(p - step)) / 2e-6
        assert_allclose(rows[0, :, 1 + j] + 1j * rows[1, :, 1 + j], slope, rtol=1e-6)
    code = symfit.Model(text).source.split("def model(")[1].split("def damped_step")[0]
    assert "1j" not in code and "complex" not in code


@pytest.mark.parametrize("by_modulus", [False, True])
def test_as_scipy_fits_both_halves(by_modulus):
    z = measured(ARCS, TRUTH, FREQUENCIES, 0.3)
    sizes, turn = abs(z) if by_modulus else 1.0, 2j * np.pi * FREQUENCIES
    fit = symfit.fit(f"Z = {ARCS}", x=FREQUENCIES, y=z, weights=sizes**-2 if by_modulus else None)

    def misses(p):
        curve = p[0] + p[1] / (1 + turn * p[1] * p[2]) + p[3] / (1 + turn * p[3] * p[4])
        return ((z - curve) / sizes).view(float)

    values, errors = fit_by_scipy(misses, list(TRUTH.values()))
    order = [0, 1, 2, 3, 4] if fit.params["R1"] < fit.params["R2"] else [0, 3, 4, 1, 2]
    assert_as_peer(fit, values[order], errors[order])
    assert (fit.dof, fit.sse) == (115, pytest.approx(np.sum(misses(values) ** 2), rel=1e-10))


def test_every_way_to_give_the_data(tmp_path):
    x, z = FREQUENCIES, measured(ARCS, TRUTH, FREQUENCIES, 0.3)
    z[5] = complex(np.nan, np.nan)
    halves = pd.DataFrame({"x": x, "re": z.real, "im": z.imag, "loss": -z.imag})
    cells = ["" if np.isnan(value) else str(value) for value in z.tolist()]
    pd.DataFrame({"x": x, "Z": cells}).to_csv(tmp_path / "python.csv", index=False)
    cells = [cell.strip("()").replace("j", "i") for cell in cells]
    pd.DataFrame({"x": x, "Z": cells}).to_csv(tmp_path / "matlab.csv", index=False)
    expected = symfit.fit(f"re + 1j*im = {ARCS}", halves)
    for fit in (
        symfit.fit(f"re - 1j*loss = {ARCS}", halves),
        symfit.fit(f"re - 1j*loss = {ARCS}", x=x, y=z),
        symfit.fit(f"a + b*1j = {ARCS}", halves, columns={"a": "re", "b": 3}),
        symfit.fit(ARCS, x=x, y=z),
        symfit.fit(f"Z = {ARCS}", pd.DataFrame({"x": x, "Z": z})),
        symfit.fit(f"Z = {ARCS}", tmp_path / "python.csv"),
        symfit.fit(f"Z = {ARCS}", tmp_path / "matlab.csv"),
        symfit.fit_many(f"Z = {ARCS}", x=x, y=np.array([z, 2 * z]))[0],
        symfit.fit_many(f"re + 1j*im = {ARCS}", x=x, y=np.array([z, 2 * z]))[0],
    ):
        assert (fit.n, fit.params) == (118, pytest.approx(expected.params, rel=1e-6))


@pytest.mark.parametrize(
    ("left", "weights"),
    [("Z", "1/abs(Z)^2"), ("Z", "1/abs(y)^2"), ("re + 1j*im", "1/abs(y)^2")],
)
def test_abs_in_a_formula_of_weights_is_the_modulus(tmp_path, left, weights):
    z = measured(ARCS, TRUTH, FREQUENCIES, 0.3)
    z[7] = complex(np.nan, np.nan)
    table = {"x": FREQUENCIES, "Z": z, "re": z.real, "im": z.imag}
    model, options = f"{left} = {ARCS}", {"weights": weights, "start": TRUTH}
    expected = symfit.fit(model, table, weights=abs(z) ** -2, start=TRUTH)
    fit = symfit.fit(model, table, **options)
    assert fit.params == pytest.approx(expected.params, rel=1e-7)
    fit.save(tmp_path / "fit.json")
    assert symfit.load(tmp_path / "fit.json").params == fit.params
    curves = np.array([z, z])
    y = curves if left == "Z" else {"re": curves.real, "im": curves.imag}
    assert_allclose(symfit.fit_many(model, x=FREQUENCIES, y=y, **options).sse, expected.sse)


@pytest.mark.parametrize("weights", ["1/Z", "1/abs(fit)^2"])
def test_weights_that_would_take_one_half_for_the_whole_are_refused(weights):
    table = {"x": FREQUENCIES, "Z": measured(ARCS, TRUTH, FREQUENCIES, 0.3)}
    with pytest.raises(symfit.SymfitError, match=r"Write abs\(y\)"):
        symfit.fit(f"Z = {ARCS}", table, weights=weights)


def test_a_condition_on_a_complex_column_is_refused():
    table = {"x": FREQUENCIES, "Z": measured(ARCS, TRUTH, FREQUENCIES, 0.3)}
    with pytest.raises(symfit.SymfitError, match="Z is complex. Choose rows by a real column"):
        symfit.fit(f"Z = {ARCS}", table, where="abs(Z) > 20")
    with pytest.raises(symfit.SymfitError, match="No column matches y"):
        symfit.fit(f"Z = {ARCS}", table, where="abs(y) > 20")


def test_a_bare_formula_finds_the_complex_column_of_a_file(tmp_path):
    z = measured(ARCS, TRUTH, FREQUENCIES, 0.3)
    pd.DataFrame({"x": FREQUENCIES, "T": 25.0, "Z": z}).to_csv(tmp_path / "z.csv", index=False)
    fit = symfit.fit(ARCS, tmp_path / "z.csv", start=TRUTH)
    assert fit.params == pytest.approx(symfit.fit(ARCS, x=FREQUENCIES, y=z, start=TRUTH).params)


@pytest.mark.parametrize("seed", range(5))
def test_a_resonator_behind_a_cable_needs_no_start(seed):
    formula = "a*exp(1j*turn - 2j*pi*(x - 5e9)*delay)*(1 - Q/Qc*exp(1j*phi)/(1 + 2j*Q*(x/f0 - 1)))"
    ranges = {"a": (0.1, 2), "turn": (-3, 3), "delay": (-6e-8, 6e-8), "Q": (5e3, 2e4)}
    ranges |= {"Qc": (3e4, 9e4), "phi": (-0.6, 0.6), "f0": (4.999e9, 5.001e9)}
    rng, x = np.random.default_rng(seed), np.linspace(4.996e9, 5.004e9, 300)
    truth = {name: rng.uniform(*ends) for name, ends in ranges.items()}
    z = measured(formula, truth, x, 0.002 * truth["a"], seed)
    expected = symfit.fit(formula, x=x, y=z, start=truth)
    assert_allclose(symfit.fit(formula, x=x, y=z).sse, expected.sse, rtol=1e-8)


def test_positive_values_are_preferred_only_among_good_minima():
    formula, x = "c + a/(1 + (1j*x*tau)**alpha)**beta", np.geomspace(0.03, 30, 25)
    mirrored = {"c": 4.0, "a": -2.0, "tau": 1.0, "alpha": -0.45, "beta": 1.6}
    noisy = measured(formula, mirrored, x, 0.005)
    fit, lower = (symfit.fit(formula, x=x, y=noisy, start=start) for start in (None, mirrored))
    assert min(fit.params.values()) > 0 and lower.sse < fit.sse and lower.params["alpha"] < 0
    assert any("lower at" in note and "alpha=-0." in note for note in fit.notes)
    fits = symfit.fit_many(formula, x=x, y=noisy * np.linspace(1, 2, 40)[:, None])
    assert_allclose(fits.params["alpha"], fit.params["alpha"], rtol=1e-4)
    clean = symfit.fit(formula, x=x, y=measured(formula, mirrored, x, 1e-5))
    assert clean.params == pytest.approx(mirrored, rel=1e-2)
