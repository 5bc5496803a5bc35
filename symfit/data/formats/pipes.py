"""Keep what a pipe gives, so that it can be read more than once."""

from __future__ import annotations

import io
import os
import shutil
import tempfile
import threading
import weakref
from typing import IO, Any


class PipeCopy:
    """A temporary file with no name, which goes away however the process ends."""

    def __init__(self, pipe: IO[bytes]) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        shutil.copyfileobj(pipe, self._file)
        self._file.flush()
        self._size, self._lock = self._file.tell(), threading.Lock()

    def __len__(self) -> int:
        return self._size

    def open(self) -> IO[bytes]:
        return io.BufferedReader(_Reader(self))

    def read_at(self, position: int, size: int) -> bytes:
        if hasattr(os, "pread"):  # forked processes share the file's own position
            return os.pread(self._file.fileno(), size, position)
        with self._lock:
            self._file.seek(position)
            return self._file.read(size)


class _Reader(io.RawIOBase):
    """One of several readers, each with a position of its own."""

    def __init__(self, copy: PipeCopy) -> None:
        self._copy, self._position = copy, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        origins = {os.SEEK_SET: 0, os.SEEK_CUR: self._position, os.SEEK_END: len(self._copy)}
        self._position = max(origins[whence] + offset, 0)
        return self._position

    def readinto(self, buffer: Any) -> int:
        data = self._copy.read_at(self._position, len(buffer))
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)
