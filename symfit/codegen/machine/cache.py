"""Files named by a hash of all that shaped them. Any of them may be deleted at any time."""

from __future__ import annotations

import hashlib
import importlib.machinery
import os
import re
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path

from symfit.files import atomic_path

_SEAL = b"\n# sha256: "
_VERSION_FILES = {"numba": "_version.py", "sympy": "release.py"}

# Room for a few thousand formulas. Pruning goes down to a share of it, so that it is seldom due.
MAX_BYTES, _PRUNED_SHARE = 100 << 20, 0.8
# Listing a full cache takes a tenth of a new formula's run. So it is done by lot, this many times
# for each MAX_BYTES that are written.
_LOOKS_A_FILLING = 50
# A file's time is that of its last use, to within this; so most runs write nothing.
_USE_SECONDS = 60
# No process takes this long to build or write a file, so an older lock or draft is left over.
_LEFTOVER_SECONDS = 86_400
# The folder may be one of the user's, so only files with our kind of name are ever deleted.
_OURS = r"[a-z_]+_[0-9a-f]{24}\.(o|json|pyc?)(\.lock)?|\.[0-9a-f]{12}\.(o|json|pyc?)\.part"


def directory() -> Path:
    if chosen := os.environ.get("SYMFIT_CACHE_DIR"):
        return Path(chosen).expanduser()
    import platformdirs

    return platformdirs.user_cache_path("symfit")


@cache
def fingerprint(*places: Path) -> str:
    """A hash of our code in these folders, so an upgrade never meets a stale file."""
    if len(places) > 1:
        return "".join(map(fingerprint, places))
    return hashlib.sha256(b"".join(_sources(places[0]))).hexdigest()


def _sources(folder: str | Path) -> Iterator[bytes]:
    """Every run reads them, and pathlib would take three times as long."""
    for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
        if entry.name.endswith((".py", ".jinja")):
            with open(entry, "rb", buffering=0) as file:
                yield file.read()
        elif entry.is_dir() and entry.name != "__pycache__":
            yield from _sources(entry.path)


@cache
def version(library: str) -> str:
    """The file that states a library's version. Importing either would take longer than a fit."""
    found = importlib.machinery.PathFinder.find_spec(library)
    if found is None or found.origin is None:  # an unusual installation
        return importlib.import_module(library).__version__
    return Path(found.origin).with_name(_VERSION_FILES[library]).read_text("utf-8")


def name_for(*causes: object) -> str:
    return hashlib.sha256(repr(causes).encode()).hexdigest()[:24]


def _seal(content: bytes) -> bytes:
    return content + _SEAL + hashlib.sha256(content).hexdigest().encode() + b"\n"


def read(name: str) -> bytes | None:
    """A file's content, unless it is missing or damaged."""
    path = directory() / name
    try:
        stored = path.read_bytes()
    except OSError:
        return None
    with suppress(OSError):
        if time.time() - path.stat().st_mtime > _USE_SECONDS:
            os.utime(path)
    content = stored.rpartition(_SEAL)[0]
    return content if _seal(content) == stored else None


def write(name: str, content: bytes) -> None:
    with suppress(OSError):  # without a cache we are only slower
        directory().mkdir(mode=0o700, parents=True, exist_ok=True)
        with atomic_path(directory() / name) as path:
            path.write_bytes(_seal(content))
        if int.from_bytes(os.urandom(8)) % MAX_BYTES < _LOOKS_A_FILLING * len(content):
            _prune()


def _prune() -> None:
    """Delete what has gone unused longest, once the cache is over its size."""
    files = []
    for entry in os.scandir(directory()):
        with suppress(OSError):  # another process may be pruning too
            if re.fullmatch(_OURS, entry.name):
                facts = entry.stat()
                if not entry.name.endswith((".lock", ".part")):
                    files.append((facts.st_mtime, facts.st_size, entry.path))
                elif time.time() - facts.st_mtime > _LEFTOVER_SECONDS:
                    os.unlink(entry.path)
    total = sum(size for _, size, _ in files)
    for _, size, path in sorted(files) if total > MAX_BYTES else ():
        if total > _PRUNED_SHARE * MAX_BYTES:
            total -= size
            with suppress(OSError):
                os.unlink(path)


@contextmanager
def _turn(name: str) -> Iterator[None]:
    """Wait for any process that is building the same file. The lock dies with its holder."""
    import filelock

    with ExitStack() as stack:
        with suppress(OSError, NotImplementedError):  # a time-out is an OSError too
            directory().mkdir(mode=0o700, parents=True, exist_ok=True)
            stack.enter_context(filelock.FileLock(directory() / f"{name}.lock", timeout=120))
        yield


def fetch(name: str, build: Callable[[], bytes]) -> bytes:
    if (content := read(name)) is None:
        with _turn(name):
            if (content := read(name)) is None:
                write(name, content := build())
    return content
