"""The cache and Ctrl-C, each through processes of its own."""

import json
import os
import pty
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from scipy import special

import symfit
from symfit.codegen.cache import directory
from symfit.formula.functions import FUNCTIONS

ROOT = Path(__file__).parent.parent
LINE = ("m*x+b", "examples/houses.csv", "--json")
ANSWER = pytest.approx({"m": 1.0859355483387459, "b": 122.67599300524607}, rel=1e-14)
WITHOUT_COMPILERS = """
import sys
sys.modules.update(dict.fromkeys(["sympy", "jinja2", "numba"]))
from symfit.__main__ import main
main()
"""


def start(cache, *words, program=("-m", "symfit"), stderr=subprocess.PIPE):
    return subprocess.Popen(
        [sys.executable, *program, *map(str, words)],
        env=os.environ | {"SYMFIT_CACHE_DIR": str(cache), "TERM": "xterm"},
        cwd=ROOT,
        stdout=subprocess.PIPE,
        stderr=stderr,
        text=True,
        # A shell that runs the tests in the background has told them to ignore Ctrl-C.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )


def params(child):
    out, err = child.communicate(timeout=600)
    assert (child.returncode, err or "") == (0, "")
    return json.loads(out)["params"]


def cached_params(cache, *words):
    return params(start(cache, *words, program=("-c", WITHOUT_COMPILERS)))


def wait_for(child, cache, pattern):
    while not any(cache.glob(pattern)):
        assert child.poll() is None
        time.sleep(0.005)


@pytest.fixture
def cache(tmp_path):
    """A cache that holds only the engine, which is slow to compile and the same for any formula."""
    symfit.fit("m*x+b", x=[0, 1, 2], y=[0, 1, 2.1])
    symfit.fit("a*x**b", x=[1, 2, 3], y=[1, 4, 9.1])
    (tmp_path / "cache").mkdir()
    for path in directory().glob("engine_*.o"):
        shutil.copy(path, tmp_path / "cache")
    return tmp_path / "cache"


def test_eight_at_once_and_then_one_that_compiles_nothing(cache):
    children = [start(cache, *LINE) for _ in range(8)]
    assert [params(child) for child in children] == [ANSWER] * 8
    files = {path: path.stat().st_mtime_ns for path in cache.iterdir()}
    assert len(list(cache.glob("model_*.py"))) == 1
    assert not list(cache.glob("*.part"))
    assert cached_params(cache, *LINE, "--explain", "--predict", 1) == ANSWER
    assert files == {path: path.stat().st_mtime_ns for path in cache.iterdir()}


def test_two_bindings_of_one_formula_get_two_modules(cache, tmp_path):
    (tmp_path / "p.csv").write_text("p,y\n1,2\n2,4\n3,6\n")
    (tmp_path / "q.csv").write_text("q,y\n1,3\n2,12\n3,27\n")
    children = [start(cache, "p*q**2", tmp_path / "q.csv", "--json")]
    children.append(start(cache, "p*q**2", tmp_path / "p.csv", "--json"))
    assert list(map(params, children)) == [{"p": 3}, {"q": pytest.approx(2**0.5)}]
    assert len(list(cache.glob("model_*.py"))) == 2


def test_a_kill_while_compiling_and_then_damaged_files(cache):
    with start(cache, *LINE) as child:
        wait_for(child, cache, "fill_*.lock")
        child.kill()
    assert params(start(cache, *LINE)) == ANSWER
    damaged = [*cache.glob("model_*"), *cache.glob("fill_*.o")]
    assert len(damaged) == 3
    for path in damaged:
        path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    assert params(start(cache, *LINE)) == ANSWER
    assert cached_params(cache, *LINE) == ANSWER


def test_an_unwritable_cache_only_costs_time(tmp_path):
    (tmp_path / "file").touch()  # not even root can make a folder inside a file
    assert params(start(tmp_path / "file" / "cache", *LINE)) == ANSWER


def test_every_function_runs_from_the_cache_without_numba(tmp_path):
    x = np.linspace(0.1, 0.9, 40)
    u = 0.8 * x
    known = {"abs": np.abs, "erf": special.erf, "erfc": special.erfc}
    terms = {
        f"{name}(k*x)": (known.get(name) or getattr(np, name))(u)
        for name, function in FUNCTIONS.items()
        if len(function.derivatives) == 1
    }
    terms |= {
        "atan2(k*x, 2)": np.arctan2(u, 2),
        "x**k + (k*x)**7": x**0.8 + u**7,
        "min(k*x, 0.4) + 2*max(k*x, 0.3)": np.minimum(u, 0.4) + 2 * np.maximum(u, 0.3),
        "where(x < 0.5, k, 0)": np.where(x < 0.5, 0.8, 0),
    }
    np.savetxt(tmp_path / "all.csv", np.column_stack([x, sum(terms.values())]), delimiter=",")
    words = (" + ".join(terms), tmp_path / "all.csv", "--start", "k=0.7", "--json")
    assert all(f"{name}(" in words[0] for name in FUNCTIONS.keys() - {"power"})
    for method in ("lm", "gd"):
        fitted = symfit.fit(*words[:2], start={"k": 0.7}, method=method).params
        assert fitted == {"k": pytest.approx(0.8, rel=1e-13)}
        assert cached_params(directory(), *words, "--method", method) == fitted


def test_compiling_shows_a_status_line_on_a_terminal(cache):
    screen, terminal = pty.openpty()
    child, shown = start(cache, *LINE, stderr=terminal), b""
    os.close(terminal)
    with suppress(OSError):  # which is how a terminal ends
        while more := os.read(screen, 4096):
            shown += more
    os.close(screen)
    assert params(child) == ANSWER
    assert b"Compiling" in shown


def interrupt(child):
    child.send_signal(signal.SIGINT)
    out, err = child.communicate(timeout=60)
    assert (child.returncode, out) == (130, "")
    assert "Interrupted" in err and "Traceback" not in err


def test_ctrl_c_while_compiling(tmp_path):
    child = start(tmp_path, *LINE)
    wait_for(child, tmp_path, "engine_*.lock")
    interrupt(child)


def test_ctrl_c_during_a_long_descent():
    words = ("--method", "gd", "--learning-rate", 1e-12, "--steps", 10**15, "--trace")
    child = start(directory(), *LINE, *words)
    assert child.stderr.readline().startswith("step 0")
    interrupt(child)
