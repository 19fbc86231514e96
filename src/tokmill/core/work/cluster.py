"""Connect to a Dask scheduler, and check that its workers would make the same bytes."""

import logging
import sys
import uuid
from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from tokmill.core.errors import TokmillError, first_line
from tokmill.core.files import digest, file_hash, files_under, write_text
from tokmill.core.work import code

CONNECT_SECONDS = 5
WORKER_SECONDS = 60  # how long to wait for a first worker


@cache
def _environment() -> dict[str, str]:
    """Cached, since a worker keeps running the code that it imported first."""
    sources = {
        name: path
        for name, path in files_under(code.PACKAGE).items()
        if name.endswith((".py", ".jinja")) and not name.startswith("template/")
    }
    _, packages = code.closure(*(path for path in sources.values() if path.suffix == ".py"))
    return {
        "Python": f"{sys.version_info.major}.{sys.version_info.minor}",
        "tokmill code": digest({name: file_hash(path) for name, path in sources.items()})[:12],
        **{name: code.installed(name) for name in sorted(packages)},
    }


@contextmanager
def executor(address: str, shared: Path) -> Iterator[tuple[Executor, int]]:
    """The cluster as an executor, and its number of threads."""
    client = _connect(address, shared)
    from distributed import KilledWorker

    pool = client.get_executor(pure=False)
    try:
        yield pool, max(1, sum(client.nthreads().values()))
    except KilledWorker:
        raise TokmillError(
            f"{address}: a task outlived several workers, perhaps for lack of memory; "
            "give the workers more, and run again (finished shards are kept)"
        ) from None
    finally:
        pool.shutdown(wait=False)


@cache
def _connect(address: str, shared: Path) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise TokmillError(
            "TOKMILL_SCHEDULER is set, but Dask is not installed; "
            "install tokmill with its [dask] extra, or unset it"
        ) from None
    logging.getLogger("distributed").setLevel(logging.CRITICAL)
    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise TokmillError(
            f"TOKMILL_SCHEDULER: cannot reach {address} ({first_line(error)}); "
            "start the scheduler, or unset it to use local cores"
        ) from None
    try:
        client.wait_for_workers(1, timeout=WORKER_SECONDS)
    except TimeoutError:
        raise TokmillError(f"{address}: no workers; start one with dask worker") from None
    _check_workers(client, shared)
    return client


def _check_workers(client: Any, shared: Path) -> None:
    marker = shared / f"marker-{uuid.uuid4().hex}"
    write_text(marker, "")
    try:
        sees = client.run(marker.exists, on_error="return")
    finally:
        marker.unlink()
    # A lambda travels as code, so a worker that lacks tokmill answers with its ImportError.
    module = __name__
    theirs = client.run(
        lambda: __import__("importlib").import_module(module)._environment(), on_error="return"
    )
    for worker in sorted(theirs):
        if sees.get(worker) is not True:
            problem = f"does not see {shared.parent}; mount the project at that path"
        else:
            problem = difference(theirs[worker])
        if problem:
            raise TokmillError(f"Dask worker {worker} {problem}")


def difference(theirs: dict[str, str] | Exception) -> str:
    """How a worker's environment differs from this one, if it does."""
    if isinstance(theirs, Exception):
        return f"cannot load tokmill ({first_line(theirs)}); start it from the project's .venv"
    for name, ours in _environment().items():
        if theirs.get(name) != ours:
            return (
                f"has {name} {theirs.get(name)}, and this machine {ours}; "
                "start it again from the project's .venv"
            )
    return ""
