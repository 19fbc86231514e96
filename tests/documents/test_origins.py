"""Each document says which file and record it came from."""

import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from helpers import RAW, real_texts

from tokmill.core.errors import TokmillError


def origins(mill):
    columns = ("text", "source", "origin_file", "origin_record")
    return list(zip(*(mill.texts(column=each) for each in columns), strict=True))


def test_a_record_is_a_line_or_else_a_number(mill):
    mill.write("in/a.jsonl", '{"text": "one"}\n\n{"text": "two"}\n')
    mill.write("in/b/c.csv", 'text\n"three\nlines\nlong"\nfour\n')
    mill.write("in/d.json", json.dumps([{"text": "five"}, {"text": "six"}], indent=2))
    pq.write_table(pa.table({"text": ["seven", "eight"]}), mill / "in/e.parquet", row_group_size=1)
    mill.set(corpora={"c": {"sources": [{"path": "in"}], "clean": RAW}}).build()
    assert origins(mill) == [
        ("one", "in", "a.jsonl", 1),
        ("two", "in", "a.jsonl", 3),
        ("three\nlines\nlong", "in", "b/c.csv", 2),
        ("four", "in", "b/c.csv", 5),
        ("five", "in", "d.json", 1),
        ("six", "in", "d.json", 2),
        ("seven", "in", "e.parquet", 1),
        ("eight", "in", "e.parquet", 2),
    ]


def test_lines_are_numbered_through_a_file_that_is_read_in_parts(mill):
    texts = real_texts()[:100]
    mill.corpus(texts, shard_size="50KB").build()
    assert len(mill.manifest("clean/c")["shards"]) > 3
    assert origins(mill) == [(text, "c", "c.jsonl", n) for n, text in enumerate(texts, 1)]


def test_an_error_in_chunk_names_the_users_record(mill):
    talks = [{"messages": [{"role": role, "content": "Hi"}]} for role in ("user", "nobody")]
    mill.write(
        "t.jinja", "{{ raise_exception('no') if messages[0].role == 'nobody' else messages }}"
    )
    mill.corpus(talks).bpe()
    mill.params["tokenizers"]["m"]["chat_template"] = "t.jinja"
    with pytest.raises(TokmillError, match=r": c\.jsonl:2: the chat template failed"):
        mill.set(chunks={"k": {"corpus": "c", "tokenizer": "m"}}).build()
