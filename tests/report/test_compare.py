"""Comparing without a project: the command and the function, with the library as the judge."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pyarrow as pa
import pytest
from helpers import hub_repo, jsonl, real_texts
from playwright.sync_api import sync_playwright
from tokenizers import Tokenizer

import tokmill
from tokmill.commands.compare import compare_files
from tokmill.commands.init.sniff import sniff
from tokmill.commands.init.sources import sources_of

ENGLISH = [each[:400] for each in real_texts()[:40]]
RUSSIAN = [f"Мельница номер {n} стоит у реки, и мелет зерно." for n in range(12)]
TEXTS = ENGLISH + RUSSIAN


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tokenizers")
    base = tokmill.train_bpe(ENGLISH, 500)
    base.save(folder / "base")
    tokmill.extend(base, RUSSIAN, 520, scripts=["Cyrillic"]).save(folder / "more")
    tokmill.trim(base, ENGLISH[:5], 400).save(folder / "less")
    tokmill.train_wordpiece(ENGLISH, 400).save(folder / "bert")
    return folder


@pytest.fixture
def run(made, tmp_path, monkeypatch, capsys):
    """The command, in a folder with those tokenizers and a.jsonl. It gives all that is printed."""
    monkeypatch.chdir(shutil.copytree(made, tmp_path / "here"))
    Path("a.jsonl").write_text(jsonl(TEXTS))

    def run(tokenizers, *paths, settings=(), sample=None, out="out"):
        last = compare_files(tokenizers.split(), [*paths], [*settings], sample, out)
        return "".join(capsys.readouterr()) + last

    return run


def ids(folder, texts):
    library = Tokenizer.from_file(str(Path(folder, "tokenizer.json")))
    return [each.ids for each in library.encode_batch(texts, add_special_tokens=False)]


def tokens(folder, texts):
    return sum(map(len, ids(folder, texts)))


def metrics(folder="out"):
    return json.loads(Path(folder, "metrics.json").read_text())


def test_one_command_gives_tokens_and_losses_and_needs_no_project(run):
    before = {*Path().iterdir()}
    command = "-X importtime -m tokmill compare base bert --from a.jsonl --out out"
    done = subprocess.run([sys.executable, *command.split()], capture_output=True, text=True)
    assert done.returncode == 0 and not re.search(r"\| +dvc\b", done.stderr)
    assert re.search(rf"base +500 +{tokens('base', TEXTS):,} +[\d.]+ +0% +100%", done.stdout)
    assert f"{tokens('bert', TEXTS):,}" in done.stdout and "warning: bert loses" in done.stdout
    assert {*Path().iterdir()} - before == {Path("out")}
    page = Path("out/report.html").read_text()
    assert not re.search("held.out|hold.?out|What cleaning|params.yaml", page + done.stdout)
    report = tokmill.compare({"base": tokmill.load("base"), "bert": "bert"}, Path("a.jsonl"))
    assert report.metrics == metrics() and str(report) in done.stdout
    report.save("saved")
    assert Path("saved/metrics.json").read_bytes() == Path("out/metrics.json").read_bytes()


def test_a_hub_name_gives_gpt2s_known_count():
    report = tokmill.compare([hub_repo("gpt2")], ["Hello world"])
    assert report.metrics["gpt2"]["tokens"] == 2


def test_the_stage_and_the_command_agree_and_both_know_the_training_text(mill, run, monkeypatch):
    mill.corpus(TEXTS, clean={"holdout": "40%"}).bpe("m", 400).bpe("n", 350)
    mill.set(evaluate={"e": {"corpus": "c", "tokenizers": ["m", "n"]}}).build()
    mill.write("held.jsonl", jsonl(mill.texts(split="heldout")))
    monkeypatch.chdir(mill.folder)
    run("tokenizers/m tokenizers/n", "held.jsonl")
    for name, own in metrics("data/reports/e").items():
        assert all(metrics()[name][key] == own[key] for key in ("tokens", "by_script", "interval"))
    assert "50 removed" in (mill / "data/reports/e/report.html").read_text()
    assert "m was trained on" in run("tokenizers/m", "c.jsonl")
    with pytest.raises(tokmill.TokmillError, match="a report that a project builds"):
        run("tokenizers/m", "c.jsonl", out="data/reports/e")


def test_related_tokenizers_are_told_apart_by_tokens_and_by_texts(run):
    said = run("base more less bert", "a.jsonl")
    base, less = (Tokenizer.from_file(f"{x}/tokenizer.json").get_vocab() for x in ("base", "less"))
    moved = sum(base[token] != index for token, index in less.items())
    assert re.findall("From (.*)", said) == ["base to more", "base to less"]
    assert "20 added, 0 removed, 0 moved" in said and f"0 added, 100 removed, {moved} moved" in said
    for name in ("more", "less"):
        differing = sum(a != b for a, b in zip(ids("base", TEXTS), ids(name, TEXTS), strict=True))
        assert f"differ in {differing} of 52 documents" in said.partition(f"to {name}")[2]
    text, shown = re.search(r"\n    more  (.*)\n +(.*)", said).groups()
    assert text.replace("│", "").replace("·", " ") in RUSSIAN[0]
    assert shown.replace("+", " ") in " ".join(map(str, ids("more", RUSSIAN)[0]))


def test_tokens_that_only_move_and_an_added_eos_are_named(run):
    spec = json.loads(Path("base/tokenizer.json").read_text())
    vocab = spec["model"]["vocab"]
    vocab["q"], vocab["z"] = vocab["z"], vocab["q"]
    Path("swapped.json").write_text(json.dumps(spec))
    said = str(tokmill.compare(["base", "swapped.json"], ["q", "a"]))
    assert f'"q" ({vocab["z"]} → {vocab["q"]})' in said and "1 of 2 documents" in said
    assert "In all of those, the tokens themselves are the same" in said
    marked = {"add_special_tokens": ["</s>"], "eos_token": "</s>"}
    pair = {"a": tokmill.load("base", **marked), "b": tokmill.load("base", **marked, add_eos=True)}
    said = str(tokmill.compare(pair, ["a"]))
    assert "the same tokens and ids" in said and "a gives nothing, and b gives … </s>" in said


def test_a_sample_is_announced_comes_from_all_over_and_can_be_raised(run):
    texts = [f"{n} {ENGLISH[n % 40][:60]}" for n in range(1000)] + RUSSIAN * 50
    Path("big.jsonl").write_text(jsonl(texts))
    Path("small.txt").write_text("one small source")
    said = run("base", "big.jsonl", "small.txt", sample="20kB")
    whole, found = tokens("base", [*texts, "one small source"]), metrics()["base"]
    assert found["tokens"] < whole / 4 and "Cyrillic" in found["by_script"]
    assert "small" in found["by_source"] and "a sample of" in Path("out/report.html").read_text()
    estimate = re.search(r"base +500 +[\d,]+ +([\d,]+) ", said)[1]
    assert int(estimate.replace(",", "")) == pytest.approx(whole, rel=0.1)
    said = run("base", "big.jsonl", "small.txt", sample=re.search(r"--sample (\w+)", said)[1])
    assert metrics()["base"]["tokens"] == whole and "sample" not in said
    with pytest.warns(UserWarning, match="a sample of .* raise sample"):
        each = [tokmill.compare("base", x, sample="20kB") for x in (texts, pa.array(texts))]
    assert each[0].metrics == each[1].metrics


def test_files_are_read_as_init_would_unless_a_setting_says_otherwise(run):
    rows = [
        {"body": text, "title": "a b", "lang": "ru" if text in RUSSIAN else "en"} for text in TEXTS
    ]
    Path("b.jsonl").write_text(jsonl(rows))
    said = run("base", "b.jsonl")
    assert "field body" in said and "left out: title" in said and "--job" not in said
    assert metrics()["base"]["tokens"] == tokens("base", TEXTS)
    advised = re.search(r"field: \[.*]", said)[0], re.search(r"source_field: \w+", said)[0]
    run("base", "b.jsonl", settings=advised)
    assert metrics()["base"]["tokens"] == tokens("base", [f"{each}\n\na b" for each in TEXTS])
    assert {*metrics()["base"]["by_source"]} == {"en", "ru"}
    assert "12 filtered" in run("base", "b.jsonl", settings=["where={lang: en}"])
    by_name = tokmill.compare("base", {"a": Path("b.jsonl"), "b": [{"body": "x"}]}, field="body")
    assert by_name.metrics["base"]["by_source"]["b"] == 1


def test_one_text_file_comes_with_advice_that_cuts_it_up(run):
    Path("book.txt").write_text("\n\n".join(RUSSIAN))
    said = run("base", "book.txt", out=None)
    assert "On 1 document " in said and not Path("out").exists()
    assert "On 12 documents" in run(
        "base", "book.txt", settings=re.findall(r"--set ([\w=]+)", said)
    )


def test_the_verdict_gives_its_reason_and_its_caveats(run):
    Path("ru.jsonl").write_text(jsonl(RUSSIAN * 3))
    Path("one.txt").write_text(RUSSIAN[0])
    assert "No winner, since it takes 10 documents" in run("base more", "one.txt")
    said = run("base more", "ru.jsonl", "one.txt")
    for each in (said, Path("out/report.html").read_text()):
        assert "If more was trained on this text" in each and "97.3% of this text is ru" in each
    Path("en.jsonl").write_text(jsonl(ENGLISH))
    assert "base and more need the same number of tokens" in run("base more", "en.jsonl")


def test_a_broken_record_stops_it_until_the_advice_is_followed(run):
    Path("b.jsonl").write_text('{"body": "one"}\n{"body": "tw\n{"body": ""}\n{"body": "four"}\n')
    with pytest.raises(tokmill.TokmillError, match=r"(?s)b\.jsonl:2: .*--set on_error=skip"):
        run("base", "b.jsonl")
    assert not Path("out").exists()
    said = run("base", "b.jsonl", settings=["on_error=skip"])
    assert "b.jsonl:2: left out" in said and "1 empty" in said
    assert metrics()["base"]["tokens"] == tokens("base", ["one", "four"])
    assert "b.jsonl:2: " in sniff(next(sources_of("b.jsonl"))[1]).told[-1]


@pytest.mark.parametrize(
    ("path", "options", "message"),
    [
        ("empty.txt", {}, "no text to compare on"),
        ("none.txt", {}, "matches no file"),
        ("a.jsonl", {"out": "empty.txt/x"}, "empty.txt is a file"),
        ("a.jsonl", {"sample": "much"}, "--sample: expected a size"),
        ("a.jsonl", {"settings": ["fiel=x"]}, "did you mean field"),
        ("a.jsonl", {"settings": ["documents=x"]}, "--set documents: expected file"),
    ],
)
def test_a_mistake_in_the_command_is_named(run, path, options, message):
    Path("empty.txt").touch()
    with pytest.raises(tokmill.TokmillError, match=message):
        run("base", path, **options)


def test_a_mistake_in_the_call_is_named(run):
    with pytest.raises(tokmill.TokmillError, match="no text"):
        tokmill.compare("base", ["", None])
    with pytest.raises(ValueError, match="at least one"):
        tokmill.compare({}, TEXTS)
    with pytest.raises(TypeError, match="need names"):
        tokmill.compare([tokmill.load("base")], TEXTS)
    with pytest.raises(TypeError, match="save it and give the path"):
        tokmill.compare({"a": Tokenizer.from_file("base/tokenizer.json")}, TEXTS)


def test_names_that_collide_stay_apart_and_no_text_steers_the_terminal(run):
    for source, target in (("base", "x/tok"), ("more", "y/tok"), ("less", "\x1b[2J")):
        shutil.copytree(source, target)
    Path("\x1b[31m.jsonl").write_text(jsonl(["\x1b]0;a\x07 мельница \x9b"]))
    said = run("x/tok y/tok/tokenizer.json x/tok \x1b[2J", "\x1b[31m.jsonl", "a.jsonl")
    assert {*metrics()} == {
        "x/tok",
        "y/tok",
        "\\x1b[2J",
    } and "x/tok is given more than once" in said
    assert "\\x07" in said and not re.search("[\x1b\x07\x9b]", said)


def test_an_earlier_report_is_replaced_and_is_not_read_as_text(run):
    Path("texts").mkdir()
    Path("texts/a.txt").write_text(ENGLISH[0])
    assert "in place of" not in run("base more", "texts", out="texts")
    assert "in place of" in run("base", "texts", out="texts")
    assert {k: x["tokens"] for k, x in metrics("texts").items()} == {
        "base": tokens("base", ENGLISH[:1])
    }
    assert Path("texts/a.txt").read_text() == ENGLISH[0]


def test_a_notebook_shows_the_page_with_links_that_work_and_keeps_its_own_style(run):
    found = [*filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome")))]
    if not found and not os.environ.get("CI"):
        pytest.skip("Chromium is not installed")
    hostile = '"></iframe><h2 id="x">мельница</h2>'
    report = tokmill.compare({"base": "base", hostile: "more"}, {hostile: [hostile, *TEXTS]})
    Path("notebook.html").write_text(f"<h1>Mine</h1>{report._repr_html_()}", "utf-8-sig")
    with sync_playwright() as playwright:
        quiet = ["--disable-gpu", "--disable-background-networking", "--disable-component-update"]
        page = playwright.chromium.launch(executable_path=found[0], args=quiet).new_page()
        page.goto(Path("notebook.html").absolute().as_uri())
        assert page.evaluate(
            "[getComputedStyle(document.body).margin, document.styleSheets.length]"
        ) == ["8px", 0]
        assert not page.locator("h2").count()
        frame = page.frame_locator("iframe")
        titles = frame.locator("h2").all_inner_texts()
        assert frame.locator("nav a").all_inner_texts() == titles and "How they differ" in titles
        frame.locator("nav a").last.click()
        assert frame.locator(":target").inner_text() == titles[-1]
