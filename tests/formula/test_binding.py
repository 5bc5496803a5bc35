import numpy as np
import pandas as pd
import pytest
from table_helpers import spellings

import symfit
from symfit import SymfitError
from symfit.data.selection.binder import bind
from symfit.data.selection.claims import Claims
from symfit.data.sources import open_table

X, Y = np.array([1.0, 2.0, 3.0, 5.0]), np.array([3.0, 5.0, 7.0, 11.0])


def bound(text, headers, **claims):
    """Each variable's header, the response's, and the parameters. `name` is a column of text."""
    headers = headers.split(",")
    table = open_table({h: list("abcd") if h == "name" else X for h in headers})
    claims["columns"] = tuple(claims.get("columns", {}).items())
    binding = bind(text, table.columns, Claims(**claims))
    variables = {v: headers[c] for v, c in zip(binding.equation.variables, binding.variables)}
    return variables, headers[binding.response], " ".join(binding.equation.parameters)


@pytest.mark.parametrize(
    ("text", "headers", "claims", "expected"),
    [
        ("m*x+b", "area,price", {}, ({"x": "area"}, "price", "m b")),
        ("b+m*X", "name,area,price", {}, ({"X": "area"}, "price", "b m")),
        ("m*x+b", "y,area", {}, ({"x": "area"}, "y", "m b")),
        ("m*x+b", "price,X", {}, ({"x": "X"}, "price", "m b")),
        ("m*x+b", "m,b", {}, ({"x": "m"}, "b", "m b")),
        ("price=m*x+b", "price,area", {}, ({"x": "area"}, "price", "m b")),
        ("m*x+b", "c,y,x", {}, ({"x": "x"}, "y", "m b")),
        ("m*time+b", " Time (s) ,v", {}, ({"time": " Time (s) "}, "v", "m b")),
        ("m*time+b", "Time,time,y", {}, ({"time": "time"}, "y", "m b")),
        ("v=T*t+b", "t,v", {}, ({"t": "t"}, "v", "T b")),
        ("v=m*t+b", "T,v", {}, ({"t": "T"}, "v", "m b")),
        ("y=a*x+b", "A,x,y", {}, ({"x": "x"}, "y", "a b")),
        ("a*x*pi", "pi,x,y", {}, ({"x": "x"}, "y", "a")),
        ("价格=m*面积+b", "价格,面积", {}, ({"面积": "面积"}, "价格", "m b")),
        ("m*\u03bc", "\u00b5,v", {}, ({"\u03bc": "\u00b5"}, "v", "m")),
        ("z=a*x+b*y", "y,z,x", {}, ({"x": "x", "y": "y"}, "z", "a b")),
        ("a*e**(k*x)", "e,x,y", {}, ({"x": "x"}, "y", "a k")),
        ("b", "area,price", {}, ({}, "price", "b")),
        ("m*x+c", "x,y,c", {"parameters": ("c",)}, ({"x": "x"}, "y", "m c")),
        ("m*x+c", "x,y,c", {"columns": {"c": "c"}}, ({"x": "x", "c": "c"}, "y", "m")),
        ("m*x+b", "p,q,r", {"columns": {"x": 3, "y": "1"}}, ({"x": "r"}, "p", "m b")),
        ("m*x+b", "2,1,r", {"columns": {"x": "1", "y": "r"}}, ({"x": "1"}, "r", "m b")),
        ("m*x+b", "p,q", {"columns": {"y": "p"}}, ({"x": "q"}, "p", "m b")),
        ("m*x+sigma", "p,sigma,q", {"weights": "sigma"}, ({"x": "p"}, "q", "m sigma")),
        ("a*x+b*t", "p,q,r", {"columns": {"t": "q"}}, ({"x": "p", "t": "q"}, "r", "a b")),
    ],
)
def test_names_find_their_columns(text, headers, claims, expected):
    assert bound(text, headers, **claims) == expected


@pytest.mark.parametrize(
    ("text", "headers", "claims", "message"),
    [
        ("m*x+b", "p,q,r", {}, "not clear which column"),
        ("m*x+b", "p,q,y", {}, "No column matches x"),
        ("cost=m*p+b", "p,q", {}, "No column matches cost"),
        ("m*p+b", "p,q,r", {}, "not clear which column"),
        ("mx+b", "area,price", {}, r"Did you mean m\*x"),
        ("mx+b", "x,y", {}, r"Did you mean m\*x"),
        ("a*t+b", "T,y", {}, "no variable"),
        ("y=m*time+b", "Time (s),TIME,y", {}, "More than one column matches 'time'"),
        ("m*x+c", "x,y,c", {}, "c reads as a parameter"),
        ("a*exp(-(x-m)**2/sigma**2)", "x,y,sigma", {}, "if it holds the errors"),
        ("m*x+b", "p,q", {"columns": {"x": "nope"}}, "no column 'nope'"),
        ("m*x+b", "p,q", {"columns": {"x": 0}}, "no column '0'"),
        ("m*x+b", "p,q", {"columns": {"x": "p", "y": 1}}, "two jobs"),
        ("m*x+b", "p,q", {"columns": {"t": "p"}}, "no variable 't'"),
    ],
)
def test_what_stays_open_is_an_error_that_lists_the_columns(text, headers, claims, message):
    with pytest.raises(SymfitError, match=message) as error:
        bound(text, headers, **claims)
    assert all(repr(header) in str(error.value) for header in headers.split(","))


@pytest.mark.parametrize(
    ("text", "headers", "python", "command"),
    [
        ("m*x+b", "p,q,r", 'x="COLUMN" and y="COLUMN"', "--x COLUMN and --y COLUMN"),
        ("m*x+b", "p,q,y", 'with x="COLUMN".', "with --x COLUMN."),
        ("z=m*x+b*y", "x,q,z", 'with columns={"y": "COLUMN"}.', "with --col y=COLUMN."),
        ("a*t+b", "T,y", 'columns={"NAME": "COLUMN"}', "--col NAME=COLUMN"),
        ("y=m*time+b", "Time (s),TIME,y", 'columns={"time": 1}', "--col time=1"),
        (
            "m*x+c",
            "x,y,c",
            'start={"c": 1} to fit it, or columns={"c": "c"}',
            "--start c=1 to fit it, or --col c=c",
        ),
        ("a*exp(-x**2/sd**2)", "x,y,sd", "sigma='sd' if", "--sigma sd if"),
    ],
)
def test_each_interface_names_its_own_option(text, headers, python, command):
    with pytest.raises(SymfitError) as error:
        bound(text, headers)
    for_python, for_command = spellings(error.value)
    assert python in for_python and "--" not in for_python
    assert command in for_command


def test_the_command_leaves_pythons_spelling_as_it_was(command):
    ran = command("m*x+b", "examples/houses.csv", "--sigma", "1", "--weights", "2", "--sep", "ab")
    assert "--sep must be" in ran.err
    assert "--variables t, or Model(" in command("m*t+b", "--explain").err
    with pytest.raises(SymfitError, match="Give sigma= or weights=, not both"):
        symfit.fit("m*x+b", x=X, y=Y, sigma=X, weights=X)
    with pytest.raises(SymfitError, match="name the variables: Model"):
        symfit.Model("m*t+b")


def test_x_is_never_a_parameter():
    with pytest.raises(SymfitError, match="x is not a parameter"):
        bound("m*x+b", "p,q", parameters=("x",))


def test_an_unnamed_index_column_is_left_out(tmp_path):
    path = tmp_path / "frame.csv"
    path.write_text(",area,price\n0,1,3\n1,2,5\n2,4,9\n")
    result = symfit.fit("m*x+b", path)
    assert (result.variables, result.response) == ({"x": "area"}, "price")


@pytest.mark.parametrize(
    ("model", "arguments"),
    [
        ("m*x+b", {"x": X.tolist(), "y": tuple(Y)}),
        ("rate = m*x+b", {"x": X, "y": Y}),
        ("m*x+b", {"data": {"u": Y, "v": X}, "x": "v", "y": "u"}),
        ("m*x+b", {"data": {"u": Y, "v": X}, "columns": {"x": np.int64(2)}}),
        (symfit.Model("m*x+b"), {"data": {"u": X, "v": Y}}),
        (symfit.Model("m*t+b", ["t"]), {"x": X, "y": Y}),
        (symfit.Model("m*t+b", ["t"]), {"data": {"t": X, "m": X**2, "y": Y}}),
        ("m*t+b", {"x": {"t": X}, "y": Y}),
        ("m*x2+b*x1", {"x": [X * 0 + 1, X], "y": Y}),
        ("m*x2+b*x1", {"x": np.column_stack([X * 0 + 1, X]), "y": Y}),
    ],
)
def test_each_way_to_pass_data(model, arguments):
    assert symfit.fit(model, **arguments).params == pytest.approx({"m": 2, "b": 1}, rel=1e-14)


def test_x0_and_numbered_centres_beside_one_array_are_parameters():
    assert symfit.Model("a*(x-x0)**2").parameters == ("a", "x0")
    x = np.linspace(0, 10, 20)
    result = symfit.fit("(x-x1)*(x-x2)", x=x, y=(x - 3) * (x - 7))
    assert sorted(result.params.values()) == pytest.approx([3, 7])


@pytest.mark.parametrize("header", ["[S] (uM)", "[S]", "[S]/mM", "[S], mM", "[S] [µM]", "[s] uM"])
def test_a_concentration_in_brackets_is_its_substance(header):
    result = symfit.fit("v = m*S+b", {header: X, "[S]max": X * X, "v": Y})
    assert result.variables == {"S": header}


@pytest.mark.parametrize("kind", ["csv", "parquet", "frame"])
@pytest.mark.parametrize(
    ("model", "order"),
    [("m*x+b", "tsu"), ("m*x+b", "stu"), ("m*x+b", "tus"), ("m*t+b", "tsu"), ("y=m*t+b", "ust")],
)
@pytest.mark.parametrize(
    "cells", [["ND", "ND", "ND", "9"], ["<0.5", "<0.5", "<1", "<1"], ["#DIV/0!"] * 4], ids=str
)
def test_no_column_stands_in_for_a_spoilt_one(tmp_path, kind, model, order, cells):
    data = pd.DataFrame({"t": X, "s": cells, "u": Y})[list(order)]
    if kind != "frame":
        getattr(data, f"to_{kind}")(data := tmp_path / f"t.{kind}", index=False)
    with pytest.raises(SymfitError, match="'s' looks like measurements"):
        symfit.fit(model, data)
    assert symfit.fit("u = m*t+b", data).params == pytest.approx({"m": 2, "b": 1})


def test_mixed_units_are_not_passed_over_but_labels_are():
    with pytest.raises(SymfitError, match="'mass' looks like"):
        symfit.fit("m*x+b", {"t": X, "mass": ["900 g", "2 kg", "3 kg", "5 kg"], "temp": Y})
    for labels in (["1A", "1B", "2A", "2B"], ["10 mM", "20 mM", "1 M", "none"], ["ND", "SD"] * 2):
        assert symfit.fit("m*x+b", {"sample": labels, "t": X, "v": Y}).response == "v"
