"""Every packing and format gives back the documents, and the manifest's counts add up."""

import json
import random
import shutil
import struct
from collections import defaultdict

import numpy as np
import pyarrow.parquet as pq
import pytest
from helpers import EOS, Mill, odd_text, odd_texts, real_texts

import tokmill
from tokmill.chunks import order as ordering
from tokmill.core.errors import TokmillError

ID_FORMATS = ["npy", "parquet", "megatron", "llmc", "bin"]
COMBINATIONS = [
    (packing, kind, tail)
    for packing in ("concat", "best_fit", "windows", "none")
    for kind in ID_FORMATS
    for tail in (None, "keep", "drop")
    if (packing, kind) != ("none", "npy")
    and (tail is None or (packing == "concat" and (kind, tail) != ("npy", "keep")))
] + [("best_fit", "parquet", "pad"), ("windows", "megatron", "pad")]


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    rng = random.Random(0)
    texts = [
        rng.choice([odd_text(rng), rng.choice(real_texts())[: rng.randint(1, 400)]])
        for _ in range(150)
    ]
    texts += ["", f"spelled {EOS} and <|pad|> [SEP]", real_texts()[0], "x" * 300]
    mill = Mill(tmp_path_factory.mktemp("chunks")).corpus(
        texts, clean={"min_chars": 0, "holdout": "15%"}, shard_size="4KB"
    )
    mill.bpe(special_tokens=[EOS, "<|pad|>"]).set(
        wordpiece={"w": {"words": {"corpus": "c", "split": "whitespace"}, "vocab_size": 500}}
    )
    mill.set(
        tokenizers={
            "w": {"model": "w"},
            "bos": {
                "model": "m",
                "eos_token": EOS,
                "bos_token": "<|pad|>",
                "pad_token": "<|pad|>",
                "add_bos": True,
            },
        }
    )
    mill.build()
    return mill


def chunk(mill, **settings):
    mill.set(chunks={"k": {"corpus": "c", "tokenizer": "m", "length": 32} | settings}).build(
        "chunks"
    )
    return mill.manifest("chunks/k")


def stored_rows(path, manifest, segments):
    """Read with nothing but the format's own layout."""
    kind, dtype, length = (
        manifest["settings"]["format"],
        manifest["dtype"],
        manifest["settings"]["length"],
    )
    if kind == "npy":
        assert np.load(path).dtype == dtype and np.load(path).shape[1] == length
        return np.load(path).tolist()
    if kind == "parquet":
        table = pq.read_table(path).to_pydict()
        assert [sum(each) for each in table["seq_lengths"]] == [
            len(each) for each in table["input_ids"]
        ]
        return table["input_ids"]
    ids = np.fromfile(path, dtype, offset=1024 * (kind == "llmc"))
    if kind == "llmc":
        assert np.fromfile(path, np.int32, 256).tolist() == [20240520, 1, len(ids)] + [0] * 253
    if kind == "megatron":
        index = path.with_suffix(".idx").read_bytes()
        lengths = np.frombuffer(index, np.int32, struct.unpack_from("<Q", index, 18)[0], 34)
    elif manifest["settings"]["packing"] == "none":
        lengths = segments["length"]
    else:
        lengths = [length] * -(-len(ids) // length)
    return [row.tolist() for row in np.split(ids, np.cumsum(lengths)[:-1])]


def read(mill, split="train"):
    """The rows, and each document's stretches as (start, ids), in the order of the rows."""
    manifest, folder = mill.manifest("chunks/k"), mill / "data/chunks/k"
    rows, stretches = [], defaultdict(list)
    for shard in manifest[split]["shards"]:
        segments = np.load((folder / "segments" / shard["file"]).with_suffix(".npy"))
        found = stored_rows(folder / shard["file"], manifest, segments)
        for row, column, length, start, document, _ in segments.tolist():
            stretches[document].append((start, found[row][column : column + length]))
        rows += found
    return rows, stretches


def joined(stretches):
    ids = []
    for start, part in sorted(stretches):
        assert start <= len(ids) and ids[start:] == part[: len(ids) - start]
        ids[start:] = part
    return ids


def encoded(mill, split="train", suffix="", name="m"):
    tokenizer = mill.library(name)
    tokenizer.encode_special_tokens = True
    return [
        tokenizer.encode(text + suffix, add_special_tokens=False).ids
        for text in mill.texts(split=split)
    ]


@pytest.mark.parametrize(("packing", "kind", "tail"), COMBINATIONS)
def test_the_documents_can_be_rebuilt(project, packing, kind, tail):
    rng = random.Random(f"{packing}{kind}{tail}")
    seed, length = rng.choice([None, 7]), rng.choice([5, 32, 100])
    manifest = chunk(
        project,
        packing=packing,
        format=kind,
        tail=tail,
        shuffle=seed,
        length=length,
        separator="eos",
        shard_size=rng.choice([900, 10**6]),
    )
    for split in ("train", "heldout"):
        documents, counts = [[*ids, 0] for ids in encoded(project, split)], manifest[split]
        rows, stretches = read(project, split)
        rebuilt = [joined(stretches.get(index, [])) for index in range(len(documents))]
        assert counts["dropped"] == (sum(map(len, documents)) % length if tail == "drop" else 0)
        assert sum(map(len, rebuilt)) == sum(map(len, documents)) - counts["dropped"]
        assert all(
            ours == whole[: len(ours)] for ours, whole in zip(rebuilt, documents, strict=True)
        )
        assert (counts["documents"], counts["rows"]) == (len(documents), len(rows))
        assert counts["tokens"] - counts.get("overlap", 0) == sum(map(len, documents))
        assert sum(map(len, rows)) == counts["tokens"] + counts["padding"] - counts["dropped"]
        assert packing == "none" or max(map(len, rows)) <= length
        if packing == "best_fit":
            for index, ids in enumerate(documents):
                assert [len(part) for _, part in sorted(stretches[index])] == [
                    min(length, len(ids) - at) for at in range(0, len(ids), length)
                ]
        opened = tokmill.open_chunks(project / "data/chunks/k", split)
        assert [
            opened[index][: len(row)].tolist() for index, row in enumerate(rows)
        ] == rows and len(opened) == len(rows)


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"packing": "best_fit", "shuffle": 3, "format": "parquet"},
        {"packing": "windows"},
        {"format": "text"},
    ],
    ids=str,
)
def test_the_bytes_are_the_same_for_two_workers_and_after_a_resume(project, settings):
    chunk(project, shard_size=3000, **settings)
    before = project.hashes("chunks")
    for entry in [*(project / ".tokmill/work").glob("*/*/")][::2]:
        shutil.rmtree(entry)
    project.script("chunk", "k", TOKMILL_WORKERS=2)
    assert project.hashes("chunks") == before
    shutil.rmtree(project / ".tokmill/work")
    project.script("chunk", "k", TOKMILL_WORKERS=1, TOKMILL_ENGINE="library")
    assert project.hashes("chunks") == before


def test_concat_is_the_documents_in_order_and_eos_ids_are_documents_plus_padding(project):
    counts = chunk(project, shard_size=1000)["train"]
    flat = [token for row in read(project)[0] for token in row]
    assert (
        flat == [token for ids in encoded(project) for token in (*ids, 0)] + [0] * counts["padding"]
    )
    assert flat.count(0) == counts["documents"] + counts["padding"] and 1 not in flat


def test_text_that_the_model_itself_spells_as_a_special_token_stays_text(mill):
    mill.corpus([f"a {EOS} b [SEP]"] * 50).bpe(words={"split": "whitespace"})
    mill.set(
        wordpiece={"w": {"words": {"corpus": "c", "split": "whitespace"}, "vocab_size": 99}},
        tokenizers={"w": {"model": "w"}},
    ).build()
    assert 0 in [token.id for token in mill.library().model.tokenize(EOS)]
    for name, controls in (("m", {0}), ("w", {0, 1, 2, 3, 4})):
        chunk(mill, tokenizer=name, separator="none", format="bin", tail="keep")
        ids = np.fromfile(mill / "data/chunks/k/train-00000.bin", np.uint16).tolist()
        assert not controls & set(ids)
        assert mill.library(name).decode(ids).replace(" ", "") == f"a{EOS}b[SEP]" * 50


def test_bos_goes_before_each_document_and_padding_uses_the_pad_token(project):
    counts = chunk(project, tokenizer="bos", separator="newline", length=1000)["train"]
    expected = [token for ids in encoded(project, suffix="\n") for token in (1, *ids)] + [
        1
    ] * counts["padding"]
    assert [token for row in read(project)[0] for token in row] == expected


def test_a_shuffle_mixes_the_whole_corpus_and_depends_on_the_seed_alone(project, monkeypatch):
    def order(**settings):
        chunk(project, packing="none", format="bin", **settings)
        return list(read(project)[1])

    one = order(shuffle=1)
    assert sorted(one) == order() != one != order(shuffle=2)
    assert abs(np.corrcoef(one, range(len(one)))[0, 1]) < 0.25
    monkeypatch.setattr(ordering, "RANGE_BYTES", 700)
    assert order(shuffle=1, shard_size=500) == one


@pytest.mark.parametrize("stride", [0, 5, 12])
def test_windows_have_the_template_overlap_and_are_cut_between_words(project, stride):
    chunk(project, tokenizer="w", packing="windows", stride=stride, length=24)
    rows, tokenizer, texts = (
        tokmill.open_chunks(project / "data/chunks/k"),
        project.library("w"),
        project.texts(),
    )
    previous, overlaps = (None, 0), []
    for row in map(rows.row, range(len(rows))):
        ((_, column, length, start, document, _),) = row.segments.tolist()
        assert [row.ids[0], row.ids[row.filled - 1], column, row.filled] == [
            2,
            3,
            1,
            length + 2,
        ] and set(row.ids[row.filled :]) <= {1}
        if "[SEP]" not in texts[document]:
            whole = tokenizer.encode(texts[document], add_special_tokens=False)
            assert row.ids[1 : 1 + length].tolist() == whole.ids[start : start + length]
            assert row.word_ids.tolist() == [-1, *whole.word_ids[start : start + length]] + [-1] * (
                23 - length
            )
            for cut in (start, start + length):
                if 0 < cut < len(whole.ids) and whole.word_ids[cut - 1] == whole.word_ids[cut]:
                    assert whole.word_ids.count(whole.word_ids[cut]) > 22
        overlaps += [previous[1] - start] * (previous[0] == document)
        previous = document, start + length
    assert min(overlaps) >= 0 and max(overlaps) == stride


@pytest.mark.parametrize(("tokenizer", "length"), [("m", 4), ("m", 16), ("bos", 512), ("w", 7)])
def test_text_rows_are_slices_that_join_back_and_never_exceed_the_length(
    project, tokenizer, length
):
    counts = chunk(project, tokenizer=tokenizer, format="text", length=length)["train"]
    lines = (project / "data/chunks/k/train-00000.jsonl").read_text("utf-8").splitlines()
    rows = [json.loads(line)["text"] for line in lines]
    assert "".join(rows) == "".join(text + "\n" for text in project.texts()) and counts[
        "rows"
    ] == len(rows)
    lengths = [
        len(each.ids)
        for each in project.library(tokenizer).encode_batch(rows, add_special_tokens=False)
    ]
    assert max(lengths) == length and np.median(lengths) >= length - 1


def test_text_rows_are_every_length_ids_decoded_where_no_character_is_cut(mill):
    mill.corpus(["one two three", {"raw_content_lines": ["four", "five"]}] * 9).bpe().build()
    chunk(mill, format="text", separator="newline", length=5)
    ids = [token for each in encoded(mill, suffix="\n") for token in each]
    rows = [
        json.loads(line)["text"]
        for line in (mill / "data/chunks/k/train-00000.jsonl").read_text().splitlines()
    ]
    assert rows == [mill.library().decode(ids[at : at + 5]) for at in range(0, len(ids), 5)]
    counts = chunk(mill, format="text", length=5, tail="drop")["train"]
    assert (counts["rows"], counts["dropped"]) == divmod(len(ids), 5)


@pytest.mark.parametrize(
    ("highest", "kind", "dtype"),
    [
        (65_535, "npy", "uint16"),
        (65_536, "npy", "uint32"),
        (65_498, "megatron", "uint16"),
        (65_499, "megatron", "int32"),
        (70_000, "llmc", "uint32"),
    ],
)
def test_the_integer_type_follows_the_highest_id(mill, project, highest, kind, dtype):
    spec = project.spec("models/m")
    spec["model"]["vocab"]["z"] = highest
    mill.write("base.json", json.dumps(spec))
    mill.corpus(["z"]).set(
        pretrained={"p": {"path": "base.json"}}, tokenizers={"m": {"model": "p"}}
    ).build()
    assert chunk(mill, format=kind)["dtype"] == dtype
    assert tokmill.open_chunks(mill / "data/chunks/k")[0][0] == highest
    if dtype != "uint16":
        with pytest.raises(TokmillError, match="too narrow"):
            chunk(mill, format=kind, dtype="uint16")


def test_an_empty_result_and_an_unknown_eos_end_in_a_message(mill, project):
    with pytest.raises(TokmillError, match=r"no rows.*tail: pad"):
        chunk(project, length=10**6, tail="drop")
    mill.corpus(["one"]).set(
        pretrained={"p": {"path": str(project / "data/tokenizers/w")}},
        tokenizers={"m": {"model": "p"}},
    ).build()
    with pytest.raises(TokmillError, match="has no eos_token"):
        chunk(mill)


def test_bytes_that_a_lossy_alphabet_drops_are_counted(mill, capsys):
    mill.corpus(["abc"]).bpe(alphabet="seen").corpus(["aя"], name="other").build()
    assert chunk(mill, corpus="other")["train"]["lost_bytes"] == 2
    assert "2 bytes are lost" in capsys.readouterr().err


def test_datasets_loads_the_parquet(project, tmp_path):
    from datasets import List, Value, load_dataset

    chunk(project, packing="best_fit", format="parquet", shard_size=5000)
    loaded = load_dataset(
        "parquet",
        data_files=str(project / "data/chunks/k/train-*.parquet"),
        split="train",
        cache_dir=tmp_path,
    )
    assert loaded.features == dict.fromkeys(["input_ids", "seq_lengths"], List(Value("int32")))
    assert list(loaded["input_ids"]) == read(project)[0]


def test_show_prints_boundaries_and_padding_and_no_control_characters(mill):
    mill.corpus(["one \x1b[31m[bold]red", "two", *odd_texts(0, 3)]).bpe().build()
    chunk(mill, length=512)
    said = mill.tokmill("show", "chunks/k")
    assert (
        rf"one \x1b[31m[bold]red{EOS}" in said
        and "document 1 [0:" in said
        and f"× {EOS}" in said
        and "\x1b" not in said
    )
    said = mill.tokmill("show", "tokenizers/m", "data/tokenizers/m", "one two\x1b")
    assert said.count(r"one│·│two│\x1b") == 2


def test_bin_warns_of_ids_that_nanogpt_would_misread(project, capsys):
    for dtype in ("uint16", "uint32"):
        chunk(project, format="bin", dtype=dtype)
        assert ("nanoGPT reads uint16" in capsys.readouterr().err) == (dtype == "uint32")
