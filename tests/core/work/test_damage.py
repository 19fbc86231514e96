"""Whatever is cached or saved is checked, and made again if it is bad."""

import os
import shutil
import sys

import numpy as np
import pytest
from helpers import real_texts

from tokmill.core.cache import cache_folder
from tokmill.core.files import files_under
from tokmill.encode.encoder import Encoder


@pytest.fixture
def project(mill):
    return mill.corpus(real_texts()[:20]).bpe().set(chunks={"k": {"corpus": "c", "tokenizer": "m"}})


def test_cut_off_files_in_the_users_cache_are_made_again(project, tmp_path):
    project.build("corpora", "bpe")
    project.script("count", "m")
    before = project.hashes()
    cache = shutil.copytree(
        cache_folder(""), tmp_path / "tokmill", ignore=shutil.ignore_patterns("wheels")
    )
    assert {"kernels", "classes", "code"} <= {each.name for each in cache.iterdir()}
    for path in files_under(cache).values():
        os.truncate(path, path.stat().st_size // 16 * 8)
    shutil.rmtree(project / ".tokmill")
    project.script("count", "m", XDG_CACHE_HOME=tmp_path)
    assert project.hashes() == before


def test_another_kind_of_processor_compiles_its_own_kernels(mill):
    script = (
        "from tokmill.chunks.blocks import np, copy_runs; import sys; a = np.ones(1, int); "
        "copy_runs(a, a * 0, a + 0, a * 0, a); print('numba' in sys.modules)"
    )
    runs = [
        mill.run(sys.executable, "-c", script, XDG_CACHE_HOME=mill / "cache", **more)
        for more in ({}, {"NUMBA_CPU_NAME": "generic"}, {})
    ]
    assert runs == ["True\n", "True\n", "False\n"]


def zeroed(path):
    """As a power loss can leave it: with its size and its time."""
    status = path.stat()
    path.write_bytes(bytes(status.st_size))
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


@pytest.mark.parametrize(
    ("files", "damage"),
    [
        ("work/*/*/done.json", lambda path: path.write_text("{}")),
        ("work/*/*/done.json", lambda path: path.write_text("[1]")),
        (
            "work/*/*/done.json",
            lambda path: path.write_text(path.read_text().replace(": 20", ": 21")),
        ),
        ("work/*/*/*.parquet", lambda path: path.write_bytes(b"")),
        ("work/*/*/*.bin", zeroed),
        ("hashes/*", lambda path: path.write_text("[]")),
    ],
)
def test_damaged_saved_work_is_done_again(project, monkeypatch, files, damage):
    monkeypatch.setattr("tokmill.core.cache.SETTLED_NS", 0)
    project.build()
    before, paths = project.hashes(), list((project / ".tokmill").glob(files))
    for path in paths:
        damage(path)
    shutil.rmtree(project / ".tokmill/work/pack_shards")  # so that the saved ids are read
    project.build()
    assert paths and project.hashes() == before


def test_an_output_edited_in_place_is_noticed_and_built_again(project):
    (project / "params.yaml").unlink()
    project.init().set().repro()
    before, shard = project.hashes(), project / "data/chunks/k/train-00000.npy"
    manifest = project / "data/tokenizers/m/manifest.json"
    for then in ("nothing", "checkout", "delete"):
        for path in (shard, manifest):
            path.chmod(0o644)
        np.load(shard, mmap_mode="r+")[0, :9] = 7
        with manifest.open("a") as stream:
            stream.write(" ")
        for path in (shard, manifest):
            path.chmod(0o444)
        if then == "checkout":
            project.dvc("checkout", "--force")
        elif then == "delete":
            shutil.rmtree(project / "data/chunks")
        said = project.run("make")
        assert project.hashes() == before, then
        shutil.rmtree(project / "data/chunks")
        project.dvc("checkout")
        assert project.hashes() == before, then
        assert "edited in place" in said or shard.stat().st_nlink == 1  # where DVC copies


def test_after_a_failed_stage_dvc_checkout_brings_the_last_output_back(mill):
    mill.init().corpus(["one", "two"]).repro()
    before = mill.hashes("raw")
    mill.write("c.jsonl", "{broken")
    assert "dvc checkout brings the last good one back" in mill.dvc("repro", ok=False)
    mill.dvc("checkout")
    assert mill.hashes("raw") == before


def test_the_library_engine_reuses_no_shard_that_our_kernels_made(project, monkeypatch):
    project.build()
    right, fast = project.hashes(), Encoder._encode_fast

    def wrong(self, texts, word_starts):
        encoded = fast(self, texts, word_starts)
        encoded.documents.ids[-1] += len(texts.data) > 20_000  # where the safety net never looks
        return encoded

    project.forget()
    monkeypatch.setattr(Encoder, "_encode_fast", wrong)
    project.build()
    assert project.hashes() != right
    monkeypatch.setenv("TOKMILL_ENGINE", "library")
    assert "reused" not in project.stage("count", "m") + project.stage("chunk", "k")
    assert project.hashes() == right
