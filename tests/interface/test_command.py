import json
import os
import subprocess
import sys

import pytest

import symfit

CUBIC = "m1*x**3+m2*x**2+m3*x+b"
HOUSES, TMALL = "examples/houses.csv", "examples/tmall.csv"
LINE = {"m": 1.0859355483387459, "b": 122.67599300524607}


def close(expected):
    return pytest.approx(expected, rel=1e-14)


def test_a_constant_is_the_mean(command):
    assert command("b", HOUSES, "--json").record["params"] == {"b": 240.5}


def test_the_record_of_a_line(command):
    ran = command("m*x+b", HOUSES, "--predict", 140, "--json")
    expected = {
        "format": 1,
        "model": "m*x+b",
        "variables": {"x": "area"},
        "response": "price",
        "status": "converged",
        "warnings": [],
        "params": close(LINE),
        "stderr": pytest.approx({"m": 0.179, "b": 19.7}, rel=3e-3),
        "sse": close(257.2190856857357),
        "r2": close(1 - 257.2190856857357 / 2617.5),
        "n": 6,
        "dropped": 0,
        "dof": 4,
    }
    assert (ran.status, ran.err) == (0, "")
    assert {key: ran.record[key] for key in expected} == expected
    (prediction,) = ran.record["predictions"]
    assert (prediction["at"], prediction["value"]) == ({"x": 140}, close(274.7069697726705))
    assert ran.record == symfit.fit("m*x+b", HOUSES).to_dict(predict=140)


def test_the_main_job(process):
    ran = process("-m", "symfit", CUBIC, TMALL, "--predict", 22, "--json")
    expected = [4.7251835664335664, -156.98007367632368, 1824.5089885114885, -7221.5097102897103]
    assert (ran.status, ran.err) == (0, "")
    assert list(ran.record["params"].values()) == close(expected)
    assert ran.record["sse"] == close(872795.90154128372)
    assert ran.record["predictions"][0]["value"] == close(7253.086993006993)


def test_the_report_shows_the_binding_and_the_fit(command):
    report = command(CUBIC, TMALL, "--predict", 22).out
    for part in ("x = year", "y = sales", "converged", "Std. error", "872795.9", "R²", "7253.08"):
        assert part in report


def test_options_may_come_first_and_values_may_start_with_a_minus(command):
    ran = command("--json", "--predict", "-5,-3", "-m*x+b", "--x", 1, HOUSES)
    assert ran.record["params"] == close({"m": -LINE["m"], "b": LINE["b"]})
    assert [each["at"]["x"] for each in ran.record["predictions"]] == [-5, -3]


def test_predict_takes_lists_names_headers_and_files(command, tmp_path):
    (tmp_path / "new.csv").write_text("rooms,area\n2,5\n3,6\n")
    places = ("1,2", "x=3", "area=4", tmp_path / "new.csv")
    ran = command("m*x+b", HOUSES, "--json", *(w for at in places for w in ("--predict", at)))
    values = [each["value"] for each in ran.record["predictions"]]
    assert values == close([LINE["m"] * x + LINE["b"] for x in range(1, 7)])


def test_predict_with_several_variables(command, tmp_path):
    (tmp_path / "gas.csv").write_text("x1,x2,y\n1,0,1\n1,1,3\n2,1,4\n3,5,13\n")
    words = ("m*x2+b*x1", tmp_path / "gas.csv", "--json", "--predict")
    assert command(*words, "x1=10,x2=1").record["predictions"][0]["value"] == close(12)
    assert "x2=1,x1=1" in command(*words, "10,1").err


def test_explain_needs_no_data(command):
    ran = command("v = a*t**2 + b", "--variables", "t", "--explain")
    assert ran.status == 0
    assert [line.strip() for line in ran.out.strip().split("\n")[1:]] == [
        "r = v - (a*t**2 + b)",
        "S = sum(r**2)",
        "dS/da = sum(-2*r*t**2)",
        "dS/db = sum(-2*r)",
    ]


def test_emit_writes_or_prints_the_module(command, tmp_path):
    path = tmp_path / "line.py"
    assert command("m*x+b", "--emit", path).status == 0
    assert path.read_text() == command("m*x+b", "--emit", "-").out == symfit.Model("m*x+b").source
    assert "converged" in command("m*x+b", HOUSES, "--emit", path).out
    assert path.read_text() == command("m*x+b", HOUSES, "--emit", "-").out
    assert "FITTED = np.array" in path.read_text()
    assert os.listdir(tmp_path) == ["line.py"]


def test_a_trace_goes_to_standard_error(command):
    ran = command("m*x+b", HOUSES, "--trace", "--json")
    assert ran.record["params"] == close(LINE)
    assert "loss 257.219" in ran.err and "m = 1.08593" in ran.err


def test_eulers_number_is_announced(command):
    assert "e is Euler's number" in command("a*e**(x/100)", HOUSES).out


def test_standard_input(process):
    ran = process("-m", "symfit", "m*x+b", "-", "--json", input="x,y\n0,1\n1,3\n2,5\n")
    assert json.loads(ran.out)["params"] == close({"m": 2, "b": 1})


@pytest.mark.parametrize(
    ("words", "start"),
    [
        ((), "usage: symfit MODEL"),
        (("-h",), "usage: symfit MODEL"),
        (("--version",), f"symfit {symfit.__version__}\n"),
    ],
)
def test_help_and_version(command, capsys, words, start):
    with pytest.raises(SystemExit, match="^0$"):
        command(*words)
    assert capsys.readouterr().out.startswith(start)


def test_a_closed_pipe_is_no_error_to_print(pytestconfig):
    reader, writer = os.pipe()
    os.close(reader)
    words = [sys.executable, "-m", "symfit", "m*x+b", "--explain"]
    done = subprocess.run(words, stdout=writer, stderr=subprocess.PIPE, cwd=pytestconfig.rootpath)
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, b"")


def test_the_first_screen_of_the_help_holds_what_most_fits_need(process):
    lines = process("-m", "symfit", "--help").out.splitlines()
    assert max(map(len, lines)) <= 80
    for name in ("x", "y", "by", "sigma", "start", "predict", "plot", "output", "json"):
        assert any(line.startswith(f"  --{name} ") for line in lines[:24])
