"""The cache and Ctrl-C, each through processes of its own."""

import gc
import json
import os
import shutil
import signal
import subprocess
import sys
import time
import weakref
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
import pytest
from scipy import special

import symfit
from symfit.codegen import kernel
from symfit.codegen.machine import cache as files
from symfit.codegen.machine import compiler, native
from symfit.codegen.machine.cache import directory
from symfit.formula.language.functions import FUNCTIONS

ROOT = Path(__file__).parents[2]
LINE = ("m*x+b", ROOT / "examples/houses.csv", "--json")
ANSWER = pytest.approx({"m": 1.0859355483387459, "b": 122.67599300524607}, rel=1e-14)
WITHOUT_COMPILERS = """
import sys
sys.modules.update(dict.fromkeys(["sympy", "jinja2", "numba"]))
from symfit.__main__ import main
main()
"""


def listen_for_ctrl_c():
    """A shell that runs the tests in the background has told them to ignore it."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def start(cache, *words, program=("-m", "symfit"), stderr=subprocess.PIPE, cwd=ROOT, **settings):
    paths = [*settings.pop("paths", []), str(ROOT)]
    settings |= {"SYMFIT_CACHE_DIR": str(cache), "PYTHONPATH": os.pathsep.join(paths)}
    return subprocess.Popen(
        [sys.executable, *program, *map(str, words)],
        env=os.environ | settings | {"TERM": "xterm"},
        cwd=cwd,
        stdout=subprocess.PIPE,
        stderr=stderr,
        text=True,
        preexec_fn=listen_for_ctrl_c if os.name == "posix" else None,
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
    (tmp_path / "cache").mkdir()
    shutil.copy(directory() / kernel._code_name("engine"), tmp_path / "cache")
    return tmp_path / "cache"


def test_four_at_once_and_then_one_that_compiles_nothing(cache):
    children = [start(cache, *LINE) for _ in range(4)]
    assert [params(child) for child in children] == [ANSWER] * 4
    written = {path: path.stat().st_ino for path in cache.iterdir()}
    assert len(list(cache.glob("model_*.json"))) == 1
    assert not list(cache.glob("*.part"))
    assert cached_params(cache, *LINE, "--explain", "--predict", 1) == ANSWER
    assert written == {path: path.stat().st_ino for path in cache.iterdir()}


def test_two_bindings_of_one_formula_get_two_modules(cache, tmp_path):
    (tmp_path / "p.csv").write_text("p,y\n1,2\n2,4\n3,6\n")
    (tmp_path / "q.csv").write_text("q,y\n1,3\n2,12\n3,27\n")
    children = [start(cache, "p*q**2", tmp_path / "q.csv", "--json")]
    children.append(start(cache, "p*q**2", tmp_path / "p.csv", "--json"))
    assert list(map(params, children)) == [{"p": 3}, {"q": pytest.approx(2**0.5)}]
    assert len(list(cache.glob("model_*.json"))) == 2


def test_a_kill_while_compiling_and_then_damaged_files(cache):
    with start(cache, *LINE) as child:
        wait_for(child, cache, "fill_*.lock")
        child.kill()
    assert params(start(cache, *LINE)) == ANSWER
    damaged = [*cache.glob("model_*.json"), *cache.glob("fill_*.o")]
    assert len(damaged) == 2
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
    known |= {"erfcx": special.erfcx, "gamma": special.gamma, "lgamma": special.gammaln}
    known |= {"sinc": lambda u: np.sin(u) / u, "lambertw": lambda u: special.lambertw(u).real}
    terms = {
        f"{name}(k*x)": (known.get(name) or getattr(np, name))(u)
        for name, function in FUNCTIONS.items()
        if len(function.derivatives) == 1 and name != "acosh"
    }
    terms |= {
        "acosh(1 + k*x)": np.arccosh(1 + u),
        "voigt_profile(x, 0, k)": special.voigt_profile(x, 0, 0.4),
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


@pytest.mark.posix
def test_compiling_shows_a_status_line_on_a_terminal(cache):
    screen, terminal = os.openpty()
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
    out, err = child.communicate(timeout=600)
    assert (child.returncode, out) == (130, "")
    assert "Interrupted" in err and "Traceback" not in err


def compilers_of(child):
    """Both of them, for the engine and for the formula."""
    while len(found := psutil.Process(child.pid).children()) < 2:
        assert child.poll() is None
        time.sleep(0.005)
    return found


def is_running(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def assert_all_end(processes):
    """Without doing any more work to speak of: the engine alone is seconds of it."""
    while running := list(filter(is_running, processes)):
        with suppress(psutil.NoSuchProcess):
            assert all(process.cpu_times().user < 2.5 for process in running)
        time.sleep(0.01)


@pytest.mark.posix
def test_ctrl_c_while_compiling(tmp_path):
    child = start(tmp_path, *LINE)
    compilers = compilers_of(child)
    interrupt(child)
    assert_all_end(compilers)
    assert not list(tmp_path.glob("engine_*.o"))


@pytest.mark.posix
def test_a_kill_ends_the_compilers_too(tmp_path):
    with start(tmp_path, *LINE) as child:
        compilers = compilers_of(child)
        child.kill()
    assert_all_end(compilers)


FORKING = """
import json, os, psutil, symfit

def slope(name):
    return symfit.fit(f"{name}*x", x=[1, 2], y=[3, 6]).params[name]

slopes = [slope("before")]
if not (fork := os.fork()):
    raise SystemExit(slope("before") + slope("in_the_fork") != 6)
slopes += [slope("beside")]
status = os.waitpid(fork, 0)[1]
slopes += [slope("after")]
print(json.dumps({"params": [slopes, status, [each.pid for each in psutil.Process().children()]]}))
"""


@pytest.mark.posix
def test_a_fork_after_compiling_and_then_the_exit(cache):
    slopes, status, compilers = params(start(cache, program=("-W", "ignore", "-c", FORKING)))
    assert (slopes, status, len(compilers)) == ([3, 3, 3], 0, 1)
    assert not psutil.pid_exists(compilers[0])


@pytest.mark.posix
def test_ctrl_c_during_a_long_descent():
    words = ("--method", "gd", "--learning-rate", 1e-12, "--steps", 10**15, "--trace")
    child = start(directory(), *LINE, *words)
    assert child.stderr.readline().startswith("step 0")
    interrupt(child)


def code_in(cache):
    return {path.name: path.read_bytes() for path in cache.glob("*.o")}


def test_numbas_settings_and_a_site_that_prints_shape_no_code(tmp_path):
    """All at once and on an empty cache, since the engine is slow to compile."""
    assert params(start(directory(), *LINE)) == ANSWER
    (tmp_path / ".numba_config.yaml").write_text("disable_jit: 1\nopt: 0\ncpu_name: generic\n")
    (tmp_path / "sitecustomize.py").write_text("print('Welcome')")
    settings = {"NUMBA_DISABLE_JIT": "1", "NUMBA_OPT": "0", "NUMBA_CPU_NAME": "generic"}
    child = start(tmp_path / "cache", *LINE, cwd=tmp_path, paths=[str(tmp_path)], **settings)
    out, err = child.communicate(timeout=600)
    assert (child.returncode, err) == (0, "")
    assert json.loads(out.removeprefix("Welcome"))["params"] == ANSWER
    built = code_in(tmp_path / "cache")
    assert out.startswith("Welcome") and len(built) == 2
    assert built == {name: (directory() / name).read_bytes() for name in built}


def test_the_key_covers_the_versions_of_numba_and_llvmlite(monkeypatch):
    import llvmlite
    import numba

    assert numba.__version__ in files.version("numba")
    names = {kernel._code_name("engine")}
    monkeypatch.setattr(files, "version", lambda library: "0.0")
    names.add(kernel._code_name("engine"))
    monkeypatch.setattr(llvmlite, "__version__", "0.0")
    monkeypatch.setattr(native, "processor", native.processor.__wrapped__)
    names.add(kernel._code_name("engine"))
    assert len(names) == 3


WRONG_ENGINE = """
from symfit.codegen.machine import worker
from symfit.engine.compiled import team
from symfit.engine.core.jit import compiled

@compiled
def work(task, worker, who):
    task.counters[OVER] = 1

from symfit.engine.tasks import OVER
team.work = work
worker.serve()
"""


def test_a_wrong_engine_is_refused_and_not_cached(tmp_path, monkeypatch):
    compiler.abandon()
    monkeypatch.setenv("SYMFIT_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(compiler, "_PROGRAM", WRONG_ENGINE)
    with pytest.raises(RuntimeError, match="the new engine gave"):
        kernel._engine_code.__wrapped__()
    assert not code_in(tmp_path)


def test_pruning_goes_by_last_use_and_spares_the_users_files(tmp_path, monkeypatch):
    monkeypatch.setenv("SYMFIT_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(files, "MAX_BYTES", 5500)
    names = [f"model_{files.name_for(i)}.json" for i in range(6)]
    own = {"thesis.py", "model_1.json", "main.o", "poetry.lock", f"{names[0]}.bak"}
    for name in [*own, f"{names[0]}.lock"]:
        (tmp_path / name).write_bytes(bytes(9000))
        os.utime(tmp_path / name, (0, 0))
    for age, name in enumerate(names[:5], 1):
        files.write(name, bytes(1000))
        os.utime(tmp_path / name, (age, age))
    assert files.read(names[0]) == bytes(1000)
    files.write(names[5], bytes(1000))
    assert {path.name for path in tmp_path.iterdir()} == own | {names[0], *names[3:]}


def test_only_so_many_models_stay_loaded(monkeypatch):
    """One formula's files stand in for those of all the others, which then need no compiling."""
    first = symfit.fit("a*x", x=[1, 2], y=[3, 6])
    name = kernel._blueprint_name(first.equation, None, True)
    monkeypatch.setattr(kernel, "_blueprint_name", lambda *_: name)
    fits, loaded = [], []
    for i in range(2 * kernel.KEPT_MODELS):
        fits.append(symfit.fit(f"stand_in_{i}*x", x=[1, 2], y=[3, 6]))
        loaded.append(weakref.ref(fits[-1].problem.engine._code[0]))
    gc.collect()
    assert sum(code() is not None for code in loaded) == kernel.KEPT_MODELS
    assert fits[0].predict(5) == first.predict(5) == 15


def test_the_tests_have_a_cache_of_their_own():
    import platformdirs

    assert directory() != platformdirs.user_cache_path("symfit")
