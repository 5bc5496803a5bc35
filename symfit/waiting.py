"""Wait for a thread, and still hear Ctrl-C."""

from __future__ import annotations

from threading import Thread

# On Windows no signal ends the wait for a lock, so Python hears Ctrl-C only between waits.
_LISTENING_SECONDS = 0.05


def wait_for(thread: Thread) -> None:
    while thread.is_alive():
        thread.join(_LISTENING_SECONDS)
