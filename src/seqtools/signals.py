"""How the command answers Ctrl-C, SIGTERM and SIGHUP. The Python API leaves signals alone."""

import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from seqtools import results

_watched: list[int] = []


def exit_on_arrival() -> None:
    """Answer from a thread: Python's own handlers wait for a running kernel to return."""
    received, sent = os.pipe()
    os.set_blocking(sent, False)
    signal.set_wakeup_fd(sent)
    numbers = signal.SIGINT, signal.SIGTERM, signal.SIGHUP
    # An ignored signal stays so, as under nohup.
    _watched.extend(n for n in numbers if signal.getsignal(n) != signal.SIG_IGN)
    _handle_with(_wake_watcher)

    def watch() -> None:
        number = os.read(received, 1)[0]
        results.abandon_drafts()
        os._exit(128 + number)

    threading.Thread(target=watch, daemon=True).start()


@contextmanager
def fatal() -> Iterator[None]:
    """Around a long library call, in the main thread, that holds the GIL from the watcher.

    The system then ends the process, which leaves a draft for the next run to clear.
    """
    _handle_with(signal.SIG_DFL)
    try:
        yield
    finally:
        _handle_with(_wake_watcher)


def _wake_watcher(number: int, frame: object) -> None:
    """Python writes to the watcher's pipe for any signal that has a handler."""


def _handle_with(handler: Any) -> None:
    for number in _watched:
        signal.signal(number, handler)
