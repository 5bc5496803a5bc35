"""Files named by a hash of all that shaped them. Any of them may be deleted at any time."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path

from symfit.files import atomic_path

PACKAGE = Path(__file__).parent.parent
# Inside the package once installed, and beside it in a checkout.
TEMPLATES = next(
    path for path in (PACKAGE / "templates", PACKAGE.parent / "templates") if path.is_dir()
)
_SEAL = b"\n# sha256: "


def directory() -> Path:
    if chosen := os.environ.get("SYMFIT_CACHE_DIR"):
        return Path(chosen).expanduser()
    import platformdirs

    return platformdirs.user_cache_path("symfit")


@cache
def fingerprint(*places: Path) -> str:
    """A hash of our code in these files and folders, so an upgrade never meets a stale file."""
    found = (path for place in places for path in (place, *place.rglob("*")))
    paths = sorted(path for path in found if path.suffix in (".py", ".jinja"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()


def name_for(*causes: object) -> str:
    return hashlib.sha256(repr(causes).encode()).hexdigest()[:24]


def _seal(content: bytes) -> bytes:
    return content + _SEAL + hashlib.sha256(content).hexdigest().encode() + b"\n"


def read(name: str) -> bytes | None:
    """A file's content, unless it is missing or damaged."""
    try:
        stored = (directory() / name).read_bytes()
    except OSError:
        return None
    content = stored.rpartition(_SEAL)[0]
    return content if _seal(content) == stored else None


def write(name: str, content: bytes) -> None:
    with suppress(OSError):  # without a cache we are only slower
        directory().mkdir(mode=0o700, parents=True, exist_ok=True)
        with atomic_path(directory() / name) as path:
            path.write_bytes(_seal(content))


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
