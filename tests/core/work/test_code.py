"""A code hash follows what code does, and a task's key follows its arguments."""

import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
from helpers import ROOT

from tokmill.core.work import code
from tokmill.core.work.keys import Stored
from tokmill.core.work.saved import Work

FILES = {
    "main.py": "import tools.first\n",
    "tools/__init__.py": "",
    "tools/first.py": "def f(x):\n    from . import second\n    return x + 1\n",
    "tools/second.py": "from .third import VALUE\n",
    "tools/third.py": "VALUE = 1\n",
    "tools/unused.py": "",
}


def hash_of(folder, files):
    """In a new process, as a stage would work it out."""
    for name, text in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)
    script = (
        "import pathlib, tokmill.core.work.code as c; print(c.code_hash(pathlib.Path('main.py')))"
    )
    return subprocess.check_output([sys.executable, "-c", script], cwd=folder)


@pytest.mark.parametrize(
    ("name", "text", "changes"),
    [
        (
            "tools/third.py",
            '"""A docstring."""\n\nVALUE = (1)  # a comment\n"And a note."\n',
            False,
        ),
        ("tools/unused.py", "VALUE = 2\n", False),
        ("tools/third.py", "VALUE = 2\n", True),
        ("tools/third.py", "VALUE = 1.0\n", True),
        ("tools/third.py", "VALUE = True\n", True),
        ("tools/third.html.jinja", "text", True),
        ("tools/__init__.py", "VALUE = 2\n", True),
    ],
)
def test_only_what_code_does_counts_through_any_import(tmp_path, name, text, changes):
    assert (hash_of(tmp_path, FILES) != hash_of(tmp_path, {name: text})) == changes


def test_a_stage_depends_on_the_packages_that_it_imports_and_on_no_others():
    fetch, train = (code.closure(ROOT / f"stages/{name}.py")[1] for name in ("fetch", "train_bpe"))
    assert "datasets" in fetch and "datasets" not in train and "numba" in train
    assert all(code.installed(each)[0].isdigit() for each in ("w3lib", "yaml"))


@dataclass(frozen=True)
class Seen:
    text: str


def echo(folder: Path, value: object) -> Seen:
    return Seen(repr(value))


def test_a_task_runs_again_for_other_arguments_but_not_for_another_place(tmp_path):
    work = Work("x/y", tmp_path)
    for value in (1, 1.0, True, "1", [1], Stored(Path("a"), "1"), Stored(Path("a"), "2")):
        assert work.run(echo, [(value,)])[0].result == Seen(repr(value))
    work.run(echo, [(Stored(Path("b"), "2"),)])
    assert work.reused(echo) == [False] * 7 + [True]
    with pytest.raises(TypeError, match="cannot be in a task's key"):
        work.run(echo, [(Path("a"),)])


@pytest.mark.parametrize("line", ["import tokmill", "from tokmill import train_bpe"])
def test_a_users_script_depends_on_the_python_api_and_our_stages_do_not(tmp_path, line):
    (tmp_path / "mine.py").write_text(line)
    assert code.PACKAGE / "train/merge/bpe.py" in code.closure(tmp_path / "mine.py")[0]
    assert code.PACKAGE / "__init__.py" not in code.closure(ROOT / "stages/clean.py")[0]


def test_a_script_of_release_0_1_depends_on_the_code_behind_its_old_names():
    files, _ = code.closure(ROOT / "tests/released/0.1/stages/train_bpe.py")
    assert files >= code.closure(ROOT / "stages/train_bpe.py")[0] - {ROOT / "stages/train_bpe.py"}
