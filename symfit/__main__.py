"""The process round the command: its arguments, its exit status, and Ctrl-C."""

import os
import sys
from typing import NoReturn


def _leave(status: int, message: str = "") -> NoReturn:
    """At once, without waiting for a thread that is still compiling."""
    if message:
        print(f"error: {message}", file=sys.stderr, flush=True)
    os._exit(status)


def main() -> NoReturn:
    sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]
    try:
        from symfit.cli.main import run

        status = run(sys.argv[1:])
        sys.stdout.flush()
    except KeyboardInterrupt:
        _leave(130, "Interrupted.")
    except BrokenPipeError:
        _leave(141)
    except OSError as error:  # such as a full disk behind standard output
        _leave(2, f"{error}.")
    sys.exit(status)


if __name__ == "__main__":
    main()
