"""The generated module, as a user would import it."""

import ast
import importlib.util

import numpy as np
import pytest
from module_helpers import emitted

import symfit

CUBIC = "m1*x**3+m2*x**2+m3*x+b"
NOISE = np.random.default_rng(3).normal(size=600)
X = np.linspace(-4, 6, 600)  # more rows than one block
PEAK = 3 * np.exp(-((X - 1) ** 2) / 2) + 0.5 + 0.05 * NOISE
WEIGHTS = 1.5 + np.sin(X)


def imported(result, path):
    result.emit(path)
    specification = importlib.util.spec_from_file_location(path.stem, path)
    module = importlib.util.module_from_spec(specification)
    specification.loader.exec_module(module)
    return module


@pytest.fixture(scope="module")
def cubic(tmp_path_factory):
    result = symfit.fit(CUBIC, x=X, y=PEAK)
    return result, imported(result, tmp_path_factory.mktemp("modules") / "cubic.py")


def test_it_holds_the_names_and_the_fitted_values(cubic):
    result, module = cubic
    assert (module.PARAMETERS, module.VARIABLES) == (("m1", "m2", "m3", "b"), ("x",))
    assert module.FITTED.tolist() == list(result.params.values())


def test_predict_takes_scalars_arrays_and_other_parameters(cubic):
    module, grid = cubic[1], np.arange(6).reshape(2, 3).T
    assert isinstance(module.predict(2), float)
    assert module.predict(grid) == pytest.approx(np.polyval(module.FITTED, grid), rel=1e-13)
    assert module.predict([1, 2], params=[1, 0, 0, 5]).tolist() == [6, 13]
    assert module.predict([]).shape == (0,)


def test_wrong_shapes_are_refused(cubic):
    module = cubic[1]
    with pytest.raises(ValueError, match="one length"):
        module.loss(np.ones(4), X[:5], PEAK)
    with pytest.raises(ValueError, match="each of PARAMETERS"):
        module.gradient(np.ones(3), X, PEAK)
    with pytest.raises(ValueError, match="without data"):
        symfit.Model(CUBIC).module.predict(1)


def test_y_is_the_raw_response_under_a_logarithm(tmp_path):
    result = symfit.fit("log(y) = a - b*x", x=X, y=PEAK)
    module = imported(result, tmp_path / "logged.py")
    residuals = np.log(PEAK) - module.predict(X)
    assert module.loss(module.FITTED, X, PEAK) == pytest.approx(residuals @ residuals, rel=1e-13)
    assert residuals @ residuals == pytest.approx(result.sse, rel=1e-13)


def test_a_constant_has_no_data_argument(tmp_path):
    module = imported(symfit.fit("b", y=[1.0, 2.0, 6.0]), tmp_path / "constant.py")
    assert (module.VARIABLES, module.predict()) == ((), 3)
    with pytest.raises(TypeError, match="positional argument"):
        module.predict([140])  # which must not pass for the parameters


def test_it_runs_without_symfit_and_under_a_second_name(cubic, process, tmp_path):
    cubic[0].emit(tmp_path / "cubic.py")
    script = """
import os, sys
sys.modules.update(dict.fromkeys(["symfit", "sympy", "jinja2", "scipy"]))
import cubic
print(cubic.predict(2))
os.rename("cubic.py", "other.py")
import other
print(other.predict(2))
"""
    ran = process("-c", script, cwd=tmp_path)
    assert list(map(float, ran.out.split())) == pytest.approx([cubic[0].predict(2)] * 2), ran.err


AWKWARD = [
    "lambda",
    "np",
    "p",
    "r",
    "exp",
    "m",
    "d_m",
    "t1",
    "u",
    "one",
    "面积",
    "_",
    "None",
    "_fma",
]


@pytest.mark.parametrize("is_linear", [True, False])
def test_awkward_names(tmp_path, is_linear):
    terms = [f"{name}*cos({k}*i)" for k, name in enumerate(AWKWARD[1:], 1)]
    text = f"value = {' + '.join(terms)} + exp({'' if is_linear else 'lambda*'}model/6)"
    truth = dict.fromkeys(AWKWARD[1:], 0.5) | ({} if is_linear else {"lambda": 1.0})
    y = sum(0.5 * np.cos(k * X) for k in range(1, len(AWKWARD))) + np.exp(WEIGHTS / 6)
    result = symfit.fit(text, {"i": X, "model": WEIGHTS, "value": y})
    assert result.params == pytest.approx(truth, rel=1e-10)
    module = imported(result, tmp_path / "awkward.py")
    assert (tuple(truth), ("i", "model")) == (module.PARAMETERS, module.VARIABLES)
    assert module.predict(X, WEIGHTS) == pytest.approx(y, abs=1e-10)
    assert module.predict(X[:1], WEIGHTS[0]) == pytest.approx(y[:1], abs=1e-10)
    assert module.loss(module.FITTED, X, WEIGHTS, y) < 1e-20


@pytest.mark.parametrize("model", ["a*X**2 + b*X*log(X)", "a*exp(b*X)*sin(b*X)"])
def test_no_name_of_the_module_can_be_shadowed(model):
    """Name variables like all that the module uses. A collision would leave fewer names."""

    def names_by_function(variables):
        source = symfit.Model(f"log(Y) = {model} + {'+'.join(variables)}", ["X", *variables]).source
        return [
            {n.id for line in node.body for n in ast.walk(line) if isinstance(n, ast.Name)}
            for node in ast.parse(source).body
            if isinstance(node, ast.FunctionDef)
        ]

    used = set().union(*(names for names in names_by_function(["Z"]) if names & {"X", "Y"}))
    awkward = sorted(used - {"X", "Y", "a", "b"})
    plain = [f"X{k}" for k in range(len(awkward))]
    assert len(awkward) > 40
    assert [*map(len, names_by_function(awkward))] == [*map(len, names_by_function(plain))]


def test_more_than_a_hundred_parameters(tmp_path):
    x, centres = np.linspace(0, 102, 600), range(1, 102, 3)
    text = "+".join(f"a{c}/(1 + (x - m{c})**2*k{c})" for c in centres)
    truth = {f"{name}{c}": value for c in centres for name, value in zip("amk", (2, c, 3))}
    y = sum(2 / (1 + 3 * (x - c) ** 2) for c in centres)
    result = symfit.fit(text, x=x, y=y, start={name: v + 0.1 for name, v in truth.items()})
    assert result.params == pytest.approx(truth, rel=1e-10)
    module = imported(result, tmp_path / "wide.py")
    assert module.damped_step(module.FITTED + 1e-6, x, y, 0.0) == pytest.approx(
        module.FITTED, abs=1e-9
    )


@pytest.mark.parametrize(
    "options", [{"fix": {"m1": 1e-9}}, {"bounds": {"m1": (1e-9, 1)}}, {"robust": "huber"}]
)
def test_the_centred_form_follows_the_options(options):
    x = 1.7e9 + 100 * X
    result = symfit.fit(CUBIC, x=x, y=PEAK, **options)
    pasted = eval(result.formula.removeprefix("y = "), {"x": x})
    assert np.sum((PEAK - pasted) ** 2) == pytest.approx(result.sse, rel=1e-10)
    assert emitted(result).predict(x) == pytest.approx(pasted, abs=1e-10)


def test_dates_are_counted_as_in_the_fit(tmp_path):
    days = np.datetime64("2024-03-01") + np.arange(5)
    module = imported(symfit.fit("m*x+b", x=days, y=1 + 2.0 * np.arange(5)), tmp_path / "dated.py")
    assert module.predict("2024-03-11") == module.predict(10) == pytest.approx(21)


def test_a_header_with_quotes_and_line_breaks_stays_text(command, tmp_path):
    header = "a \"\"\" '''\nraise SystemExit # \\"
    data, path = tmp_path / "odd.csv", tmp_path / "odd.py"
    data.write_text('"{}",[red]y\n1,3\n2,5\n4,9\n'.format(header.replace('"', '""')))
    ran = command("m*x+b", data, "--emit", path, "--json")
    assert ran.record["response"] == "[red]y"
    assert ran.record["variables"]["x"].split() == header.split()
    assert "SystemExit" not in path.read_text()
