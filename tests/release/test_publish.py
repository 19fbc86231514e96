"""Releases, sent by the real client to a loopback server and loaded back by the real readers."""

import json
import re
import sys
from contextlib import chdir

import pytest
from helpers import EOS, odd_texts, real_texts

import tokmill
from tokmill.core.files import files_under

COMMIT = "POST .*/commit/"
LOAD_ROWS = """
import datasets, json
datasets.config.USE_PARQUET_EXPORT = False
datasets.disable_progress_bars()
print(json.dumps(list(datasets.load_dataset("me/rows", split="train")["input_ids"])))
"""


@pytest.fixture
def project(mill):
    mill.corpus(real_texts()[:40], clean={"holdout": "10%"}, name="c").bpe()
    mill.set(publish={"p": {"artifact": "tokenizers/m", "repo": "me/tok"}}).build()
    return mill


def upload(mill, *options, name="p", **more):
    said = mill.script("publish", name, "--upload", *options, **more)
    assert "Traceback" not in said and "hf_loopback" not in said
    return said


def release(mill, name="p"):
    return {
        path: file.read_bytes() for path, file in files_under(mill / "data/release" / name).items()
    }


def ours(files):
    return {path: content for path, content in files.items() if path != ".gitattributes"}


def rows(mill, **settings):
    chunks = {"corpus": "c", "tokenizer": "m", "format": "parquet", "length": 64} | settings
    mill.set(
        chunks={"k": chunks}, publish={"d": {"artifact": "chunks/k", "repo": "me/rows"}}
    ).build("chunks", "publish")
    return [row.tolist() for row in tokmill.open_chunks(mill / "data/chunks/k")]


def test_make_publish_builds_uploads_in_one_commit_and_then_has_nothing_to_do(mill, hub):
    mill.init().corpus(real_texts()[:40], clean={"holdout": "10%"}).bpe()
    mill.set(
        evaluate={"e": {"corpus": "c", "tokenizers": ["m"]}},
        publish={"p": {"artifact": "tokenizers/m", "repo": "me/tok", "tag": "v1"}},
    )
    said = mill.run("make", "publish", "DRY_RUN=1")
    assert "add    tokenizer.json" in said and "new private repo" in said and not hub.repos
    mill.run("make", "publish", "NAME=p")
    repo = hub.repos["model", "me/tok"]
    assert (
        repo.private
        and repo.messages[1:] == ["Publish tokenizers/m, built from c"]
        and repo.refs["v1"] == repo.refs["main"]
    )
    card, figures = (
        repo.files["README.md"].decode(),
        json.loads((mill / "data/reports/e/metrics.json").read_bytes()),
    )
    assert f"| {figures['m']['bytes_per_token']:.2f} |" in card and "vocab_size: 400" in card
    assert not any(
        hub.token.encode() in content or str(mill.folder).encode() in content
        for content in repo.files.values()
    )
    assert "up to date" in upload(mill) and len(repo.commits) == 2

    load = (
        "from transformers import AutoTokenizer as A; "
        "print(A.from_pretrained('me/tok', revision='v1').encode('one two'))"
    )
    assert mill.run(sys.executable, "-c", load).splitlines()[-1] == str(
        mill.library().encode("one two").ids
    )


def test_a_card_holds_no_corpus_text_and_no_local_path(mill):
    mill.write("secret-folder/in/a.txt", "confidential words " * 9)
    mill.write("secret-folder/chat.jinja", "{{ messages }}")
    source = {"path": str(mill / "secret-folder/in"), "name": "a|b`<i>"}
    mill.set(corpora={"c": {"sources": [source]}}).bpe(size=260)
    mill.set(
        tokenizers={"m": {"model": "m", "chat_template": str(mill / "secret-folder/chat.jinja")}}
    )
    mill.set(publish={"p": {"artifact": "tokenizers/m", "repo": "me/tok"}}).build()
    assert not any(
        b"secret" in content or b"confidential" in content for content in release(mill).values()
    )
    assert r"| `` a\|b`<i> `` |" in release(mill)["README.md"].decode()


def test_the_cards_tiktoken_snippet_and_the_probes_give_this_releases_ids(project, monkeypatch):
    monkeypatch.setenv("TIKTOKEN_CACHE_DIR", str(project / "tiktoken"))
    folder = project / "data/release/p"
    for split in ("gpt2", "o200k"):  # the second finds the first in tiktoken's cache
        project.bpe(size=900, words={"split": split}).build()
        snippet = re.findall(r"(?s)```python\n(.*?)```", (folder / "README.md").read_text())[1]
        with chdir(folder):
            exec(snippet, names := {})
        encode, judge = names["encoding"].encode, project.library()
        for text in [*real_texts()[50:60], *odd_texts(0, 200), f"a{EOS}"]:
            assert encode(text, allowed_special="all") == judge.encode(text).ids
    probes = json.loads((folder / "probes.json").read_bytes())
    assert (
        [each["ids"] for each in probes]
        == [project.auto().encode(each["text"]) for each in probes]
        != []
    )


@pytest.mark.parametrize(
    ("words", "reason"),
    [
        ({"split": "digits"}, "single regex"),
        ({"normalize": "nfc"}, "normaliser"),
        ({"split": "superword"}, "other ids"),
        ({"split": {"regex": r"\w*"}}, "match nothing"),
    ],
)
def test_the_tiktoken_file_is_left_out_with_the_reason(project, words, reason):
    assert reason in project.bpe(words=words).build()
    assert (
        "tokenizer.tiktoken" not in release(project)
        and reason.encode() in release(project)["README.md"]
    )


def test_chunks_load_with_load_dataset_and_only_our_own_stale_files_are_deleted(project, hub):
    repo = hub.create("dataset", "me/rows", {"notes.txt": b"mine"}, private=True)
    rows(project, shard_size=9000)
    upload(project, name="d")
    assert "train-00003.parquet" in repo.files
    expected = rows(project)
    assert "delete train-00003.parquet" in upload(project, "--dry-run", name="d")
    upload(project, name="d")
    assert repo.files == release(project, "d") | {"notes.txt": b"mine"} and len(repo.commits) == 3
    assert json.loads(project.run(sys.executable, "-c", LOAD_ROWS).splitlines()[-1]) == expected


def test_a_large_dataset_goes_in_several_commits_and_is_never_seen_mixed(project, hub):
    rows(project, shard_size=900)
    upload(project, name="d")
    repo = hub.repos["dataset", "me/rows"]
    first, old = len(repo.commits), release(project, "d")
    expected = rows(project, shard_size=1000, shuffle=1)
    hub.fail(COMMIT, 400, after=1)
    upload(project, name="d", ok=False)
    upload(project, name="d")
    seen = []
    for files in list(repo.commits.values())[first - 1 :]:
        folder = json.loads(files["release.json"])["folder"]
        assert f"path: {folder}train-*".encode() in files["README.md"]
        shards = {
            path.removeprefix(folder): content
            for path, content in files.items()
            if path.startswith(f"{folder}train-")
        }
        versions = [
            {path: content for path, content in each.items() if path.startswith("train-")}
            for each in (old, release(project, "d"))
        ]
        seen.append(versions.index(shards))
    assert seen == sorted(seen) and seen.count(0) > 2 and seen[-1] == 1
    assert len(ours(repo.files)) == len(release(project, "d"))
    assert json.loads(project.run(sys.executable, "-c", LOAD_ROWS).splitlines()[-1]) == expected


@pytest.mark.parametrize("fault", [503, "drop", "late"])
def test_a_commit_that_fails_or_only_seems_to_is_made_exactly_once(project, hub, fault):
    hub.fail(COMMIT, fault)
    upload(project)
    repo = hub.repos["model", "me/tok"]
    assert (
        not hub.faults[0]["times"]
        and len(repo.commits) == 2
        and ours(repo.files) == release(project)
    )


@pytest.mark.parametrize("trouble", ["outage", "concurrent"])
def test_after_an_outage_or_a_concurrent_commit_the_old_revision_is_whole_and_a_retry_finishes(
    project, hub, trouble
):
    project.hurry()
    upload(project)
    repo, old = hub.repos["model", "me/tok"], release(project)
    project.bpe(size=450).build()  # adding ids is fine
    if trouble == "outage":
        hub.fail(COMMIT, 503, times=100)
    else:
        hub.fail(COMMIT, lambda: repo.commit(repo.files | {"theirs.txt": b"x"}))
    assert ("HTTP 503" if trouble == "outage" else "someone else committed") in upload(
        project, ok=False
    )
    assert old.items() <= repo.files.items()
    hub.faults.clear()
    upload(project)
    assert release(project).items() <= repo.files.items() and ("theirs.txt" in repo.files) == (
        trouble == "concurrent"
    )


def test_moving_ids_is_refused_with_their_number_unless_allowed(project, hub):
    upload(project)
    repo, old = hub.repos["model", "me/tok"], project.library()
    project.bpe(words={"split": "o200k"}).build()
    moved = sum(
        old.id_to_token(index) != project.library().id_to_token(index) for index in range(400)
    )
    assert (
        f"{moved} of its 400 ids would move" in upload(project, ok=False) and len(repo.commits) == 2
    )
    upload(project, "--allow-id-changes")
    assert ours(repo.files) == release(project)


def test_a_tag_is_never_moved(project, hub):
    project.params["publish"]["p"]["tag"] = "v1"
    project.set().build("publish")
    upload(project)
    repo = hub.repos["model", "me/tok"]
    refs = dict(repo.refs)
    project.bpe(size=450).build()
    assert "never moved" in upload(project, ok=False) and repo.refs == refs
    project.params["publish"]["p"]["tag"] = "v2"
    project.set().build("publish")
    upload(project)
    assert repo.refs["v1"] == refs["v1"] != repo.refs["v2"] == repo.refs["main"]


def test_a_public_repo_and_a_missing_token_are_refused(project, hub):
    assert "hf auth login" in upload(project, ok=False, HF_TOKEN="") and not hub.log
    assert "add    tokenizer.json" in upload(project, "--dry-run", HF_TOKEN="") and not hub.log
    repo = hub.create("model", "me/tok")
    assert "is public" in upload(project, ok=False) and len(repo.commits) == 1
    repo.private = True
    upload(project)
    assert ours(repo.files) == release(project)


def test_a_stale_release_is_refused(project, hub):
    assert "the settings of models/m changed" in upload(project.bpe(size=450), ok=False)
    project.bpe().corpus(real_texts()[:30], clean={"holdout": "10%"}).build("corpora")
    assert "clean/c changed" in upload(project, ok=False)
    project.build()
    project.write("data/release/p/probes.json", "[]")
    assert "probes.json changed" in upload(project, ok=False) and not hub.log
    project.build()
    assert "uploaded" in upload(project)


def test_a_tokenizer_that_fails_a_gate_is_refused_and_the_other_is_published(project, hub):
    project.bpe("large", 1500).set(
        evaluate={
            "e": {
                "corpus": "c",
                "tokenizers": ["m", "large"],
                "gates": {"min_bytes_per_token": 2.4},
            }
        },
        publish={"q": {"artifact": "tokenizers/large", "repo": "me/large"}},
    )
    (project / "params.yaml").unlink()
    said = project.init().set().run("make", "publish", ok=False)
    assert "m is not published: it fails a gate" in said and list(hub.repos) == [
        ("model", "me/large")
    ]
