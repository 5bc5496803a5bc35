"""`auto` chooses the degree of `poly` and the number of `peaks`."""

import numpy as np
import pandas as pd
import pytest
from fit_helpers import assert_same_fit
from numpy.testing import assert_allclose

import symfit
from benchmarks.spectra import peak, spectrum
from symfit.codegen.source.module import import_source

AUTO, TWO = (f"peaks(gaussian, x, {count}) + poly(x, 1)" for count in ("auto", 2))
X = np.linspace(0, 100, 250)
NOISE = np.random.default_rng(3).normal(0, 0.05, 250)
Y = 1 + 0.01 * X + peak("gaussian", X, 20, 30, 6) + peak("gaussian", X, 9, 70, 8) + NOISE
pytestmark = pytest.mark.filterwarnings("error::symfit.FitWarning")


@pytest.mark.parametrize("coefficients", [[3], [1, 2], [0, -3, 0, 4], [0, 5, 0, -20, 0, 16]])
def test_the_degree_with_the_lowest_bic(coefficients):
    u = X / 50 - 1
    y = np.polynomial.polynomial.polyval(u, coefficients) + NOISE
    errors = [np.polyfit(u, y, degree, full=True)[1][0] for degree in range(12)]
    bics = 250 * np.log(errors) + np.arange(12) * np.log(250)
    result = symfit.fit("poly(x, auto)", x=X + 2000, y=y)
    assert len(result.params) == bics.argmin() + 1 == len(coefficients)
    assert_allclose(result.predict(X + 2000), np.polyval(np.polyfit(u, y, bics.argmin()), u))
    for entry in result.to_dict()["ranking"]:
        assert entry["delta_bic"] == pytest.approx(bics[entry["degree"]] - bics.min(), abs=1e-6)
    assert result.ranking[0].bic == pytest.approx(result.bic)


def test_exact_and_short_data():
    assert symfit.fit("poly(x, auto)", x=X, y=1 + X**2).equation.text == "poly(x, 2)"
    assert symfit.fit("poly(x, auto)", x=[1, 2, 3], y=[2.0, 4.01, 5.99]).dof == 1
    assert len(symfit.fit(AUTO, x=X, y=Y - NOISE).peaks) == 2


@pytest.mark.parametrize(("count", "kind"), [(1, "apart"), (2, "dips"), (3, "shoulders")])
def test_the_true_number_of_peaks(count, kind):
    model, x, y, _ = spectrum(np.random.default_rng(count), "gaussian", count, kind, noise=0.01)
    assert_same_fit(symfit.fit(AUTO, x=x, y=y), symfit.fit(model, x=x, y=y))


def test_noise_has_no_peaks():
    for y in np.random.default_rng(0).normal(5, 1, (25, 250)):
        result = symfit.fit(AUTO, x=X, y=y)
        assert (result.status, result.peaks) == ("converged", [])
    assert_allclose(list(result.params.values()), np.polyfit(X, y, 1)[::-1])


def test_no_peaks_and_no_baseline():
    result = symfit.fit("peaks(gaussian, x, auto)", x=X, y=NOISE)
    assert (result.status, result.dof, result.peaks) == ("converged", 250, [])
    assert result.sse == pytest.approx(NOISE @ NOISE)
    assert not result.predict(X).any()
    assert "No peak stands out" in result.report()


def test_both_at_once():
    result = symfit.fit("peaks(gaussian, x, auto) + poly(x, auto)", x=X, y=Y)
    assert result.equation.text == TWO
    cubic = symfit.fit("peaks(gaussian, x, auto) + poly(x, auto)", x=X, y=Y + (X / 50 - 1) ** 3)
    assert cubic.equation.text == "peaks(gaussian, x, 2) + poly(x, 3)"


def test_options_on_parameters_that_a_count_lacks():
    options = {
        "start": {"centre4": 5, "centre1": 30},
        "bounds": {"fwhm9": (1, 2), "fwhm2": (9, 20)},
    }
    result = symfit.fit(AUTO, x=X, y=Y, sigma=0.1, **options)
    assert_same_fit(result, symfit.fit(TWO, x=X, y=Y, sigma=0.1, bounds={"fwhm2": (9, 20)}))
    with pytest.raises(symfit.SymfitError, match="centr1"):
        symfit.fit(AUTO, x=X, y=Y, start={"centr1": 5})


def test_the_command_compares_and_emits(command, tmp_path):
    pd.DataFrame({"t": X, "signal": Y}).to_csv(path := tmp_path / "a.csv", index=False)
    words = AUTO.replace("x", "t"), path, "--vs", "poly(t, auto)", "--start", "centre3=50"
    record = command(*words, "--json", "--emit", tmp_path / "line.py").record
    assert [entry["peaks"] for entry in record["ranking"] if entry["chosen"]] == [2]
    assert record["comparison"]["ranking"][0]["model"] == record["model"] == TWO.replace("x", "t")
    module = import_source((tmp_path / "line.py").read_text("utf-8"), "chosen")
    assert tuple(record["params"]) == module.PARAMETERS
    assert "Ranking by BIC" in command(*words).out


@pytest.mark.parametrize(
    ("words", "name"),
    [
        (["poly(x, auto)", "examples/houses.csv", "--robust", "huber"], "--robust"),
        (["poly(dose, auto)", "examples/doses.csv", "--by", "1"], "--by"),
        (["poly(x, auto)", "examples/houses.csv", "--weights", "1/fit"], "fitted value"),
        (["poly(x, auto)", "--explain"], "needs data"),
        (["poly(x, auto)", "--emit", "-"], "needs data"),
        (["poly(x, auto) + c2*sin(x)", "examples/houses.csv"], "rename c2"),
    ],
)
def test_refusals(command, words, name):
    ran = command(*words)
    assert (ran.status, ran.out) == (2, "")
    assert "auto" in ran.err and name in ran.err


def test_counts_show_a_faint_peak_beside_a_strong_one():
    mean = 3 + peak("gaussian", X, 3e5, 30, 6) + peak("gaussian", X, 80, 70, 5)
    counts = np.random.default_rng(0).poisson(mean)
    result = symfit.fit(AUTO, x=X, y=counts, noise="poisson")
    assert_allclose([each.centre.value for each in result.peaks], [30, 70], atol=0.7)
    assert_same_fit(result, symfit.fit(TWO, x=X, y=counts, noise="poisson"))
    counts = np.random.default_rng(0).poisson(
        peak("lorentzian", X, 900, 30, 6) + peak("lorentzian", X, 500, 70, 5)
    )
    assert len(symfit.fit("peaks(lorentzian, x, auto)", x=X, y=counts, noise="poisson").peaks) == 2
