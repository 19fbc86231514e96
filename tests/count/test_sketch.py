"""The hashes of documents' parts."""

import numpy as np
from helpers import django_texts, real_texts

from tokmill.core.spans import Texts
from tokmill.count.sketch import Sketch, hashes_of


def plain_parts(text):
    for start in range(len(text) - 31):
        part = text[start : start + 32]
        is_blank = any(part[at : at + 8] == b" " * 8 for at in range(0, 32, 8))
        if ((3 * part[0] + part[1]) ^ (part[2] + 3 * part[3])) % 64 == 21 and not is_blank:
            yield part


def test_equal_parts_have_equal_hashes_wherever_they_stand():
    texts = [*real_texts()[-20:], *django_texts("el")[:200], ""]
    texts = [each.encode()[start:] for each in texts for start in (0, 3)]
    found, parts = hashes_of(Texts.from_bytes(texts)), [[*plain_parts(each)] for each in texts]
    assert np.diff(found.offsets).tolist() == [*map(len, parts)]
    every = [part for each in parts for part in each]
    pairs = set(zip(every, found.parts.tolist(), strict=True))
    assert len(pairs) == len(set(every)) == len(set(found.parts.tolist())) > 500


def test_a_text_that_is_full_of_anchors_stays_within_its_room():
    text = next(plain_parts(real_texts()[0].encode()))[:4] * 1000
    assert len(hashes_of(Texts.from_bytes([text])).parts) == len(text) // 8


def test_a_sketch_is_read_as_it_was_written(tmp_path):
    for whole, parts in ((True, None), (False, []), (True, [-5, 9])):
        given = None if parts is None else [np.array(parts, np.int64)]
        Sketch.of([np.array([7, -1, 7])], whole, given).write(tmp_path)
        read = Sketch.read(tmp_path)
        assert (read.hashes.tolist(), read.whole) == ([-1, 7], whole)
        assert (None if read.parts is None else read.parts.tolist()) == parts
