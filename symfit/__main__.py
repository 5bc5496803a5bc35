"""The process round the command: its arguments, its exit status, and Ctrl-C."""

import errno
import gc
import os
import sys
from typing import NoReturn

# Later imports and a batch's records are no garbage either, and Python's default is a few hundred.
_OBJECTS_A_COLLECTION = 50_000
_READER_HAS_GONE = (errno.EPIPE, errno.EINVAL) if sys.platform == "win32" else (errno.EPIPE,)


def _leave(status: int, message: str = "") -> NoReturn:
    """At once, without waiting for a thread that is still compiling."""
    if message:
        print(f"error: {message}", file=sys.stderr, flush=True)
    os._exit(status)


def _replace_closed_streams() -> None:
    """Messages are then dropped, but printing a report fails, since its loss is an error."""
    for name, mode in (("stdout", os.O_RDONLY), ("stderr", os.O_WRONLY)):
        if getattr(sys, name) is None:
            setattr(sys, name, os.fdopen(os.open(os.devnull, mode), "w", encoding="utf-8"))


def _choose_encodings() -> None:
    """A file or a pipe gets UTF-8. On Windows it would get a code page, which lacks symbols."""
    for stream, errors in ((sys.stdout, "replace"), (sys.stderr, "backslashreplace")):
        encoding = stream.encoding if stream.isatty() else "utf-8"
        stream.reconfigure(encoding=encoding, errors=errors)  # type: ignore[union-attr]


def main() -> NoReturn:
    _replace_closed_streams()
    _choose_encodings()
    # BLAS has only small matrices here. Its threads are slow to start, and spin on our cores.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    try:
        gc.disable()  # imports make many objects and no garbage
        from symfit.cli.main import run

        gc.freeze()
        gc.set_threshold(_OBJECTS_A_COLLECTION)
        gc.enable()
        try:
            status = run(sys.argv[1:])
        except SystemExit:  # after --help
            sys.stdout.flush()
            raise
        sys.stdout.flush()
    except KeyboardInterrupt:
        _leave(130, "Interrupted.")
    except OSError as error:  # such as a full disk behind standard output
        if error.errno in _READER_HAS_GONE:
            _leave(141)
        is_closed = error.errno == errno.EBADF
        _leave(2, "Standard output is closed. Send it to a file." if is_closed else f"{error}.")
    gc.freeze()  # or Python combs every module for garbage as it leaves, which shows in a short run
    sys.exit(status)


if __name__ == "__main__":
    main()
