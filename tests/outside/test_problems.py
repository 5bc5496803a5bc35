"""Published problems with known answers, which are not ours to ship. They lie in ../shared."""

import json

import numpy as np
import pandas as pd
import pytest
from fit_helpers import assert_same_fit
from numpy.testing import assert_allclose
from scipy.optimize import least_squares
from shared_helpers import one_large_problem

import symfit
from benchmarks.reference import FOLDER, digits, is_solved, problems, response_name

if not FOLDER.is_dir():
    pytest.skip("the outside problems are not in ../shared/reference", allow_module_level=True)

pytestmark = pytest.mark.filterwarnings("ignore::symfit.FitWarning")
ALL = problems("nist", "field", "forum")
NONLINEAR = [problem for problem in ALL if problem.get("kind") != "linear"]
GROUPED = [problem for problem in ALL if "by" in problem]


def each_of(chosen):
    return pytest.mark.parametrize("problem", chosen, ids=lambda problem: problem["name"])


def named(*names):
    return [problem for problem in ALL if problem["name"] in names]


@each_of([problem for problem in ALL if problem.get("kind") == "linear"])
def test_certified_digits_of_a_linear_model(problem):
    result = symfit.fit(problem["model"], problem["path"])
    assert result.status == "converged"
    assert digits(result.params, problem["params"]) >= 13
    assert digits(result.stderr, problem["stderr"]) >= 12


@each_of([problem for problem in NONLINEAR if "starts" in problem])
def test_certified_digits_from_both_starts(problem):
    for start in problem["starts"]:
        result = symfit.fit(problem["model"], problem["data"], start=start)
        assert (result.status, result.warnings) == ("converged", [])
        assert digits(result.params, problem["params"]) >= 9
        assert problem["name"] == "Lanczos1" or digits(result.stderr, problem["stderr"]) >= 8


@each_of([problem for problem in NONLINEAR if "must_warn" not in problem])
def test_reference_problem_is_solved_with_no_start(problem):
    result = symfit.fit(problem["model"], problem["data"])
    assert result.status == "converged"
    assert is_solved(result.sse, problem["sse"], problem["data"][response_name(problem)])


CAUSES = {
    "fourpl_flat_response": "no better than a constant",
    "sine_partial_period": "amp, omega and c ran away",
    "power_law_years": "outside the range of float64",
    "multivariate_collinear": "cannot separate b1 and b2",
}


@each_of([problem for problem in NONLINEAR if "must_warn" in problem])
def test_problem_with_no_answer_gives_the_cause(problem):
    result = symfit.fit(problem["model"], problem["data"])
    assert result.status != "converged"
    assert CAUSES[problem["name"]] in " ".join(result.warnings)


@each_of(named("Eckerle4", "MGH10", "Osborne2", "Rat43", "VESUVIO"))
@pytest.mark.parametrize(("x_unit", "y_unit"), [(1e6, 1e-6), (1e-6, 1e6)])
def test_units_do_not_matter(problem, x_unit, y_unit):
    data = {n: v * (y_unit if n == "y" else x_unit) for n, v in problem["data"].items()}
    assert is_solved(symfit.fit(problem["model"], data).sse, problem["sse"] * y_unit**2, data["y"])


@each_of(named("Bennett5", "Eckerle4", "Roszman1", "Rat42", "lmfit_sine"))
def test_a_distant_origin_does_not_matter(problem):
    data = problem["data"] | {"x": problem["data"]["x"] + 1e6}
    assert is_solved(symfit.fit(problem["model"], data).sse, problem["sse"], data["y"])


@each_of(GROUPED)
def test_field_tables_group_by_group(problem):
    path, by = problem["path"].with_name(problem["all_groups"]), problem["by"]
    response, formula = map(str.strip, problem["model"].split("="))
    fits, frame = symfit.fit_many(problem["model"], path, by=by), pd.read_csv(path)
    assert len(fits) == frame[by].nunique()
    for label, fit in zip(fits.groups, fits):
        rows = frame[frame[by] == label].drop(columns=by)
        if len(rows) < len(fit.params):
            assert fit.status == "failed"
            continue
        known = {"exp": np.exp, "log": np.log} | {name: rows[name].to_numpy() for name in rows}

        def misses(values, known=known):
            return eval(formula, known | dict(zip(problem["params"], values))) - known[response]

        with np.errstate(all="ignore"):
            peer = least_squares(misses, list(problem["params"].values()), method="lm")
        alone = symfit.fit(problem["model"], rows)
        assert fit.status == alone.status, label
        if fit.status == "converged":
            assert fit.sse <= 2 * peer.cost * (1 + 1e-9), label
            assert_same_fit(fit, alone)
        else:  # both run away, and stop somewhere along the same valley
            assert fit.sse <= 2 * peer.cost * 1.001, label


SHARED = {"Puromycin": "K", "DNase": "xmid,scal", "Indometh": "k1,k2", "Theoph": "ke", "CO2": "c0"}
SHARED |= {"Orange": "xmid,scal", "Loblolly": "k", "ChickWeight": "xmid,scal"}


@each_of(GROUPED)
def test_field_tables_with_shared_parameters(problem):
    path, by = problem["path"].with_name(problem["all_groups"]), problem["by"]
    response, formula = map(str.strip, problem["model"].split("="))
    shared, frame = SHARED[path.stem].split(","), pd.read_csv(path)
    fits = symfit.fit_many(problem["model"], path, by=by, shared=shared)
    frame = frame.assign(g=pd.factorize(frame[by])[0], y=frame[response])
    with np.errstate(all="ignore"):
        peer, _ = one_large_problem(formula, frame, shared, problem["params"], method="lm")
    assert fits.total_sse <= 2 * peer.cost * (1 + 1e-9) and set(fits.status) == {"converged"}


@each_of(problems("counts"))
def test_counts(problem):
    options = {"noise": problem["noise"], "trials": problem.get("trials")}
    fit = symfit.fit(problem["model"], problem["path"], **options)
    assert_allclose(fit.deviance, problem["deviance"], rtol=1e-8)
    for key in ("params", "stderr"):  # like terms may swap
        assert_allclose(sorted(getattr(fit, key).values()), sorted(problem[key].values()), 1e-6)


@each_of(problems("complex"))
def test_complex_responses(problem):
    fit = symfit.fit(problem["model"], problem["path"])
    assert (fit.status, fit.sse) == ("converged", pytest.approx(problem["sse"], rel=1e-6))


@each_of(problems("xy"))
def test_errors_in_x(problem):
    errors = {name: problem.get(name) for name in ("sigma", "sigma_x")}
    fit = symfit.fit(problem["model"], problem["path"], **errors)
    assert (fit.status, fit.warnings) == ("converged", [])
    assert fit.params == pytest.approx(problem["params"], rel=1e-7)
    assert fit.stderr == pytest.approx(problem["stderr"], rel=1e-5)
    assert fit.sse == pytest.approx(problem["sse"], rel=1e-8)


@each_of(problems("ode"))
def test_differential_equations(problem):
    fit = symfit.fit(problem["model"], problem["path"], bounds=problem.get("bounds"), pooled=True)
    assert fit.status == "converged"
    assert fit.sse == pytest.approx(problem["sse"], rel=1e-7)
    errors = {name: fit.stderr[name] for name in problem["stderr"]}
    assert errors == pytest.approx(problem["stderr"], rel=5e-4)


@each_of(problems("peaks"))
def test_spectra(problem):
    model = f"peaks({problem['shape']}, x, {problem['n_peaks']}) + poly(x, 1)"
    result = symfit.fit(model, problem["data"])
    assert result.status == "converged"
    assert is_solved(result.sse, problem["sse"], problem["data"]["y"])
    assert min(peak.area.value for peak in result.peaks) > 0


EXPORTS = FOLDER.parent / "faults/exports"


@pytest.mark.parametrize(
    "case", json.loads((EXPORTS / "cases.json").read_bytes()), ids=lambda case: case["file"]
)
def test_exports_of_instruments(case, command):
    ran = command(case["model"], EXPORTS / case["file"], *case["options"], "--json")
    if "refusal" in case or (ran.status and "or_refusal" in case):
        assert ran.status == 2 and case.get("refusal", case.get("or_refusal")) in ran.err
    else:
        assert ran.record["params"] == pytest.approx(case["params"], rel=1e-6)
