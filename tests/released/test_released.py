"""What users made with an earlier release keeps working.

The folders 0.1/ and 0.2/ are projects that `tokmill init` and `make` wrote, at the commits 6f055cd
and d7ee984. Never edit them.
"""

import json
import pickle
import re
import shutil
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest
from helpers import ROOT, Mill

import tokmill
from tokmill.chunks.rows import SEGMENT
from tokmill.commands.upgrade import template_files
from tokmill.pipeline.params import Params
from tokmill.pipeline.stages import STAGES

STORED = {release: Mill(Path(__file__).with_name(release)) for release in ("0.1", "0.2")}
PARAMS = {key: Params((each / "params.yaml").read_bytes()).data for key, each in STORED.items()}
ENTRIES = {
    key: [(stage, name) for stage in STAGES for name in params.get(stage.section, ())]
    for key, params in PARAMS.items()
}
# These say more than they did, or hold hashes of files that do.
GROWN = ("manifest.json", "examples.jsonl", "report.html", "README.md", "release.json")
NEW = ("tokenizer.gguf", "training.sketch")
NEW_FIGURES = ("interval", "lost_rate", "split_character_rate", "trained_on", "renyi_efficiency_2")


@pytest.fixture(params=STORED)
def release(request):
    return request.param


@pytest.fixture
def old(mill, release):
    mill.init()
    shutil.rmtree(mill / "stages")
    shutil.copytree(STORED[release].folder, mill.folder, dirs_exist_ok=True)
    mill.params, mill.scripts = json.loads(json.dumps(PARAMS[release])), mill / "stages"
    return mill


def content(mill, label):
    if label.startswith(("raw/", "clean/")):
        tables = map(
            pq.read_table, sorted((mill / "data" / label).glob("[!d]*.parquet"))
        )  # not dropped
        columns = ("text", "source", "messages", "tools")
        return [{key: each[key] for key in columns if key in each.column_names} for each in tables]
    grown = (*GROWN, *NEW, ".npy") if label == "chunks/text" else GROWN + NEW  # it had no segments
    if label.startswith("reports/"):  # these have more figures now
        read = {
            each: json.loads((mill / "data" / label / f"{each}.json").read_bytes())
            for each in ("metrics", "curve")
        }
        for figures in read["metrics"].values():
            for name in NEW_FIGURES:
                figures.pop(name, None)
        read["metrics"].get("u", {}).pop("by_script", None)  # 0.2 understated a Unigram model's
        return read
    found = {name: each for name, each in mill.hashes(label).items() if not name.endswith(grown)}
    for name in (each for each in found if each.startswith("segments/")):  # with one field more
        found[name] = np.load(mill / "data" / label / name)[[*SEGMENT.names[:5]]].tolist()
    return found


@pytest.mark.parametrize("scripts", ["old", "new"])
def test_each_stage_makes_the_same_from_stored_inputs(old, release, scripts):
    old.scripts = old.scripts if scripts == "old" else ROOT / "stages"
    for stage, name in ENTRIES[release]:
        label = f"{stage.folder}/{name}"
        shutil.rmtree(old / "data" / label)
        old.stage(stage.script, name)
        assert content(old, label) == content(STORED[release], label), label
        shutil.rmtree(old / "data" / label)
        shutil.copytree(STORED[release] / "data" / label, old / "data" / label)


def test_stored_chunks_and_tokenizers_open_whole(old):
    for name, entry in old.params["chunks"].items():
        if name in ("text", "mix"):
            continue
        rows = tokmill.open_chunks(old / "data/chunks" / name)
        found = {}
        for row in map(rows.row, range(len(rows))):
            for _, column, length, start, document, _ in row.segments.tolist():
                ids = found.setdefault(document, [])
                ids[start : start + length] = row.ids[column : column + length].tolist()
        texts, judge = old.texts(entry["corpus"]), old.library(entry["tokenizer"])
        assert sorted(found) == list(range(len(texts)))
        for number, text in enumerate(texts):
            if entry["corpus"] == "chats":
                assert all(line in judge.decode(found[number]) for line in text.split("\n"))
            else:
                expected = judge.encode(text, add_special_tokens=False).ids
                assert found[number][: len(expected)] == expected
    for name in old.params["tokenizers"]:
        text = old.texts("notes")[0]
        loaded = tokmill.load(old / "data/tokenizers" / name)
        assert loaded.encode(text) == old.auto(name).encode(text)
    assert "row 0 of" in old.tokmill("show", "chunks/text")


def test_tokenizers_that_release_0_2_pickled_still_load():
    stored, text = STORED["0.2"], "The miller мелет зерно."
    loaded = pickle.loads((stored / "tokenizers.pickle").read_bytes())
    for name, tokenizer in zip("bwu", loaded, strict=True):
        assert tokenizer.encode(text) == stored.library(name).encode(text).ids
    assert loaded[0].model_max_length == 9


def test_a_stored_release_is_uploaded_as_it_is(old, hub):
    said = old.tokmill("publish", "--upload")
    assert "me/b: uploaded" in said and "me/bin: uploaded" in said


def test_its_own_makefile_scripts_and_dvc_yaml_build_everything(old, release):
    old.forget()
    said = old.run("make")
    assert "upgrade" not in said
    for stage, name in ENTRIES[release]:
        label = f"{stage.folder}/{name}"
        assert content(old, label) == content(STORED[release], label), label


def test_upgrade_replaces_what_init_copied_and_names_what_was_edited(old, release):
    edited = (old / "stages/clean.py").read_text() + "# mine\n"
    old.write("stages/clean.py", edited)
    old.write("stages/chunk.py", (old / "stages/chunk.py").read_bytes().replace(b"\n", b"\r\n"))
    old.write("stages/mine.py", "print(1)")
    (old / "stages/count.py").unlink()
    said = old.tokmill("upgrade")
    assert "stages/clean.py has been edited" in said and "added stages/count.py" in said
    assert (old / "stages/clean.py").read_text() == edited and (old / "stages/mine.py").exists()
    assert (old / "params.yaml").read_bytes() == (STORED[release] / "params.yaml").read_bytes()
    differing = [n for n in template_files() if (old / n).read_text() != (ROOT / n).read_text()]
    assert differing == ["stages/clean.py"]
    old.build()

    (old / "stages/clean.py").rename(old / "clean.mine")  # as the warning advises
    assert "added stages/clean.py" in old.tokmill("upgrade")
    assert old.tokmill("upgrade") == "upgrade: up to date\n"


@pytest.mark.parametrize(
    ("before", "after", "told"),
    [
        ("  train_wordpiece:", "  other:", "wordpiece: dvc.yaml has no stage train_wordpiece"),
        (', "tokenizers.${key}"]', "]", "tokenizers.b.chat_template: dvc.yaml would miss"),
    ],
)
def test_what_its_dvc_yaml_cannot_track_is_named(old, before, after, told):
    old.write("dvc.yaml", (old / "dvc.yaml").read_text().replace(before, after))
    said = old.script("pin")
    assert told in said and said.count("run tokmill upgrade") == 1


def test_upgrade_waits_until_the_projects_environment_has_the_new_library(old, release, tmp_path):
    (old / ".venv").unlink()
    older = Mill(tmp_path / "older")
    older.write("bin/python3", "#!/bin/sh\necho 0.1.0\n")
    (older / "bin/python3").chmod(0o755)
    (old / ".venv").symlink_to(older.folder)
    said = old.tokmill("upgrade", ok=False)
    assert (old / "stages/pin.py").read_bytes() == (STORED[release] / "stages/pin.py").read_bytes()
    old.run("sh", "-c", re.search("run (ln .*), and", said)[1])
    assert "warning" not in old.tokmill("upgrade")
    assert (old / "stages/pin.py").read_bytes() == (ROOT / "stages/pin.py").read_bytes()
