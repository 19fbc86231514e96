"""The other tools, each doing the whole job by its quickest route: `peers.py JOB ARGUMENTS...`.

This file runs in the peers' own environments, which have no tokmill.
"""

import json
import sys
from pathlib import Path

EOS = "<|endoftext|>"  # id 0


def shards(folder, split="train"):
    return sorted(map(str, Path(folder).glob(f"{split}-*.parquet")))


def texts_of(folder, split="train"):
    import pyarrow.parquet as pq

    for path in shards(folder, split):
        yield from pq.ParquetFile(path).read(["text"])["text"].to_pylist()


def train_sentencepiece(text, kind, size, threads, out):
    """It reads only plain text, a line at a time; making that file is not timed."""
    from sentencepiece import SentencePieceTrainer

    with Path(out).open("wb") as file:
        SentencePieceTrainer.train(
            input=text,
            model_writer=file,
            model_type=kind,
            vocab_size=int(size),
            num_threads=int(threads),
            byte_fallback=True,
            normalization_rule_name="identity",
            remove_extra_whitespaces=False,
            allow_whitespace_only_pieces=True,
            max_sentence_length=1 << 16,
        )


def train_parity(clean, merges, out):
    import pyarrow.parquet as pq
    from tokenizers import Tokenizer, models, pre_tokenizers, trainers

    steering, texts = pq.read_table(f"{clean}/parallel/steering.parquet").to_pydict(), {}
    for path in shards(clean):
        table = pq.read_table(path, columns=["source", "text"]).to_pydict()
        for label, text in zip(table["source"], table["text"], strict=True):
            texts.setdefault(label, []).append(text)
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    trainers.ParityBpeTrainer(num_merges=int(merges), show_progress=False).train_from_iterator(
        tokenizer,
        train_iterators=[texts[label] for label in steering],
        dev_iterators=[*steering.values()],
    )
    tokenizer.save(out)


def train_tokenizers(clean, model, out):
    """With the pipeline and the starting symbols of our model, so that the results can be equal."""
    from tokenizers import Tokenizer, models, pre_tokenizers, trainers

    ours = Tokenizer.from_file(model)
    options = {"vocab_size": ours.get_vocab_size(), "show_progress": False}
    if isinstance(ours.model, models.BPE):
        tokenizer = Tokenizer(models.BPE())
        trainer = trainers.BpeTrainer(
            special_tokens=[EOS], initial_alphabet=pre_tokenizers.ByteLevel.alphabet(), **options
        )
    else:
        tokenizer = Tokenizer(models.WordPiece(unk_token="[UNK]"))
        tokens = [ours.id_to_token(index) for index in range(ours.get_vocab_size())]
        trainer = trainers.WordPieceTrainer(special_tokens=tokens[:5], **options)
    tokenizer.pre_tokenizer = ours.pre_tokenizer
    tokenizer.train_from_iterator(texts_of(clean), trainer)
    tokenizer.save(out)


def train_gigabpe(text, size, out):
    """It reads only plain text, a line at a time; making that file is not timed."""
    import gigabpe

    gigabpe.train_tokenizer([text], int(size), out, pretokenizer="bytelevel", special_tokens=[EOS])


def save_tokens(tokens, out):
    Path(out).write_text(json.dumps([bytes(token).hex() for token in tokens]))


def train_gigatoken(clean, size, out):
    import gigatoken

    vocab, _ = gigatoken.train_bpe(gigatoken.ParquetFileSource(shards(clean)), int(size), [EOS])
    save_tokens(vocab.values(), out)


def train_rustbpe(clean, size, pattern, out):
    import rustbpe

    tokenizer = rustbpe.Tokenizer()
    tokenizer.train_from_iterator(texts_of(clean), int(size) - 1, pattern=pattern)
    save_tokens([EOS.encode(), *(token for token, _ in tokenizer.get_mergeable_ranks())], out)


def run_datatrove(steps, tasks, workers, out):
    from datatrove.executor import LocalPipelineExecutor

    LocalPipelineExecutor(
        steps, tasks=tasks, workers=int(workers), logging_dir=f"{out}/logs", start_method="fork"
    ).run()


def fetch_datatrove(parts, workers, out):
    from datatrove.pipeline.readers import JsonlReader
    from datatrove.pipeline.writers import ParquetWriter

    run_datatrove([JsonlReader(parts), ParquetWriter(out, compression="zstd")], 8, workers, out)


def chunk_datatrove(clean, model, workers, out):
    from datatrove.pipeline.readers import ParquetReader
    from datatrove.pipeline.tokens import DocumentTokenizer

    writer = DocumentTokenizer(out, model, eos_token=EOS, shuffle_documents=False, batch_size=1000)
    run_datatrove(
        [ParquetReader(clean, glob_pattern="train-*.parquet"), writer],
        len(shards(clean)),
        workers,
        out,
    )


def minhash_datatrove(raw, workers, out):
    """With FineWeb's settings, which are its defaults. Words are split at spaces, as ours are:
    its default, spaCy, is several times slower."""
    from datatrove.pipeline import dedup
    from datatrove.pipeline.readers import ParquetReader
    from datatrove.pipeline.writers import ParquetWriter

    def reader():
        return ParquetReader(raw, glob_pattern="part-*.parquet", read_metadata=False)

    parts, words = len(shards(raw, "part")), at_spaces()
    sketches, links, groups = (f"{out}/{name}" for name in ("sketches", "links", "groups"))
    writer = ParquetWriter(f"{out}/kept", compression="zstd")
    steps = [
        ([reader(), dedup.MinhashDedupSignature(sketches, language=words)], parts),
        ([dedup.MinhashDedupBuckets(sketches, links)], 14),
        ([dedup.MinhashDedupCluster(links, groups)], 1),
        ([reader(), dedup.MinhashDedupFilter(groups), writer], parts),
    ]
    for number, (step, tasks) in enumerate(steps):
        run_datatrove(step, tasks, workers, f"{out}/{number}")


def at_spaces():
    from datatrove.utils.word_tokenizers import WordTokenizer

    class AtSpaces(WordTokenizer):
        word_tokenize = staticmethod(str.split)
        sent_tokenize = span_tokenize = None

    return AtSpaces()


def quality_filters():
    """In FineWeb's order, and with its one change to the defaults."""
    from datatrove.pipeline import filters

    return {
        "gopher_repetition": filters.GopherRepetitionFilter(),
        "gopher_quality": filters.GopherQualityFilter(),
        "c4": filters.C4QualityFilter(filter_no_terminal_punct=False),
        "fineweb": filters.FineWebQualityFilter(),
    }


def quality_datatrove(raw, workers, out):
    from datatrove.pipeline.readers import ParquetReader
    from datatrove.pipeline.writers import ParquetWriter

    reader = ParquetReader(raw, glob_pattern="part-*.parquet", read_metadata=False)
    steps = [reader, *quality_filters().values(), ParquetWriter(out, compression="zstd")]
    run_datatrove(steps, len(shards(raw, "part")), workers, out)


def verdicts_datatrove(sample, out):
    """For each rule set alone, the lines of a JSONL file that it drops."""
    from datatrove.data import Document

    texts = [json.loads(line)["text"] for line in Path(sample).read_bytes().splitlines()]
    dropped = {
        name: [n for n, text in enumerate(texts, 1) if each.filter(Document(text, "")) is not True]
        for name, each in quality_filters().items()
    }
    Path(out).write_text(json.dumps(dropped))


def map_chats(clean, tokenizer, workers, out):
    """`datasets.map` with `apply_chat_template`, from the same clean shards to Parquet."""
    import datasets
    from transformers import AutoTokenizer

    loaded = AutoTokenizer.from_pretrained(tokenizer)

    def encode(batch):
        talks = [*map(json.loads, batch["messages"])]
        found = loaded.apply_chat_template(
            talks, return_dict=True, return_assistant_tokens_mask=True
        )
        return {name: found[name] for name in ("input_ids", "assistant_masks")}

    rows = datasets.Dataset.from_parquet(shards(clean), cache_dir=f"{out}/cache")
    rows = rows.map(encode, batched=True, num_proc=int(workers), remove_columns=rows.column_names)
    rows.to_parquet(f"{out}/rows.parquet")


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
