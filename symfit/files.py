"""Write a file whole or not at all, and never over the data."""

from __future__ import annotations

import os
import signal
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from symfit.errors import SymfitError

PACKAGE = Path(__file__).parent
# Inside the package once installed, and beside it in a checkout.
TEMPLATES = next(
    path for path in (PACKAGE / "templates", PACKAGE.parent / "templates") if path.is_dir()
)

_drafts: set[Path] = set()  # being written now
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_drafts.clear)


def _end_without_drafts(number: int, _: object) -> None:
    for draft in list(_drafts):
        draft.unlink(missing_ok=True)
    signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)


@contextmanager
def _removed_if_terminated(draft: Path) -> Iterator[None]:
    """These signals end a process with no `finally`. A handler of the caller's own is kept."""
    endings = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
    may_handle = threading.current_thread() is threading.main_thread()
    taken = [each for each in endings if may_handle and signal.getsignal(each) is signal.SIG_DFL]
    _drafts.add(draft)
    for number in taken:
        signal.signal(number, _end_without_drafts)
    try:
        yield
    finally:
        for number in taken:
            signal.signal(number, signal.SIG_DFL)
        _drafts.discard(draft)


@contextmanager
def atomic_path(target: Path) -> Iterator[Path]:
    """A path to write to, which becomes `target` if the block ends well."""
    draft = target.with_name(f".{os.urandom(6).hex()}{target.suffix}.part")
    with _removed_if_terminated(draft):
        try:
            yield draft
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)


def check_output(target: str | os.PathLike[str], inputs: Iterable[Path]) -> Path:
    """The file that writing to `target` would replace, if that is safe."""
    path = Path(os.path.realpath(os.path.expanduser(target)))
    # The functions of os.path answer False where those of pathlib would raise.
    if not os.path.isdir(path.parent):
        raise SymfitError(f"Cannot write {target}: its folder does not exist. Create it first.")
    if os.path.exists(path) and not path.is_file():
        raise SymfitError(f"Cannot write {target}: it is not a regular file. Choose a file name.")
    if os.path.exists(path) and any(map(path.samefile, filter(os.path.exists, inputs))):
        raise SymfitError(f"Writing {target} would overwrite the data. Choose another name.")
    return path


@contextmanager
def output_path(target: str | os.PathLike[str], inputs: Iterable[Path]) -> Iterator[Path]:
    """`atomic_path` for a file that the user asked for."""
    try:
        with atomic_path(check_output(target, inputs)) as draft:
            yield draft
    except OSError as error:
        reason = error.strerror or error
        # Windows will not replace a file that another program, such as Excel, has open.
        may_be_open = sys.platform == "win32" and os.path.exists(target)
        remedy = "Close it in other programs, or choose" if may_be_open else "Choose"
        raise SymfitError(f"Cannot write {target}: {reason}. {remedy} another place.") from None
