"""Have object code built by other processes.

There no setting of the user's can shape code that later runs would load, Ctrl-C can end the work
at once, and the memory that Numba never gives back goes with the process. One that has just
compiled waits a little for the next formula, so that a series of them imports Numba only once.
"""

from __future__ import annotations

import atexit
import base64
import json
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

from symfit.files import PACKAGE

# A process grows by a megabyte or so with each formula, and takes half a second to replace.
_MOST_BUILDS, _IDLE_SECONDS = 50, 60.0
# Collecting garbage would take a fifth of the time, and a process does not live long. It watches
# its parent, since one that is killed cannot end it, and a fork may hold the pipes open. Numba does
# without SciPy and YAML, which would take as long to import as Numba itself.
_PROGRAM = """
import gc, os, sys, threading, time
gc.disable()
sys.modules.update(scipy=None, yaml=None)

def end_with_parent():
    while os.getppid() == int(sys.argv[2]):
        time.sleep(0.5)
    os._exit(1)

if hasattr(os, "fork"):  # on Windows, a launcher may stand between the two
    threading.Thread(target=end_with_parent, daemon=True).start()
from symfit.codegen.machine.worker import serve
serve()
"""


class _Process:
    def __init__(self) -> None:
        self.builds, self.mark = 0, os.urandom(8).hex()
        self.timer: threading.Timer | None = None
        settings = {name: value for name, value in os.environ.items() if "NUMBA_" not in name}
        paths = [str(PACKAGE.parent), *map(os.path.abspath, filter(None, sys.path))]
        # It does no linear algebra, for which a pool of threads would only be slow to start.
        settings |= {"PYTHONPATH": os.pathsep.join(paths), "OPENBLAS_NUM_THREADS": "1"}
        settings["PYTHONHASHSEED"] = "0"  # so that one request always gives the same bytes
        # -S leaves out sitecustomize, and this folder holds no settings file for Numba to read.
        self.child = subprocess.Popen(
            [sys.executable, "-S", "-P", "-c", _PROGRAM, self.mark, str(os.getpid())],
            env=settings,
            cwd=PACKAGE,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            # Out of the terminal's reach, since this process hears Ctrl-C for both.
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )

    def build(self, request: dict[str, Any]) -> bytes:
        assert self.child.stdin and self.child.stdout
        self.builds, printed = self.builds + 1, b""
        with suppress(OSError):  # if it has died, what it printed says why
            self.child.stdin.write(json.dumps(request).encode() + b"\n")
            self.child.stdin.flush()
        for line in self.child.stdout:
            if line.startswith(self.mark.encode()):
                answer = json.loads(line[len(self.mark) :])
                if "code" in answer:
                    return base64.b64decode(answer["code"])
                printed = answer["failure"].encode()
                break
            printed += line
        raise RuntimeError(f"compiling failed:\n{printed.decode(errors='replace')}")

    def end(self) -> None:
        self.child.kill()
        self.child.wait()
        self.close_pipes()

    def close_pipes(self) -> None:
        for pipe in (self.child.stdin, self.child.stdout):
            with suppress(OSError):
                pipe.close()  # type: ignore[union-attr]


_idle: list[_Process] = []
_busy: set[_Process] = set()


def _retire(process: _Process) -> None:
    with suppress(ValueError):  # it has been given work since
        _idle.remove(process)
        process.end()


def _rest(process: _Process) -> None:
    process.timer = threading.Timer(_IDLE_SECONDS, _retire, [process])
    process.timer.daemon = True
    process.timer.start()
    _idle.append(process)


def warm_up() -> None:
    """Start a process, so that it imports Numba while this one differentiates."""
    if not _idle:
        _rest(_Process())


def _take() -> _Process:
    while True:
        try:
            process = _idle.pop()
        except IndexError:
            return _Process()
        if process.timer:
            process.timer.cancel()
        if process.child.poll() is None:
            return process
        process.end()


def build_functions(request: dict[str, Any]) -> bytes:
    """As `worker.build_functions`."""
    return _build(_take(), {"job": "functions"} | request, is_reusable=True)


def build_integrator() -> bytes:
    return _build(_Process(), {"job": "integrator"}, is_reusable=False)


def build_engine() -> bytes:
    def half(is_top: bool) -> str:
        content = _build(_Process(), {"job": "half engine", "is_top": is_top}, is_reusable=False)
        return base64.b64encode(content).decode()

    with ThreadPoolExecutor(1) as pool:
        lower = pool.submit(half, False)
        halves = [half(True), lower.result()]
    return _build(_take(), {"job": "engine", "halves": halves}, is_reusable=True)


def _build(process: _Process, request: dict[str, Any], is_reusable: bool) -> bytes:
    _busy.add(process)
    try:
        content = process.build(request)
    except BaseException:
        process.end()
        raise
    finally:
        _busy.discard(process)
    if is_reusable and process.builds < _MOST_BUILDS and not _idle:
        _rest(process)
    else:
        process.end()
    return content


def abandon() -> None:
    """End all compiling now."""
    for process in list(_busy):
        process.child.kill()
    for process in list(_idle):
        _retire(process)


def _disown() -> None:
    """The processes are the parent's. Their pipes' locks may be held, so leave the objects be."""
    _inherited.extend([*_idle, *_busy])
    _idle.clear()
    _busy.clear()


_inherited: list[_Process] = []
atexit.register(abandon)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_disown)
