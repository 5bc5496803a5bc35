import math
import os
import shlex

import pytest

import symfit
from symfit import FitWarning, SymfitError
from symfit.files import output_path

LINE = "m*x+b examples/houses.csv"
TABLE = "x,y\n1,3\n2,5\n4,9.5\n"


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("2x examples/houses.csv", "Did you mean 2*x?"),
        ("mx+b examples/houses.csv", "Did you mean m*x?"),
        ("'' examples/houses.csv", "The formula is empty"),
        ("2*x examples/houses.csv", "no parameter"),
        ("\"__import__('os')\" examples/houses.csv", "Unknown function"),
        ("a*x+9**9**9 examples/houses.csv", "not a finite number"),
        ("a*x/(x-x) examples/houses.csv", "always zero"),
        ("examples/houses.csv m*x+b", "formula comes before"),
        ("m*x+b", "There is no data"),
        ("m*x+b --emit - --predict 1", "no data"),
        ("m*t+b --explain", "--variables"),
        ("m*x+b --explain --variables t", "'t' is not in the formula"),
        ("m*x+b absent.csv", "No such file: 'absent.csv'"),
        (f"{LINE} --y cost", "no column 'cost'"),
        (f"{LINE} --x area --col x=price", "x is given twice"),
        (f"{LINE} --col x", "--col t=Time"),
        (f"{LINE} --jsn", "Unrecognized arguments: --jsn"),
        (f"{LINE} --steps", "--steps: expected one argument"),
        (f"{LINE} --steps 0", "whole number"),
        (f"{LINE} --method newton", "lm or gd"),
        (f"{LINE} --learning-rate 0.1", "--method gd"),
        (f"{LINE} --method gd --learning-rate -1", "--learning-rate must be positive"),
        (f"{LINE} --method gd --learning-rate nan", "--learning-rate must be a finite number"),
        (f"{LINE} --method gd --robust huber", "Leave out --robust or --method"),
        (f"{LINE} --start q=1", "the parameters are m, b"),
        (f"{LINE} --start m=one", "start of m must be a finite number, not 'one'"),
        (f"{LINE} --start m=1,m=2", "--start names 'm' twice"),
        (f"{LINE} --bounds m=0", "m=0:10"),
        (f"{LINE} --predict soon", "x must be a number, not 'soon'"),
        (f"{LINE} --predict inf", "--predict needs finite numbers"),
        (f"{LINE} --predict absent.csv", "no file absent.csv"),
        (f"{LINE} --json --emit -", "standard output"),
        (f"{LINE} --emit absent/line.py", "folder does not exist"),
        (f"{LINE} --emit examples", "not a regular file"),
        (f"{LINE} --emit {'n' * 300}.py", "Cannot write"),
    ],
    ids=lambda text: text.removeprefix(LINE)[:30],
)
def test_the_command_names_the_cause(command, words, message):
    ran = command(*shlex.split(words))
    assert (ran.status, ran.out) == (2, "")
    assert ran.err.startswith("error: ") and message in ran.err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"model": len}, "A formula is text"),
        ({"x": None, "y": None}, "no data"),
        ({"x": [1, 2]}, "same length, but 'x' has 2"),
        ({"x": [1], "y": [1]}, r"fewer usable rows \(1\) than parameters \(2\)"),
        ({"data": {"x": [1, 2]}}, "a table or arrays, not both"),
        ({"columns": "x"}, "columns maps"),
        ({"columns": {"x": [1, 2, 3]}}, "columns maps"),
        ({"start": [1, 2]}, "by name"),
        ({"sigma": [1, 1, 1], "weights": [1, 1, 1]}, "sigma= or weights=, not both"),
        ({"p0": [1, 2]}, "no option 'p0'"),
        ({"model": "a*x1+b*x2"}, "each variable"),
    ],
)
def test_python_names_the_cause(arguments, message):
    with pytest.raises(SymfitError, match=message):
        symfit.fit(**{"model": "m*x+b", "x": [1, 2, 4], "y": [3, 5, 9]} | arguments)


@pytest.mark.parametrize("variables", [5, [1], [None]])
def test_variables_must_be_names(variables):
    with pytest.raises(SymfitError, match="list of names"):
        symfit.Model("m*t+b", variables)


def test_a_formula_is_never_run(command, tmp_path):
    for text in ("open('@','w')", "__import__('os').mkdir('@')", "a*x\nopen('@','w')"):
        ran = command(text.replace("@", str(tmp_path / "made")), "--explain")
        assert ran.status == 2 and ran.err.endswith("^\n")  # the parser's mark
    assert not os.listdir(tmp_path)


def test_control_characters_do_not_reach_the_terminal(command, tmp_path):
    (tmp_path / "odd.csv").write_text("a\x1b[2J,y\n1,3\n2,5\n4,9.5\n")
    for words in (["m*x+b"], ["m*x+b", "--x", "\x1b[2J"], ["m*x\x1b[2J"]):
        ran = command(*words, tmp_path / "odd.csv")
        assert "[2J" in ran.out + ran.err and "\x1b" not in ran.out + ran.err


@pytest.mark.parametrize(
    ("text", "x", "names"),
    [
        ("a*x+b*x", [1, 2, 4], "separate a and b"),
        ("m*x+b", [7, 7, 7], "separate m and b"),
        ("a*x/a", [1, 2, 4], "determine a"),
    ],
)
def test_parameters_that_cannot_be_separated_are_named(text, x, names):
    with pytest.warns(FitWarning, match=f"cannot {names}:"):
        assert symfit.fit(text, x=x, y=[3, 5, 9.5]).status == "undetermined"


def test_as_many_rows_as_parameters():
    with pytest.warns(FitWarning, match="undefined"):
        result = symfit.fit("m*x+b", x=[1, 2], y=[2, 5])
    assert (result.status, result.params) == ("converged", {"m": 3, "b": -1})
    assert all(map(math.isnan, result.stderr.values()))
    assert result.to_dict()["stderr"] == {"m": None, "b": None}


def test_emit_never_overwrites_the_data(command, tmp_path):
    data = tmp_path / "data.csv"
    data.write_text(TABLE)
    (tmp_path / "soft.py").symlink_to(data)
    (tmp_path / "hard.py").hardlink_to(data)
    for name in ("data.csv", "soft.py", "hard.py"):
        assert "overwrite" in command("m*x+b", data, "--emit", tmp_path / name).err
    assert "overwrite" in command("m*x+b", "--emit", data).err  # the module's name is forgotten
    with pytest.raises(SymfitError, match="overwrite"):
        symfit.fit("m*x+b", data).emit(data)
    assert data.read_text() == TABLE


def test_a_failed_run_leaves_the_old_module(command, tmp_path):
    path = tmp_path / "line.py"
    path.write_text("old")
    assert command(*LINE.split(), "--emit", path, "--predict", "soon").status == 2
    with pytest.raises(SymfitError, match="No space"), output_path(path, []) as draft:
        draft.write_text("half")
        raise OSError(28, "No space left on device")
    assert (os.listdir(tmp_path), path.read_text()) == (["line.py"], "old")
