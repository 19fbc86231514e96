"""What belongs to this machine and never shapes an output: cores, memory, the engine."""

import os
from contextlib import suppress
from pathlib import Path

from tokmill.core.errors import TokmillError
from tokmill.core.settings import parse_size

SYSTEM = Path("/")


def _groups(controller: str) -> list[Path]:
    """The folders of this process's cgroup and of those above it, in version 1 or 2."""
    root = SYSTEM / "sys/fs/cgroup"
    found = [root, root / controller]  # a container may see its own group as the top
    with suppress(OSError, ValueError):
        for line in (SYSTEM / "proc/self/cgroup").read_text().splitlines():
            _, controllers, name = line.split(":", 2)
            if not controllers or controller in controllers.split(","):
                inner = Path(name.lstrip("/"))
                found += [root / controllers / each for each in (inner, *inner.parents)]
    return found


def _limits(controller: str, *names: str) -> list[list[int]]:
    """The numbers in some files, for each group that sets a limit in them."""
    found = []
    for folder in _groups(controller):
        with suppress(OSError, ValueError):  # no limit is no file, or `max`, or -1
            numbers = [int(word) for name in names for word in (folder / name).read_text().split()]
            if min(numbers) > 0:
                found.append(numbers)
    return found


def workers() -> int:
    """TOKMILL_WORKERS, or the cores that this process may use."""
    if text := os.environ.get("TOKMILL_WORKERS"):
        if not text.isdecimal() or int(text) < 1:
            raise TokmillError(f"TOKMILL_WORKERS: expected a whole number above 0, not {text!r}")
        return int(text)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    quotas = _limits("cpu", "cpu.max") + _limits("cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us")
    return min([cores or 1, *(-(-quota // period) for quota, period in quotas)])


def stated_memory() -> int | None:
    """TOKMILL_MEMORY, in bytes."""
    text = os.environ.get("TOKMILL_MEMORY")
    try:
        return parse_size(text) if text else None
    except ValueError as error:
        raise TokmillError(f"TOKMILL_MEMORY: {error}") from None


def memory() -> int:
    """TOKMILL_MEMORY, or three quarters of the memory that this process may use, in bytes."""
    if stated := stated_memory():
        return stated
    installed = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    limits = _limits("memory", "memory.max") + _limits("memory", "memory.limit_in_bytes")
    return min([installed, *(limit for (limit,) in limits)]) * 3 // 4


def memory_per_worker() -> int:
    return max(1, memory() // workers())


def library_only() -> bool:
    """Whether TOKMILL_ENGINE asks that `tokenizers` do the work of our kernels."""
    return os.environ.get("TOKMILL_ENGINE") == "library"
