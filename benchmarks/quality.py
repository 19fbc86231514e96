"""The quality rules against datatrove's: the same verdicts, and the time for all four."""

import json
import random
import shutil

from benchmarks import corpus
from benchmarks.runner import run
from tokmill.core import machine
from tokmill.core.phrases import size

RULE_SETS = ["gopher_repetition", "gopher_quality", "c4", "fineweb"]
MANUALS = ("linux-doc-6.1", "python3.11-doc", "postgresql-doc-15")  # in English
SAMPLE = 600
KEEP = {"dedup": False, "holdout": "0%"}
KINDS = {
    "prose": ("the English manuals of mixed.jsonl", {"path": "prose.jsonl"}),
    "pages": ("web pages", {"path": "pages", "format": "html", "on_error": "skip"}),
}


def params():
    corpora = {}
    for kind, (_, source) in KINDS.items():
        sources = [source | {"shard_size": "4MB"}]  # so that both tools keep all cores busy
        corpora[kind] = {"sources": sources, "clean": KEEP | {"quality": RULE_SETS}}
        for name in RULE_SETS:
            sources = [{"path": f"{kind}-sample.jsonl"}]
            corpora[f"{kind}-{name}"] = {"sources": sources, "clean": KEEP | {"quality": [name]}}
    return {"corpora": corpora}


def _ensure_inputs(bench):
    with corpus.ensure(bench.corpora, "mixed").open("rb") as lines:
        prose = [line for line in lines if json.loads(line)["source"] in MANUALS]
    (bench.folder / "prose.jsonl").write_bytes(b"".join(prose))
    if (bench.folder / "pages").exists():
        return
    for package in (*MANUALS, "debian-handbook"):
        with corpus.contents(package) as root:
            for page in root.rglob("*.html"):
                is_english = package in MANUALS or "en-US" in page.parts
                if is_english and "translations" not in page.parts and not page.is_symlink():
                    target = bench.folder / "pages.part" / page.relative_to(root)
                    target.parent.mkdir(parents=True, exist_ok=True)
                    shutil.copyfile(page, target)
    (bench.folder / "pages.part").rename(bench.folder / "pages")


def _column(folder, pattern, name):
    import pyarrow.parquet as pq

    files = sorted(folder.glob(pattern))
    return [value for file in files for value in pq.read_table(file)[name].to_pylist()]


def _agreement(bench, kind):
    """For each rule set alone, on a sample. datatrove's verdicts are kept for the next run."""
    bench.need(f"fetch {kind}")
    texts = [*filter(None, _column(bench.folder / "data/raw" / kind, "part-*.parquet", "text"))]
    lines = "".join(json.dumps({"text": t}) + "\n" for t in random.Random(0).sample(texts, SAMPLE))
    sample, verdicts = (bench.folder / f"{kind}-{end}" for end in ("sample.jsonl", "verdicts.json"))
    if not (verdicts.exists() and sample.read_text() == lines):
        verdicts.unlink(missing_ok=True)
        sample.write_text(lines)
        entry = bench.peer("datatrove", "quality", "verdicts_datatrove", sample)
        entry.prepare()
        run(entry.commands[0], bench.folder)
        (bench.folder / "out").rename(verdicts)
    shares = []
    for name, theirs in json.loads(verdicts.read_bytes()).items():
        bench.need(f"fetch {kind}-{name}", f"clean {kind}-{name}")
        ours = _column(bench.folder / f"data/clean/{kind}-{name}", "dropped-*.parquet", "record")
        shares.append(f"`{name}` {1 - len(set(ours) ^ set(theirs)) / SAMPLE:.1%}")
    return f"the same verdict on {SAMPLE} documents: {', '.join(shares)}"


def agreement(bench):
    """It times nothing."""
    _ensure_inputs(bench)
    for kind, (title, _) in KINDS.items():
        print(f"On {title}, {_agreement(bench, kind)}")
    return ()


def quality(bench):
    _ensure_inputs(bench)
    for kind, (title, _) in KINDS.items():
        same, raw = _agreement(bench, kind), f"data/raw/{kind}"

        def ours(kind=kind):
            found = bench.read(f"data/clean/{kind}/manifest.json")
            return f"kept {found['kept']:,} of {found['read']:,} ({size(found['bytes']['read'])})"

        def theirs(same=same):
            return f"kept {len(_column(bench.folder / 'out', '*.parquet', 'id')):,}; {same}"

        yield (
            f"Apply the quality rules to {title}",
            [
                bench.ours("tokmill", f"clean {kind}", compare=ours),
                bench.peer(
                    "datatrove",
                    "quality",
                    "quality_datatrove",
                    raw,
                    machine.workers(),
                    compare=theirs,
                ),
            ],
        )
