"""Keep bytes on disk, to be read again by any thread or forked process."""

from __future__ import annotations

import io
import os
import threading
import weakref
from typing import IO, Any


class Spool:
    """A temporary file with no name, which goes away however the process ends.

    It is written from start to end, and only then read.
    """

    def __init__(self) -> None:
        import tempfile

        # Unbuffered, or a forked process would write its copy of the buffer once more.
        self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self.size = 0
        self._lock = threading.Lock()

    def write(self, data: Any) -> int:
        rest = whole = memoryview(data).cast("B")
        while rest:
            rest = rest[self._file.write(rest) :]
        self.size += len(whole)
        return len(whole)

    def read_into(self, buffer: Any, position: int) -> int:
        """Fill the buffer as far as the bytes go, and return how many that was."""
        view, done = memoryview(buffer).cast("B"), 0
        while done < len(view) and (count := self._read_some(view[done:], position + done)):
            done += count
        return done

    def _read_some(self, view: memoryview, position: int) -> int:
        if hasattr(os, "preadv"):  # forked processes share the file's own position
            return os.preadv(self._file.fileno(), [view], position)
        with self._lock:
            self._file.seek(position)
            return self._file.readinto(view) or 0

    def open(self) -> IO[bytes]:
        return io.BufferedReader(_Reader(self))


class _Reader(io.RawIOBase):
    """One of several readers, each with a position of its own."""

    def __init__(self, spool: Spool) -> None:
        self._spool, self._position = spool, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        origins = {os.SEEK_SET: 0, os.SEEK_CUR: self._position, os.SEEK_END: self._spool.size}
        self._position = max(origins[whence] + offset, 0)
        return self._position

    def readinto(self, buffer: Any) -> int:
        count = self._spool.read_into(buffer, self._position)
        self._position += count
        return count
