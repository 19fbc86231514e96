"""The whole `make` in a project from `tokmill init`, beside that of release 0.2."""

import os
import re
import shutil
import sys
from functools import partial
from itertools import count

from benchmarks import corpus
from benchmarks.bench import SIZE
from benchmarks.releases import released
from benchmarks.runner import Entry, run


def projects(bench):
    """For each tool: its name, its project's folder, and a function that makes that afresh."""
    source = corpus.ensure(bench.corpora, "mixed")

    def init(python, project):
        shutil.rmtree(project, ignore_errors=True)
        run([python, "-m", "tokmill", "init", project, "--from", source], bench.folder)
        os.sync()

    pythons = {"tokmill": sys.executable, "release 0.2": released(bench) / ".venv/bin/python"}
    for name, python in pythons.items():
        project = bench.folder / f"project-{name.replace(' ', '-')}"
        yield name, project, partial(init, python, project)


def rerun(bench):
    def new_size(project, sizes):
        settings = (project / "params.yaml").read_text()
        changed = re.sub(r"vocab_size: \d+", f"vocab_size: {next(sizes)}", settings)
        (project / "params.yaml").write_text(changed)
        os.sync()

    entries = []
    for name, project, init in projects(bench):
        init()
        run(["make"], project)
        prepare = partial(new_size, project, count(SIZE - 1, -1))
        entries.append(Entry(name, [["make", "-C", project]], prepare))
    yield "Make an init project on mixed.jsonl, after a new vocab_size", entries
    yield (
        "Make an init project on mixed.jsonl, with nothing to do",
        [each._replace(prepare=os.sync) for each in entries],
    )


def first_make(bench):
    entries, empty = [], bench.folder / "empty-cache"

    def forget_all(init):
        shutil.rmtree(empty, ignore_errors=True)
        init()

    for name, project, init in projects(bench):
        init()
        run(command := ["make", "-C", project], project)  # so that the usual cache is warm
        cold = ["env", f"XDG_CACHE_HOME={empty}", *command]
        entries += [
            Entry(name, [command], init),
            Entry(f"{name}, compiling its kernels", [cold], partial(forget_all, init)),
        ]
    yield "Make an init project on mixed.jsonl, from nothing", entries
