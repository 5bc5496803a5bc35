"""Write a file whole or not at all, and never over the data."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from symfit.errors import SymfitError


@contextmanager
def atomic_path(target: Path) -> Iterator[Path]:
    """A path to write to, which becomes `target` if the block ends well."""
    draft = target.with_name(f".{os.urandom(6).hex()}{target.suffix}.part")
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
        raise SymfitError(f"Cannot write {target}: {reason}. Choose another place.") from None
