"""Bytes that are the same each time they are read, or else an error that says why not."""

from __future__ import annotations

import gzip
import io
import sys
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

from symfit.data.formats.spool import Spool
from symfit.data.table import COPIED_BYTES
from symfit.errors import SymfitError

# Files up to this size, all together, are held in memory. A number is about twice as long in text.
HELD_BYTES = 2 * COPIED_BYTES

Content = Path | bytes | Spool


def _stamp(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_size, status.st_mtime_ns


def _open(content: Content) -> IO[bytes]:
    if isinstance(content, Path):
        return content.open("rb")
    return io.BytesIO(content) if isinstance(content, bytes) else content.open()


class File:
    """Bytes that can be read more than once, and what to call them in messages."""

    def __init__(self, name: str, content: Content) -> None:
        self.name = name
        self._content: Content | None = content  # None for a spool that a pickle left behind
        if isinstance(content, Path):
            self.size, self._modified = _stamp(content)
        else:
            self.size = len(content) if isinstance(content, bytes) else content.size
        with _open(content) as stream:
            self.magic = stream.read(4)
        self.is_gzip = self.magic.startswith(b"\x1f\x8b")
        self.progress = 0.0

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | ({"_content": None} if isinstance(self._content, Spool) else {})

    @property
    def is_borrowed(self) -> bool:
        return isinstance(self._content, Path)

    def hold(self) -> None:
        """Take the bytes into memory, where nothing that happens to the file can reach them."""
        assert self._content is not None
        try:
            with _open(self._content) as stream:
                self._content = stream.read()
        except OSError as error:
            raise self._unreadable(error) from None
        self.size = len(self._content)

    def content(self) -> Content:
        """Where the bytes are, if they are still those that were first opened."""
        if self._content is None:
            raise SymfitError(
                f"The rows from {self.name} were too many to pickle. "
                "Save them as a file, and fit that."
            )
        if isinstance(self._content, Path):
            try:
                is_same = _stamp(self._content) == (self.size, self._modified)
            except (FileNotFoundError, NotADirectoryError):
                raise self._lost("is gone") from None
            except OSError as error:
                raise self._unreadable(error) from None
            if not is_same:
                raise self._lost("has changed")
        return self._content

    def open(self) -> IO[bytes]:
        return _open(self.content())

    def pieces(self, size: int, start: int = 0, stop: int = sys.maxsize) -> Iterator[bytes]:
        """Yield the content between two offsets, decompressed if need be."""
        try:
            with self.open() as raw:
                stream = gzip.GzipFile(fileobj=raw) if self.is_gzip else raw
                stream.seek(start)
                while piece := stream.read(min(size, stop - start)):
                    start += len(piece)
                    self.progress = raw.tell() / max(self.size, raw.tell())
                    yield piece
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise SymfitError(
                f"{self.name} is a damaged gzip file ({error}). Copy or compress it again."
            ) from None
        except OSError as error:
            raise self._unreadable(error) from None

    def text_size(self, head: bytes) -> float:
        """Estimate the size after decompression."""
        return self.size * (len(head) / len(zlib.compress(head)) if self.is_gzip else 1)

    def _unreadable(self, error: OSError) -> SymfitError:
        return SymfitError(f"Cannot read {self.name}: {error.strerror}.")

    def _lost(self, how: str) -> SymfitError:
        return SymfitError(
            f"{self.name} {how} since the fit opened it, and was too large to keep. Fit again."
        )
