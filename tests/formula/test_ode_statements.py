"""How rates and initial values are read, bound to a table, shown, and refused."""

import ast
import re
from collections import Counter

import numpy as np
import pytest
from ode_helpers import KINETICS, ORAL, kinetics, subjects

import symfit
from symfit import Model, SymfitError
from symfit.formula.language.functions import FUNCTIONS
from symfit.formula.language.system import MAX_STATES

DECAY = "dA/dt = -k*A; A(0) = a"


@pytest.mark.parametrize(
    ("text", "remedy"),
    [
        ("dA/dt = -k*A", "Add A(0) = 0, or A(0) = A0 to fit it"),
        (f"{DECAY}; A(0) = 2", "A has two initial values"),
        (f"{DECAY}; dA/dt = b", "A has two rates"),
        (f"{DECAY}; B(0) = 0", "Add dB/dt = …"),
        (f"{DECAY}; dB/dx = A; B(0) = 0", "two variables, t and x"),
        (f"{DECAY}; dB/dt = A; B(1) = 0", "at one time"),
        (f"{DECAY}; dB/dt = A; B(0) = A", "cannot use A"),
        (f"{DECAY}; dB/dt = -dA/dt; B(0) = 0", "cannot stand on a right side"),
        (f"{DECAY}; A = 3*t", "defined twice"),
        ("dA/dt = -k*A; A(t0) = 1", "is a number"),
        ("dA/dt = 1j*k*A; A(0) = 1", "A state is real"),
        ("dA/dt = where(t == 2, d, 0); A(0) = 0", "Give it a length"),
        ("A' = -k*A; A(0) = 1", "dA/dt = …"),
        *(
            (f"{left} = -k*x; x(0) = 1", "dx/dt = v; dv/dt = …")
            for left in ("d2x/dt2", "d^2x/dt^2", "d²x/dt²", "d(dx/dt)/dt", "dx/dt/dt", "x''")
        ),
        ("; ".join(f"dA{i}/dt=k; A{i}(0)=0" for i in range(MAX_STATES + 1)), "100 states at most"),
        ("; ".join(f"dA{i}/dt=k{i}; A{i}(0)=0" for i in range(71)), "5,000 at most"),
    ],
    ids=lambda text: text[:40],
)
def test_a_slip_gets_its_remedy(text, remedy):
    with pytest.raises(SymfitError, match=re.escape(remedy)):
        Model(text)


def test_statements_come_in_any_order_and_on_lines():
    model = Model(
        "B(0) = 0\nflow = k1*A  # per hour\ndB/dt = flow - k2*B\ndA/dt = -flow\nA(0) = A0"
    )
    assert (model.variables, model.parameters) == (("t",), ("k1", "k2", "A0"))
    fit, expected = (symfit.fit(each, kinetics()) for each in (model, KINETICS))
    assert fit.params == pytest.approx(expected.params, rel=1e-7)
    assert fit.formula.startswith("B(0) = 0; flow = 0.3")


def test_names_that_begin_with_d_are_still_formulas():
    assert Model("y = dA/dt*x").parameters == ("dA", "dt")


def test_the_time_is_found_under_other_headers():
    data = kinetics()
    expected = symfit.fit(KINETICS, data).params
    renamed = {"minutes": data["t"], "A": data["A"], "B": data["B"]}
    assert symfit.fit(KINETICS, renamed).params == expected
    with_more = renamed | {"batch": 0 * data["t"]}
    assert symfit.fit(KINETICS, with_more, x="minutes").params == expected
    with pytest.raises(SymfitError, match="No column matches t"):
        symfit.fit(KINETICS, with_more)
    with pytest.raises(SymfitError, match="No column matches t"):
        symfit.fit(KINETICS, {"A": data["A"], "B": data["B"]})


def test_states_may_be_called_x_and_y():
    data, text = kinetics(), KINETICS.replace("A0", "a").replace("A", "x").replace("B", "y")
    expected = pytest.approx(list(symfit.fit(KINETICS, data).params.values()), rel=1e-7)
    named = {"x": data["A"], "y": data["B"]}
    assert list(symfit.fit(text, named | {"t": data["t"]}).params.values()) == expected
    assert list(symfit.fit(text, x=data["t"], y=named).params.values()) == expected
    assert list(symfit.fit(text, data, columns={"x": "A", "y": "B"}).params.values()) == expected


def test_rows_before_the_initial_time():
    table = subjects(3)
    table["t"] = np.where(np.arange(30) == 20, -0.5, table["t"])
    for fit, options in ((symfit.fit, {}), (symfit.fit_many, {"by": "id"})):
        with pytest.raises(SymfitError, match=r"t = -0.5, before the initial time 0.*G\(-0.5\)"):
            fit(ORAL, table, **options)


def test_an_input_that_changes_along_a_curve():
    table = subjects(3)
    table["dose"] = np.where(table["t"] < 0.3, 4.0, 0.0)
    for fit, options in ((symfit.fit, {}), (symfit.fit_many, {"by": "id"})):
        with pytest.raises(SymfitError, match="dose changes with t"):
            fit(ORAL, table, **options)


def test_a_system_that_cannot_be_integrated():
    with pytest.raises(SymfitError, match="cannot be followed as far as row 1"):
        symfit.fit("dA/dt = k/A; A(0) = 0", kinetics())


def test_the_explanation_and_the_source_show_the_sensitivity_equations():
    model = Model(KINETICS)
    assert "d(dB/dk2)/dt = -B - k2*(dB/dk2); (dB/dk2)(0) = 0" in model.explanation
    assert "d(dA/dA0)/dt = -k1*(dA/dA0); (dA/dA0)(0) = 1" in model.explanation
    assert "jacobian[2] = -k2  #   for B" in model.source
    assert r"\frac{dA}{dt} &= -k_{1}\,A" in model.latex()


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--method", "gd", "--pooled"], "--method gd does not take differential equations"),
        (["--excel"], "cell cannot integrate"),
        (["--emit", "never.c"], "cannot be written as C"),
        (["--states"], "Add --plot"),
        (["--sigma-x", "0.1", "--sigma", "1.0"], "take their times as exact"),
    ],
)
def test_what_does_not_suit_states_is_refused(command, words, cause):
    ran = command(KINETICS, "examples/kinetics.csv", *words)
    assert ran.status == 2 and cause in ran.err


def test_the_command_draws_hidden_states_in_the_terminal(command):
    text = "dG/dt = -k1*G; dB/dt = k1*G - k2*B; G(0) = 100; B(0) = 0"
    ran = command(text, "examples/kinetics.csv", "--plot", "-", "--states")
    assert ran.status == 0 and "G (state) against t" in ran.out


def test_no_name_of_a_module_stands_for_two_things():
    """Not even beside the arithmetic of every function."""
    calls = (
        f"{name}({', '.join('A' * len(each.derivatives))})" for name, each in FUNCTIONS.items()
    )
    rate = " + ".join(call for call in calls if not call.startswith("where"))
    body = ast.parse(
        Model(f"dA/dt = where(t < 1, k, 0) + {rate}; A(0) = 1; dB/dt = A; B(0) = 0").source
    ).body
    names = [each.name for each in body if isinstance(each, ast.FunctionDef | ast.ClassDef)]
    targets = (target for each in body if isinstance(each, ast.Assign) for target in each.targets)
    names += [node.id for target in targets for node in ast.walk(target) if hasattr(node, "id")]
    assert [name for name, count in Counter(names).items() if count > 1] == []
