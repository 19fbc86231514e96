"""Stop a call that may never return. Python's regexes heed signals, but only in a main thread."""

import pickle
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from typing import Any, NoReturn, TypeVar

from tokmill.core.errors import TokmillError

T = TypeVar("T")


def _time_is_up(*_: object) -> NoReturn:
    raise TimeoutError


def within_seconds(seconds: float, function: Callable[..., T], *arguments: Any) -> T:
    """Raises TimeoutError after so much processor time. For use below `in_main_thread`."""
    signal.setitimer(signal.ITIMER_VIRTUAL, seconds)
    try:
        return function(*arguments)
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)


def in_main_thread(function: Callable[..., T], *arguments: Any) -> T:
    """Here, if this is a main thread; else in a new process, which a Dask worker can start too."""
    if threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGVTALRM, _time_is_up)
        return function(*arguments)
    command, call = [sys.executable, "-P", "-m", __name__], pickle.dumps((function, arguments))
    done = subprocess.run(command, input=call, stdout=subprocess.PIPE)
    if done.returncode:
        raise TokmillError("a worker died, perhaps for lack of memory; run again")
    result: T
    result, error = pickle.loads(done.stdout)
    if error:
        raise error
    return result


def _serve() -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # the parent says what happened
    function, arguments = pickle.load(sys.stdin.buffer)
    answers, sys.stdout = sys.stdout.buffer, sys.stderr
    try:
        answer = in_main_thread(function, *arguments), None
    except Exception as error:
        answers.write(pickle.dumps((None, error)))
    else:
        answers.write(pickle.dumps(answer))


if __name__ == "__main__":
    _serve()
