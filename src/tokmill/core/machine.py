"""What belongs to this machine and never shapes an output: cores, memory, the engine."""

import os
from pathlib import Path

from tokmill.core.errors import TokmillError
from tokmill.core.settings import parse_size


def _cgroup_limit(name: str) -> list[int]:
    """The numbers in a container's limit file; none if there is no limit."""
    try:
        return [int(word) for word in Path("/sys/fs/cgroup", name).read_text().split()]
    except (OSError, ValueError):
        return []


def workers() -> int:
    """TOKMILL_WORKERS, or the cores that this process may use."""
    if text := os.environ.get("TOKMILL_WORKERS"):
        if not text.isdecimal() or int(text) < 1:
            raise TokmillError(f"TOKMILL_WORKERS: expected a whole number above 0, not {text!r}")
        return int(text)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    if quota := _cgroup_limit("cpu.max"):
        return min(cores or 1, -(-quota[0] // quota[1]))
    return cores or 1


def memory() -> int:
    """TOKMILL_MEMORY, or three quarters of the memory that this process may use, in bytes."""
    if text := os.environ.get("TOKMILL_MEMORY"):
        try:
            return parse_size(text)
        except ValueError as error:
            raise TokmillError(f"TOKMILL_MEMORY: {error}") from None
    installed = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return min([installed, *_cgroup_limit("memory.max")]) * 3 // 4


def memory_per_worker() -> int:
    return max(1, memory() // workers())


def library_only() -> bool:
    """Whether TOKMILL_ENGINE asks that `tokenizers` do the work of our kernels."""
    return os.environ.get("TOKMILL_ENGINE") == "library"
