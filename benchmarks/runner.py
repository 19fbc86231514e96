"""Time whole processes, taking turns, and compare what they wrote."""

import os
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NamedTuple

import psutil

# A child inherits its parent's peak memory, so a small process stands between, and reports it.
LAUNCHER = """
import os, sys
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ), 0)
print("\\npeak", usage.ru_maxrss * 1024)
sys.exit(status != 0)
"""
LONG_SECONDS = 40  # a run that takes longer is not repeated, unless all rounds are asked for


class Entry(NamedTuple):
    name: str
    commands: list[list[str]]
    prepare: Callable[[], None]  # before each run, and not timed
    compare: Callable[[], str] = str  # says how its output relates to tokmill's
    routes: Sequence[list[list[str]]] = ()  # other commands for the same job


def run(command, cwd, env=None):
    """Seconds, the peak memory of the process and its children together, and what it printed."""
    env = {key: value for key, value in os.environ.items() if key != "PYTHONDONTWRITEBYTECODE"} | (
        env or {}
    )
    peak, done = 0, threading.Event()

    def watch():
        nonlocal peak
        while not done.wait(0.25):
            with suppress(psutil.Error):
                top = psutil.Process(process.pid)
                peak = max(
                    peak,
                    sum(each.memory_info().rss for each in top.children(recursive=True)),
                )

    with tempfile.TemporaryFile("w+") as output:
        start = time.perf_counter()
        process = subprocess.Popen(
            [sys.executable, "-S", "-c", LAUNCHER, *map(str, command)],
            cwd=cwd,
            env=env,
            stdout=output,
            stderr=output,
        )
        threading.Thread(target=watch, daemon=True).start()
        status, seconds = process.wait(), time.perf_counter() - start
        done.set()
        output.seek(0)
        said, _, own_peak = output.read().rpartition("\npeak ")
    if status:
        raise subprocess.CalledProcessError(status, command, said)
    return seconds, max(peak, int(own_peak)), said


def refusal(output):
    lines = output.strip().splitlines()
    return next((line for line in reversed(lines) if "Error" in line), lines[-1])[:70]


def quickest(entry, cwd):
    """The entry with its quickest route, by one try of each."""

    def seconds(commands):
        entry.prepare()
        try:
            return sum(run(command, cwd)[0] for command in commands)
        except subprocess.CalledProcessError:
            return float("inf")

    if not entry.routes:
        return entry
    return entry._replace(commands=min([entry.commands, *entry.routes], key=seconds))


def race(entries, cwd, rounds, repeat_long):
    """Medians. tokmill's entries come first, since the others are compared with their output."""
    entries = [quickest(each, cwd) for each in entries]
    times, memory, notes = {each.name: [] for each in entries}, {}, {}
    for _ in range(rounds):
        for entry in entries:
            seen = times[entry.name]
            if entry.name in notes and (not seen or (seen[0] > LONG_SECONDS and not repeat_long)):
                continue
            entry.prepare()
            try:
                results = [run(command, cwd) for command in entry.commands]
            except subprocess.CalledProcessError as error:
                if entry.name.startswith("tokmill"):
                    raise SystemExit(error.output) from None
                print(f"{entry.name}: {refusal(error.output)}", file=sys.stderr)
                notes[entry.name] = "refuses this tokenizer"
                continue
            seen.append(sum(each[0] for each in results))
            memory[entry.name] = max(memory.get(entry.name, 0), *(each[1] for each in results))
            if entry.name not in notes:
                reuse = dict.fromkeys(each[2].partition("; reused ")[2].strip() for each in results)
                notes[entry.name] = entry.compare() or ", ".join(
                    f"reused {each}" for each in reuse if each
                )
    return [
        {
            "tool": name,
            "seconds": round(statistics.median(seen), 3) if seen else None,
            "runs": len(seen),
            "megabytes": round(memory.get(name, 0) / 1e6),
            "output": notes[name],
        }
        for name, seen in times.items()
    ]
