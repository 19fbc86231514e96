"""Nothing is built from a file that changes under the pipeline."""

import gzip

import pytest
from helpers import EOS, RAW, jsonl, real_texts

from tokmill.core.errors import TokmillError
from tokmill.fetch import shard_writer
from tokmill.fetch.sources import local
from tokmill.fetch.sources.source import Source

FIRST, SECOND = real_texts()[:100], [text.swapcase() for text in real_texts()[:140]]


def swap_after_the_first_shard(monkeypatch, swap):
    write = shard_writer.write_shard

    def swapping(*arguments):
        write(*arguments)
        monkeypatch.setattr(shard_writer, "write_shard", write)
        swap()

    monkeypatch.setattr(shard_writer, "write_shard", swapping)


@pytest.mark.parametrize("how", ["in place", "by rename", "and put back", "cut off"])
@pytest.mark.parametrize("name", ["a.jsonl", "a.jsonl.gz"])
def test_a_file_that_changes_while_it_is_read_is_named_and_never_mixed(
    mill, monkeypatch, name, how
):
    def content(texts):
        return gzip.compress(jsonl(texts).encode(), 0) if name.endswith("gz") else jsonl(texts)

    def swap():
        if how == "by rename":
            (mill / name).unlink()
        mill.write(name, content(SECOND)[: 99 if how == "cut off" else None])
        if how == "and put back":
            mill.write(name, content(FIRST))

    mill.write(name, content(FIRST))
    mill.set(corpora={"c": {"sources": [{"path": name, "shard_size": "50KB"}], "clean": RAW}})
    swap_after_the_first_shard(monkeypatch, swap)
    with pytest.raises(TokmillError, match=f"^{name}: changed while"):
        mill.build()
    assert not (mill / "data/raw/c").exists()
    mill.write(name, content(FIRST))
    mill.build()
    assert mill.texts() == FIRST


def test_a_new_file_of_many_shards_is_not_hashed_again_for_each(tmp_path, monkeypatch):
    (path := tmp_path / "a.jsonl").write_text(jsonl(["one"]) * 300_000)
    (file,) = local.list_files(path, Source(path=str(path), shard_size="1KB"), tmp_path / "hashes")
    monkeypatch.setattr(local, "file_hash", lambda _: pytest.fail("hashed again"))
    with file.open() as stream:
        assert stream.readline().decode() == jsonl(["one"])
    path.write_text(jsonl(["two"]) * 300_000)
    with pytest.raises(TokmillError, match="changed while"), file.open():
        pass


@pytest.mark.parametrize("left", [b"", b"other documents"])
def test_an_interrupted_runs_shards_are_reused_only_if_they_are_right(mill, left):
    mill.write("a.jsonl.gz", gzip.compress(jsonl(FIRST).encode()))
    source = {"path": "a.jsonl.gz", "shard_size": "50KB"}
    mill.set(corpora={"c": {"sources": [source], "clean": RAW}}).build()
    before, (done,) = mill.hashes(), (mill / ".tokmill/work/read_input").glob("*/done.json")
    part = done.parent.rename(done.parent.with_suffix(".part"))
    for name in ("00001.parquet", "00099.parquet"):
        (part / name).unlink(missing_ok=True)
        (part / name).write_bytes(left and (part / "00000.parquet").read_bytes())
    mill.build()
    assert mill.hashes() == before and not (done.parent / "00099.parquet").exists()


@pytest.mark.parametrize(
    ("file", "script", "name"),
    [
        ("c.jsonl", "fetch", "c"),
        ("t.jinja", "post_configure", "m"),
        ("t.json", "fetch_pretrained", "p"),
    ],
)
def test_a_change_since_the_pin_stops_a_stage_under_dvc_but_not_alone(mill, file, script, name):
    mill.init().corpus(FIRST[:5]).bpe().build()
    mill.write("t.jinja", "{{ messages }}")
    mill.write("t.json", (mill / "data/models/m/tokenizer.json").read_bytes())
    tokenizer = {"model": "m", "eos_token": EOS, "chat_template": "t.jinja"}
    mill.set(tokenizers={"m": tokenizer}, pretrained={"p": {"path": "t.json"}}).script("pin")
    with (mill / file).open("a") as stream:
        stream.write("\n")
    said = mill.dvc("repro", "--single-item", f"{script}@{name}", ok=False)
    assert f"{file}: changed since the stage pin ran" in said and "dvc checkout" not in said
    assert not (mill / ".dvc/cache/runs").exists()
    mill.script(script, name)
