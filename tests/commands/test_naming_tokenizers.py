"""`show` and `export` take the same names for a tokenizer."""

import shutil

import pytest
from helpers import hub_repo, real_texts

from tokmill.commands.export import export
from tokmill.commands.show import show


@pytest.fixture
def project(mill, monkeypatch):
    mill.corpus(real_texts()[:3]).bpe(size=300).build()
    monkeypatch.chdir(mill.folder)
    monkeypatch.setenv("COLUMNS", "200")
    return mill


def shown(*arguments):
    show([*arguments], range(3), "train", False)


def test_a_built_name_a_folder_and_a_file_give_the_same(project, capsys, monkeypatch):
    monkeypatch.setenv("HOME", str(project.folder))
    shutil.copytree("data/tokenizers/m", "copy")
    names = ["tokenizers/m", "~/copy", "copy/tokenizer.json", "data/tokenizers/m/tokenizer.json"]
    capsys.readouterr()
    shown(*names, "the mill")
    said = capsys.readouterr().out
    assert said.count(" ".join(map(str, project.library().encode("the mill").ids))) == 4
    assert [line.split()[0] for line in said.splitlines()[::3]] == ["m", "copy", *names[2:]]
    for number, name in enumerate(names):
        export("tiktoken", name, f"{number}.tiktoken", False)
    assert len({path.read_bytes() for path in project.folder.glob("*.tiktoken")}) == 1


def test_show_takes_a_hub_name(project, capsys):
    shown(hub_repo("gpt2"), "tokenizers/m", "Hello world")
    assert "15496 995" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("arguments", "told"),
    [
        (["tokenizers/mm", "a"], ["did you mean tokenizers/m", "a file or a Hub repo"]),
        (["tokenizer/m", "a"], ["did you mean tokenizers/m", "as a Hub repo"]),
        (["tokenizers/m"], ["give a text too"]),
        (["tokenizers/m", "data", "a"], ["data has no tokenizer.json"]),
    ],
)
def test_a_wrong_name_gets_advice(project, hub, arguments, told):
    said = project.tokmill("show", *arguments, ok=False)
    assert all(each in said for each in told) and "Traceback" not in said
