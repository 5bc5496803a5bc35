"""The process round the command: its arguments, its exit status, and Ctrl-C."""

import errno
import gc
import os
import sys
from typing import NoReturn

# Later imports and a batch's records are no garbage either, and Python's default is a few hundred.
_OBJECTS_A_COLLECTION = 50_000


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


def main() -> NoReturn:
    _replace_closed_streams()
    sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]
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
    except BrokenPipeError:
        _leave(141)
    except OSError as error:  # such as a full disk behind standard output
        is_closed = error.errno == errno.EBADF
        _leave(2, "Standard output is closed. Send it to a file." if is_closed else f"{error}.")
    gc.freeze()  # or Python combs every module for garbage as it leaves, which shows in a short run
    sys.exit(status)


if __name__ == "__main__":
    main()
