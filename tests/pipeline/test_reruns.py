"""With real DVC: a change reruns what it affects, and nothing else."""

import json
import shutil

import pytest
from helpers import EOS, ROOT, Mill, jsonl, real_texts

AFTER_TRAINING = {"post_configure@m", "chunk@k", "publish@p"}


@pytest.fixture
def project(mill):
    mill.init().write("chat.jinja", "{{ messages }}")
    mill.corpus(real_texts()[:20]).corpus(real_texts()[20:30], name="d").bpe()
    return mill.set(
        wordpiece={"w": {"words": {"corpus": "d"}, "vocab_size": 300}},
        tokenizers={"m": {"model": "m", "eos_token": EOS, "chat_template": "chat.jinja"}},
        chunks={"k": {"corpus": "c", "tokenizer": "m"}},
        publish={"p": {"artifact": "tokenizers/m", "repo": "me/m"}},
    )


def test_a_changed_setting_or_file_reruns_only_what_it_affects(project):
    assert len(project.repro()) == 11
    assert project.repro() == set()
    project.params["bpe"]["m"]["vocab_size"] = 420
    assert project.set().repro() == {"train_bpe@m", *AFTER_TRAINING}
    project.params["bpe"]["m"]["words"]["split"] = {"regex": r" ?\w+"}
    assert project.set().repro() == {"count_bpe@m", "train_bpe@m", *AFTER_TRAINING}
    project.write("chat.jinja", "{{ messages[0] }}")
    assert project.repro() == AFTER_TRAINING
    project.write("d.jsonl", jsonl(real_texts()[20:31]))
    assert project.repro() == {"fetch@d", "clean@d", "count_wordpiece@w", "train_wordpiece@w"}
    assert (project / "d.jsonl").stat().st_nlink == 1


def test_edited_library_code_reruns_only_the_stages_that_import_it(project, tmp_path):
    library = shutil.copytree(ROOT / "src/tokmill", tmp_path / "library/tokmill")
    shutil.copytree(project / "stages", library / "template/stages")
    shutil.copy(project / "dvc.yaml", library / "template")
    project.repro()

    def edit(*names, line="EDITED = 1"):
        for name in names:
            with (library / name).open("a") as file:
                file.write(f"\n{line}\n")
        return project.repro(PYTHONPATH=library.parent)

    assert edit("commands/show.py", "report/page.py") == set()
    assert edit("pipeline/console.py", "core/errors.py", line="# a comment") == set()
    assert edit("clean/duplicates.py", "release/card.md.jinja") == {
        "clean@c",
        "clean@d",
        "publish@p",
    }
    assert edit("fetch/sources/source.py", "fetch/readers/text.py") == {"fetch@c", "fetch@d"}
    assert edit("train/merge/wordpiece.py") == {"train_wordpiece@w"}


def test_a_clone_without_the_source_files_pulls_and_rebuilds_nothing(mill, tmp_path):
    (tmp_path / "texts").mkdir()
    (tmp_path / "texts/a.jsonl").write_text(jsonl(real_texts()[:20]))
    source = {"path": "../texts/*.jsonl", "name": "a.b c"}
    mill.init().set(corpora={"c": {"sources": [source]}}).bpe(words={"weights": {"a.b c": 2}})
    mill.set(chunks={"k": {"corpus": "c", "tokenizer": "m"}}).repro()
    mill.dvc("remote", "add", "--default", "store", tmp_path / "store")
    mill.dvc("push")
    mill.commit()
    clone = Mill(tmp_path / "far/away")
    clone.run("git", "clone", "-q", mill.folder, ".")
    (clone / ".venv").symlink_to((mill / ".venv").resolve())
    clone.dvc("pull")
    said = clone.dvc("repro")
    assert said.count("Running stage") == 1 and "keeping its pin" in said
    assert clone.hashes() == mill.hashes() and clone.run("git", "status", "--porcelain") == ""


def test_experiments_metrics_and_plots_compare_two_sizes(mill):
    mill.init().corpus(real_texts()[:60], clean={"holdout": "20%"}).bpe()
    mill.set(evaluate={"e": {"corpus": "c", "tokenizers": ["m"]}}).repro()
    mill.commit()
    mill.dvc("exp", "run", "-S", "bpe.m.vocab_size=700")
    changes = json.loads(mill.dvc("metrics", "diff", "--json"))["data/reports/e/metrics.json"]
    assert changes["m.vocab_size"]["diff"] == 300 and changes["m.bytes_per_token"]["diff"] > 0
    plot = json.loads(
        mill.dvc("plots", "diff", "--show-vega", "--targets", "data/reports/e/curve.json")
    )
    assert {(each["rev"], each["vocab_size"]) for each in plot["data"]["values"]} >= {
        ("HEAD", 400),
        ("workspace", 700),
    }
