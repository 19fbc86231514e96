"""A new filter, reader or format is one file and one row in a table, as the manual says."""

import re
import shutil

import numpy as np
import pytest
from helpers import RAW, ROOT, real_texts

FILTER, READER = re.findall(r"(?s)```python\n(.*?)```", (ROOT / "docs/architecture.md").read_text())
FORMAT = """
import numpy as np

from tokmill.chunks.rows import Format, from_ids


def _write(stem, rows):
    rows.values["ids"].astype(">u4").tofile(stem.with_suffix(".be"))


def _open(content, dtype):
    return from_ids(np.frombuffer(content, ">u4"))


FORMAT = Format(".be", _write, _open, ("uint32",), "unmarked")
"""


@pytest.fixture
def extend(mill, tmp_path):
    """Adds a file to a copy of the library, and a row to the table beside it."""
    library = shutil.copytree(ROOT / "src/tokmill", tmp_path / "library/tokmill")
    mill.init().env["PYTHONPATH"] = str(library.parent)
    shutil.copytree(mill.folder, library / "template", symlinks=True)

    def add(package, module, source, opening, row, table="__init__"):
        (library / package / f"{module}.py").write_text(source)
        table = library / package / f"{table}.py"
        imported = f"from . import {module}\n"
        table.write_text(table.read_text().replace(opening, imported + opening + row))

    return add


def test_a_new_filter_drops_counts_and_shows_examples(mill, extend):
    extend("clean/filters", "shouting", FILTER, "FILTERS = (", "shouting.FILTER,")
    mill.corpus(["calm", "LOUD", "quiet"], clean={"drop_shouting": True, "holdout": "0%"}).repro()
    assert mill.texts() == ["calm", "quiet"]
    assert mill.manifest("clean/c")["by_source"]["c"]["dropped"]["shouting"] == 1
    examples = (mill / "data/clean/c/examples.jsonl").read_text()
    assert '"file": "c.jsonl", "record": 2, "reason": "shouting", "text": "LOUD"' in examples
    assert "all in capitals" in mill.tokmill("schema")


def test_a_new_reader_follows_the_settings_and_loses_nothing(mill, extend):
    row = '"forms": Reader(forms.read_forms, (".forms",)),'
    extend("fetch/readers", "forms", READER, "READERS = {", row, "formats")
    mill.write("a.forms", "n=1&body=The+mill\n\nbroken\nn=2&body=turns\n".encode("utf-16"))
    source = {"path": "a.forms", "field": "body", "where": {"n": "1"}}
    mill.set(corpora={"c": {"sources": [source], "clean": RAW}})
    assert "a.forms:3: not a form" in mill.dvc("repro", ok=False)
    mill.set(corpora={"c": {"sources": [source | {"on_error": "skip"}], "clean": RAW}}).repro()
    assert mill.texts() == ["The mill"]
    assert "broken" in (mill / "data/raw/c/rejects.jsonl").read_text()


def test_a_new_format_is_validated_written_read_and_released(mill, extend):
    extend("chunks/formats", "big_endian", FORMAT, "FORMATS = {", '"be": big_endian.FORMAT,')
    entry = {"corpus": "c", "tokenizer": "m", "length": 64, "format": "be"}
    mill.corpus(real_texts()[:5]).bpe().set(chunks={"k": entry | {"dtype": "uint16"}})
    assert "be cannot hold uint16" in mill.tokmill("validate", ok=False)
    mill.set(chunks={"k": entry}, publish={"p": {"artifact": "chunks/k", "repo": "me/k"}}).repro()
    expected = mill.library().encode(real_texts()[0]).ids
    stored = np.fromfile(mill / "data/release/p/train-00000.be", ">u4")
    assert stored[: len(expected)].tolist() == expected
    assert real_texts()[0][:10] in mill.tokmill("show", "chunks/k")
