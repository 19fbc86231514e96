"""make, make plan and make prune, in a project that lies within a larger git repository."""

import json
import re
import shutil

import pytest
from helpers import Mill, jsonl, real_texts

from tokmill.commands.init.project import init
from tokmill.core.errors import TokmillError
from tokmill.pipeline.params import Params


def started(mill, *arguments, name="tok", source="texts.jsonl"):
    init(mill / name, [str(mill / source)], *arguments)
    project = Mill(mill / name)
    project.params, project.env = Params((project / "params.yaml").read_bytes()).data, mill.env
    return project


@pytest.fixture
def project(mill):
    mill.run("git", "init", "-q")
    mill.write(".gitignore", "data/\n*.lock\n*.json\n")
    mill.write("texts.jsonl", jsonl(real_texts()[:200]))
    return started(mill)


def timed(output):
    return re.findall(r"(?m)^ +\d+\.\d s  (\S+):", output)


def planned(project):
    return dict(re.findall(r"(?m)^  (\S+@\S+) +(.*)", project.run("make", "plan")))


def test_make_is_brief_and_plan_says_what_it_will_do(project):
    assert set(planned(project).values()) == {"it has not been built yet"}
    assert not (project / "data").exists()
    said = project.run("make")
    stages = ["raw", "clean", "counts", "models", "tokenizers", "reports", "chunks"]
    assert timed(said) == ["pin", *(f"{each}/main" for each in stages)]
    assert len(said.splitlines()) < 20 and "data/reports/main/report.html" in said
    assert planned(project) == {}

    project.params["bpe"]["main"]["vocab_size"] = 1000
    before = project.set().hashes()
    plan = planned(project)
    assert plan.pop("train_bpe@main") == "bpe.main.vocab_size: 2048 -> 1000"
    assert plan.keys() == {"post_configure@main", "evaluate@main", "chunk@main"}
    assert project.hashes() == before
    said = project.run("make", "V=1")
    assert set(re.findall("Running stage '(.*@.*)'", said)) == {"train_bpe@main", *plan}

    project.params["bpe"]["main"]["vocab_size"] = 2048
    assert "cached  models/main" in project.set().run("make")
    shutil.rmtree(project / "data/chunks")
    project.write("../texts.jsonl", jsonl(real_texts()[:200]) + "{broken\n")
    plan = planned(project)
    assert plan["fetch@main"] == "a source's files have changed" and "missing" in plan["chunk@main"]
    said = project.run("make", ok=False)
    assert "texts.jsonl:201" in said and "ERROR" not in said and "results" not in said


def test_it_joins_the_repository_and_everything_works_there(mill, project, hub, tmp_path):
    assert not (project / ".git").exists()
    project.set(publish={"main": {"artifact": "tokenizers/main", "repo": "me/m"}})
    assert "uploaded" in project.run("make", "publish", **mill.env)
    project.run("make")
    mill.commit()
    mill.run("git", "clone", "-q", ".", clone := tmp_path / "clone")
    for name in ("params.yaml", "dvc.lock", "data/pins.json", "data/reports/main/metrics.json"):
        assert (clone / "tok" / name).read_bytes() == (project / name).read_bytes()
    assert not (clone / "tok/data/raw").exists()
    (clone / "tok/.venv").symlink_to((project / ".venv").resolve())
    assert "all match" in Mill(clone / "tok").run("make", "check")
    project.dvc("exp", "run", "-S", "+bpe.main.max_token_bytes=3")
    [changes] = json.loads(project.dvc("metrics", "diff", "--json")).values()
    assert changes["main.bytes_per_token"]["diff"] < 0


def test_a_folder_that_the_repository_ignores_gets_one_of_its_own(mill):
    mill.run("git", "init", "-q")
    mill.write(".gitignore", "scratch/\n")
    assert "ignores it" in init(mill / "scratch/tok", [])
    assert (mill / "scratch/tok/.git").is_dir()


def test_prune_takes_a_renamed_stage_out_of_the_lock_and_leaves_the_users_own(mill):
    with (mill.init() / "dvc.yaml").open("a") as file:
        file.write("\n  mine:\n    cmd: echo 1 > mine.txt\n    outs: [mine.txt]\n")
    assert "mine: running" in mill.corpus(["text"]).run("make")
    mill.params["corpora"] = {"d": mill.params["corpora"]["c"]}
    mill.set().run("make")
    assert "removing 2 stages" in mill.run("make", "prune")
    locked = Params((mill / "dvc.lock").read_bytes()).data["stages"]
    assert locked.keys() == {"pin", "mine", "fetch@d", "clean@d"} and planned(mill) == {}


CHATS = [{"prompt": f"What is {n} and {n}?", "completion": f"It is {2 * n}."} for n in range(60)]
PAIRS = [{"prompt": f"{n}?", "chosen": "Yes.", "rejected": "No."} for n in range(60)]


@pytest.mark.parametrize(
    ("base", "job", "records", "packing"),
    [
        ("gpt2", None, real_texts()[:60], "concat"),
        ("bert", None, real_texts()[:60], "windows"),
        ("gpt2", None, CHATS, "best_fit"),
        ("gpt2", "finetune", PAIRS, "none"),
        ("gpt2", "pretrain", CHATS, "concat"),
    ],
    ids=["pretrain", "bert", "finetune", "pairs", "chats as text"],
)
def test_the_start_for_an_existing_tokenizer_builds(mill, public, base, job, records, packing):
    mill.write("texts.jsonl", jsonl(records))
    project = started(mill, job, str(public(base) / "data/tokenizers" / base))
    project.build()
    manifest = project.manifest("chunks/main")
    assert manifest["settings"]["packing"] == packing and manifest["train"]["tokens"] > 100
    assert (
        project.model("tokenizers/main").ids.items()
        >= public(base).model(f"models/{base}").ids.items()
    )


@pytest.mark.parametrize(
    ("job", "base", "told"),
    [
        ("adapt", None, "add --tokenizer REPO"),
        ("adapt", "bert", "it is a WordPiece model"),
        ("tokenizer", "gpt2", "leave out --tokenizer"),
        (None, "nowhere", "a file or a Hub repo"),
    ],
)
def test_a_job_that_cannot_work_is_refused_and_leaves_nothing(mill, public, job, base, told):
    mill.write("texts.jsonl", jsonl(["text"]))
    home = public(base) if base in ("bert", "gpt2") else mill
    with pytest.raises(TokmillError, match=told):
        started(mill, job, base and str(home / "data/tokenizers" / base))
    assert not (mill / "tok").exists()


def test_a_table_of_questions_and_answers_needs_only_the_job(mill, public, capsys):
    rows = [{"Frage": f"Was ist {n} und {n}?", "Antwort": f"Es ist {2 * n}."} for n in range(60)]
    mill.write("texts.jsonl", jsonl(rows))
    project = started(mill, "finetune", str(public("gpt2") / "data/tokenizers/gpt2"))
    project.build()
    assert (
        project.texts("main")[0].startswith("Was ist") and "warning" not in capsys.readouterr().err
    )
    assert project.manifest("chunks/main")["settings"]["length"] == 1024  # all that GPT-2 takes

    project.params["chunks"]["main"]["length"] = 2048
    project.set().build("chunks")
    assert (
        "rows have 2,048 tokens, and the tokenizer's model takes 1,024" in capsys.readouterr().err
    )
    project.params["corpora"]["main"]["sources"][0]["conversation"]["user"] = "Fragen"
    with pytest.raises(TokmillError, match=r"conversation.user: no record has the field Fragen"):
        project.set().build()


def test_init_reads_catalogues_as_translations(mill):
    mill.write("po/de.po", "".join(f'msgid "{n}"\nmsgstr "Sack {n}"\n' for n in range(9)))
    mill.write("po/README", "no catalogue")
    init(mill / "tok", [str(mill / "po")])
    project = Mill(mill / "tok")
    project.stage("fetch", "main"), project.stage("clean", "main")
    texts = project.texts("main") + project.texts("main", "heldout")
    assert sorted(texts) == [f"Sack {n}" for n in range(9)]


def test_make_help_lists_the_targets(mill):
    assert re.search(r"(?m)^make plan +say what", mill.init().run("make", "help"))
