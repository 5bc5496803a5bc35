import gc
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import pytest

from symfit.cli.main import run

ROOT = Path(__file__).parent.parent


def pytest_configure(config):
    """All workers share one cache of the tests' own. SYMFIT_TEST_CACHE names one to keep."""
    if not (folder := os.environ.get("SYMFIT_TEST_CACHE")):
        folder = tempfile.mkdtemp(prefix="symfit-tests-")
        config.add_cleanup(lambda: shutil.rmtree(folder, ignore_errors=True))
    os.environ["SYMFIT_CACHE_DIR"] = os.environ["SYMFIT_TEST_CACHE"] = folder
    # The workers fill the cores already, and a waiting BLAS thread spins.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


def pytest_collection_finish():
    """Spare the garbage collector the million objects of all that the tests import."""
    gc.freeze()


@pytest.fixture(autouse=True)
def in_the_root(monkeypatch):
    """So that examples/ is found, wherever pytest was started."""
    monkeypatch.chdir(ROOT)


class Ran(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def record(self):
        return json.loads(self.out)


@pytest.fixture
def command(capsys):
    """Run the command in this process."""

    def run_words(*words):
        status = run([str(word) for word in words])
        return Ran(status, *capsys.readouterr())

    return run_words


@pytest.fixture
def process():
    """Run Python with these arguments in a process of its own, from the repository's root."""

    def run_words(*words, **settings):
        settings = {"cwd": ROOT, "timeout": 600, "encoding": "utf-8"} | settings
        done = subprocess.run([sys.executable, *map(str, words)], capture_output=True, **settings)
        return Ran(done.returncode, done.stdout, done.stderr)

    return run_words


def pytest_runtest_setup(item):
    if item.get_closest_marker("posix") and os.name != "posix":
        pytest.skip("needs POSIX")


@pytest.fixture
def listening():
    """A shell that runs the tests in the background has told them to ignore Ctrl-C."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)
