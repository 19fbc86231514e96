"""The one way to run our code in another process.

It serves tasks that hold Python's global lock, calls that need a main thread, and the library's
check of our ids. Unlike a child of `multiprocessing`, it can be started by a Dask worker too.
"""

import gc
import os
import signal
import subprocess
import sys
import threading
import weakref
from collections.abc import Callable
from concurrent.futures import BrokenExecutor
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe
from typing import Any, NoReturn, TypeVar

T = TypeVar("T")

# Ctrl-C is the parent's.
_START = f"""import signal, sys
signal.signal(signal.SIGINT, signal.SIG_IGN)
sys.path[:] = sys.argv[2:]
from {__name__} import _serve
_serve(*map(int, sys.argv[1].split()))"""


class Worker:
    """A process that makes one call at a time. It ends with this object, or with this process."""

    def __init__(self) -> None:
        self._connection, theirs = Pipe()
        numbers = f"{theirs.fileno()} {gc.get_threshold()[0]} {sys.getrecursionlimit()}"
        with theirs:
            process = subprocess.Popen(
                [sys.executable, "-P", "-c", _START, numbers, *sys.path],
                stdin=subprocess.PIPE,
                pass_fds=[theirs.fileno()],
            )
        self.end = weakref.finalize(self, _end, process)

    def start(self, function: Callable[..., Any], *arguments: Any) -> None:
        with suppress(OSError):  # `result` says that the process has died
            self._connection.send((function, arguments))

    def result(self) -> Any:
        """Of the oldest call that was started. Raises its error; or BrokenExecutor, if it died."""
        try:
            result, error = self._connection.recv()
        except (EOFError, OSError):
            raise BrokenExecutor from None
        if error:
            raise error
        return result

    def call(self, function: Callable[..., T], *arguments: Any) -> T:
        self.start(function, *arguments)
        result: T = self.result()
        return result


def _end(process: "subprocess.Popen[bytes]") -> None:
    with process:
        process.kill()


def _serve(descriptor: int, threshold: int, depth: int) -> None:
    def end_with_parent() -> None:
        os.read(0, 1)  # nothing is written there, and the pipe closes however the parent ends
        os._exit(1)

    threading.Thread(target=end_with_parent, daemon=True).start()
    gc.set_threshold(threshold)
    sys.setrecursionlimit(depth)
    connection: Any = Connection(descriptor)
    with suppress(EOFError, ConnectionError):
        while True:
            function, arguments = connection.recv()
            answer: tuple[Any, Exception | None]
            try:
                answer = function(*arguments), None
            except Exception as error:
                import traceback

                error.add_note("In a worker:\n" + "".join(traceback.format_tb(error.__traceback__)))
                answer = None, error
            sys.stdout.flush()  # a user's filter may print
            connection.send(answer)


def in_main_thread(function: Callable[..., T], *arguments: Any) -> T:
    """For code that uses `within_seconds`: Python's regexes heed signals only in a main thread."""
    if threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGVTALRM, _time_is_up)
        return function(*arguments)
    result: T = Worker().call(in_main_thread, function, *arguments)
    return result


def _time_is_up(*_: object) -> NoReturn:
    raise TimeoutError


def within_seconds(seconds: float, function: Callable[..., T], *arguments: Any) -> T:
    """Raises TimeoutError after so much processor time."""
    signal.setitimer(signal.ITIMER_VIRTUAL, seconds)
    try:
        return function(*arguments)
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
