"""The README's commands run as they stand, with tokmill installed outside the checkout."""

import os
import re
import subprocess
import sys
import sysconfig

import pytest
from helpers import ROOT, Mill, hub_repo, jsonl, real_texts

COMMANDS = "".join(re.findall(r"(?s)```sh\n(.*?)```", (ROOT / "README.md").read_text("utf-8")))


@pytest.fixture
def source(tmp_path):
    """A repository with the checkout's files."""
    copy = Mill(tmp_path / "source")
    listed = subprocess.check_output(["git", "ls-files", "-co", "--exclude-standard"], cwd=ROOT)
    for name in listed.decode().splitlines():
        if (ROOT / name).is_file():
            copy.write(name, (ROOT / name).read_bytes())
    copy.run("git", "init", "-q")
    copy.commit()
    return copy.folder


def follow(mill, commands, target):
    """In a new environment, which borrows its dependencies, but not tokmill, from this one."""
    venv = mill.folder.parent / "my venv"
    mill.run(sys.executable, "-m", "venv", "--without-pip", venv)
    site = next(venv.glob("lib/*/site-packages"))
    (site / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    mill.env["PATH"] = f"{venv / 'bin'}{os.pathsep}{os.environ['PATH']}"
    mill.write("texts/a.jsonl", jsonl({"id": "x", "body": text} for text in real_texts()[:80]))
    pip = 'pip() { python -m pip -q "$@" --no-deps --no-build-isolation --ignore-installed; }\n'
    said = mill.run("sh", "-ec", pip + commands.replace("/path/to/tokmill", str(target)))
    demo = Mill(mill / "demo")
    assert "field body" in said
    assert (demo / "dvc.yaml").read_bytes() == (ROOT / "dvc.yaml").read_bytes()
    assert str(site) in demo.run("sh", "stages/run", "-c", "import tokmill as t; print(t.__file__)")
    assert "No rule" in demo.run("make", "test", ok=False)
    return demo, said


def test_from_a_wheel_it_compares_tokenizers_and_builds_a_project(mill, source):
    assert all(hub_repo(name) in COMMANDS for name in ("gpt2", "smol-base", "t5"))
    mill.run(sys.executable, "-m", "pip", "wheel", "--no-deps", "--no-build-isolation", source)
    demo, said = follow(mill, COMMANDS, next(mill.folder.glob("*.whl")))
    assert re.search(r"(?m)^gpt2 +50,257 +[\d,]+ +\d\.\d\d +0% +100%$", said)
    assert demo.manifest("chunks/main")["train"]["rows"] > 0
    assert (demo / "data/reports/main/report.html").exists()


def test_a_git_url_installs_what_makes_a_project(mill, source):
    """pip makes the same wheel of it, so nothing is built again."""
    commands = re.sub(r"(?m)^(tokmill compare|make) .*\n", "", COMMANDS)
    demo, _ = follow(mill, commands, f"git+file://{source}")
    assert "train_bpe@main" in demo.run("make", "plan")
