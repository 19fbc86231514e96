"""Other encoders, from Parquet to ids: `encoders.py TOOL ROUTE CLEAN MODEL EOS TYPE OUT`.

Each shard becomes a file of ids of that TYPE, with EOS after each document. The benchmark tries
every route, and times a tool by its quickest. This file runs in the peers' own environments.

    threads     a thread for each core takes whole shards, so reading, encoding and writing overlap
    processes   the same in forked processes, each with the tool held to one core
"""

import json
import os
import sys
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np

ROUTES = ("threads", "processes")
CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()


def columns(path):
    """A row group at a time, which stays in the processor's cache."""
    import pyarrow.parquet as pq

    file = pq.ParquetFile(path)
    for index in range(file.num_row_groups):
        yield file.read_row_group(index, ["text"], use_threads=False)["text"].chunk(0)


def buffers(column):
    _, offsets, data = column.buffers()
    return np.frombuffer(data, np.uint8), np.frombuffer(offsets, np.int32, len(column) + 1)


def by_strings(encode):
    """For a tool that takes nothing but Python strings."""
    return lambda path: (encode(column.to_pylist()) for column in columns(path))


def joined(documents):
    return np.concatenate(documents), np.cumsum([len(each) for each in documents])


def flat(found):
    ids, offsets = found
    return np.frombuffer(ids, np.uint32), np.frombuffer(offsets, np.int64)[1:]


# Each of these loads a tool. It returns a function from a shard to batches of ids and their ends.


def gigatoken_files(model):
    import gigatoken

    tokenizer = gigatoken.Tokenizer.from_json(Path(model).read_bytes())

    def encode(path):
        found = tokenizer.encode_files(gigatoken.ParquetFileSource([path])).layout
        yield found.content.data, found.offsets.data[1:]

    return encode


def gigatoken_arrow(model):
    """Arrow's buffers go in without a copy."""
    import awkward
    import gigatoken

    tokenizer = gigatoken.Tokenizer.from_json(Path(model).read_bytes())

    def encode(path):
        for data, offsets in map(buffers, columns(path)):
            content = awkward.contents.NumpyArray(data, parameters={"__array__": "char"})
            texts = awkward.contents.ListOffsetArray(
                awkward.index.Index64(offsets.astype(np.int64)),
                content,
                parameters={"__array__": "string"},
            )
            found = tokenizer.encode_batch(awkward.Array(texts)).layout
            yield found.content.data, found.offsets.data[1:]

    return encode


def fastokens(model):
    import fastokens

    tokenizer = fastokens.Tokenizer.from_file(model)
    return by_strings(lambda texts: flat(tokenizer.encode_batch_flat(texts)))


def snaptokens(model):
    import snaptokens

    tokenizer = snaptokens.Tokenizer.from_file(model)
    return by_strings(lambda texts: flat(tokenizer.encode_batch_flat(texts)))


def tokenizers_1(model):
    from tokenizers import Tokenizer

    encode = Tokenizer.from_file(model).compile().encode_batch
    return by_strings(
        lambda texts: joined([np.from_dlpack(each.ids_dlpack) for each in encode(texts)])
    )


def tokenizers(model):
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(model)
    tokenizer.encode_special_tokens, encode = True, tokenizer.encode_batch_fast
    return by_strings(
        lambda texts: joined(
            [np.array(each.ids, np.uint32) for each in encode(texts, add_special_tokens=False)]
        )
    )


def tiktoken(model):
    """`model` is a folder with the files that tokmill writes for tiktoken."""
    import base64

    import tiktoken

    lines = map(bytes.split, Path(model, "tokenizer.tiktoken").read_bytes().splitlines())
    ranks = {base64.b64decode(token): int(rank) for token, rank in lines}
    settings = json.loads(Path(model, "tiktoken.json").read_bytes())
    encode = tiktoken.Encoding("bench", mergeable_ranks=ranks, **settings).encode_to_numpy
    return by_strings(lambda texts: joined([encode(each, disallowed_special=()) for each in texts]))


def floor(model):
    """Reads the text, and writes as many ids. `model` is the manifest of tokmill's chunks."""
    train = json.loads(Path(model).read_bytes())["train"]
    text = json.loads(Path(CLEAN, "manifest.json").read_bytes())["train"]["bytes"]
    share = train["tokens"] / text
    return lambda path: (
        (data[: 2 * int(len(data) * share)].view(np.uint16), None)
        for data, _ in map(buffers, columns(path))
    )


def write_shard(path):
    with Path(OUT, f"{Path(path).stem}.ds").open("wb") as file:
        for ids, ends in ENCODE(path):
            if ends is None:
                file.write(ids.data)
                continue
            # Quicker than np.insert, which works through a mask.
            out, start = np.empty(len(ids) + len(ends), TYPE), 0
            for count, end in enumerate(ends.tolist()):
                out[start + count : end + count] = ids[start:end]
                out[end + count], start = int(EOS), end
            file.write(out.data)


def load():
    global ENCODE
    ENCODE = globals()[TOOL](MODEL)


if __name__ == "__main__":
    TOOL, ROUTE, CLEAN, MODEL, EOS, TYPE, OUT = sys.argv[1:]
    Path(OUT).mkdir()
    if ROUTE == "processes":  # each loads the tool itself: Rust's threads do not survive a fork
        os.environ |= {"RAYON_NUM_THREADS": "1", "TOKENIZERS_PARALLELISM": "false"}
        pool = ProcessPoolExecutor(CORES, get_context("fork"), load)
    else:
        load()
        pool = ThreadPoolExecutor(CORES)
    list(pool.map(write_shard, sorted(map(str, Path(CLEAN).glob("train-*.parquet")))))
    pool.shutdown()
    os._exit(0)  # as tokmill's stages do, without freeing every object
