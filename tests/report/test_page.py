"""The report in a real browser, on a desktop and on a phone."""

import os
import re
import shutil
import subprocess

import pytest
from helpers import Mill, django_texts, jsonl, real_texts
from playwright.sync_api import sync_playwright

from tokmill.core.errors import TokmillError

HOSTILE = "</script><script>document.title='owned'</script><img src=x> "
LONG = "a_source_with_a_name_of_34_letters"
NAMES = ["main", "a_tokenizer_with_quite_a_long_name", "small", "bert", "unigram"]
QUIET = (
    "--disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync"
)


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    mill = Mill(tmp_path_factory.mktemp("page"))
    texts = {locale: django_texts(locale)[:300] for locale in ("he", "hi", "th", "ru", "ta")}
    texts["he"] = [f"%s {text}!" for text in texts["he"]]
    texts |= {LONG: real_texts()[:60], "<b>web": [HOSTILE + str(n % 30) for n in range(40)]}
    texts["tiny"] = ["kurz"]
    mill.write("same.jsonl", jsonl({"ru": f"мельница {n}", "hi": f"चक्की {n}"} for n in range(30)))
    rows = [{"text": text, "l": label} for label in texts for text in texts[label]]
    mill.corpus(rows, clean={"holdout": "30%"}, source_field="l")
    mill.params["corpora"]["c"]["sources"].append({"path": "same.jsonl", "use": "parallel"})
    mill.bpe(NAMES[0], 5000).bpe(NAMES[1], 4200, {"split": "o200k"}).bpe("small", 600)
    words = {"corpus": "c", "weights": {"ru": 0, "ta": 0}}
    gates = {"min_bytes_per_token": 1.25, "max_unknown_rate": "0%", "min_round_trip": "99.5%"}
    mill.set(
        wordpiece={"bert": {"words": words, "vocab_size": 3000}},
        unigram={"unigram": {"words": {"corpus": "c"}, "vocab_size": 1500}},
        tokenizers={name: {"model": name} for name in NAMES[3:]},
        evaluate={"e": {"corpus": "c", "tokenizers": NAMES, "gates": gates}},
    )
    with pytest.raises(TokmillError, match="a gate failed"):
        mill.build()
    return mill / "data/reports/e/report.html"


@pytest.fixture(scope="module")
def browser():
    found = [*filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome")))]
    if not found and not os.environ.get("CI"):
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=found[0], args=QUIET.split())


@pytest.fixture(scope="module", params=[(1280, "light"), (390, "dark")], ids=["desktop", "phone"])
def page(request, browser, report):
    width, scheme = request.param
    page = browser.new_page(viewport={"width": width, "height": 800}, color_scheme=scheme)
    page.goto(report.as_uri())
    page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
    yield page
    page.close()


def boxes(locator):
    return locator.evaluate_all("all => all.map(each => each.getBoundingClientRect().toJSON())")


def test_it_needs_nothing_and_corpus_text_stays_text(page):
    assert page.locator("script, img, link, [src]").count() == 0
    text = page.inner_text("body")
    assert text.count(HOSTILE.strip()) >= 3 and "<b>web" in text
    assert page.title() == "e: tokenizers compared"


def test_a_failed_gate_is_at_the_top_and_gates_are_as_they_were_written(page):
    assert page.locator("#failed").bounding_box()["y"] < 200
    assert "bert fails a gate: unknown_rate is" in page.inner_text("#failed")
    limits = page.locator("#gates td:first-child").all_inner_texts()
    assert limits == ["min_bytes_per_token: 1.25", "max_unknown_rate: 0%", "min_round_trip: 99.5%"]
    assert "bert" not in page.inner_text("#headline").partition("Not ranked")[0]


def test_each_warning_says_whether_it_matters_and_what_to_do(page):
    told = page.locator("#failed .finding, #warnings ~ .finding").all_inner_texts()
    assert len(told) > 4
    assert all(re.search(r"(This matters|Minor)\. .+ What to do: .+", each) for each in told)
    assert "tiny (" in page.inner_text("#too-little")


def test_each_column_and_reason_is_explained(page):
    terms = {each.removesuffix(":") for each in page.locator("dt").all_inner_texts()}
    columns = page.locator("#comparison th + th, #cleaning th + th").all_text_contents()
    assert "Duplicate" in columns and set(columns) <= terms


def test_lost_text_is_never_best_and_is_not_drawn_as_a_token(page):
    for table, row in (("by_script", "Cyrillic"), ("by_script", "Tamil"), ("by_source", "ru")):
        cells = page.locator(f"#{table} tr", has_text=re.compile(f"^{row} ")).locator("td")
        lossy = cells.and_(page.locator("[data-label=bert]"))
        assert lossy.get_attribute("class") == "bad" and "% lost" in lossy.inner_text()
        assert float(lossy.inner_text().split()[0]) < 1.3
    text = page.locator("h3:text-is('Scripts') ~ .cut", has_text="bert").first.locator(".text")
    assert text.locator("mark").first.inner_text() == "[UNK]"
    assert text.locator("mark + s").first.inner_text() == "Мельница"
    assert text.locator("span", has_text="Мельница").count() == 0


def test_nothing_is_out_of_sight_or_covered(page):
    width = page.viewport_size["width"]
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    faults = page.locator("td").evaluate_all(
        """cells => cells.filter(cell => {
            cell.scrollIntoView({block: "center"})
            const box = cell.getBoundingClientRect()
            const top = document.elementFromPoint(box.x + box.width / 2, box.y + box.height / 2)
            return !cell.contains(top) || cell.scrollWidth > cell.clientWidth + 1
                || box.left < 0 || box.right > innerWidth
        }).map(cell => cell.textContent)"""
    )
    page.evaluate("scrollTo(0, 0)")
    assert faults == []
    assert page.locator("#by_source tr", has_text=LONG).locator("td").count() == 1 + len(NAMES)


def luminance(colour):
    values = [int(each) / 255 for each in re.findall(r"\d+", colour)[:3]]
    linear = [each / 12.92 if each < 0.04 else ((each + 0.055) / 1.055) ** 2.4 for each in values]
    return 0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2] + 0.05


def test_chart_labels_can_be_read_and_each_source_has_a_curve(page):
    labels, paper = (
        page.locator("svg text"),
        page.evaluate("getComputedStyle(document.body).backgroundColor"),
    )
    for each in boxes(labels):
        assert (
            each["height"] >= 13
            and 0 <= each["left"] < each["right"] <= page.viewport_size["width"]
        )
    for ink in set(labels.evaluate_all("all => all.map(each => getComputedStyle(each).fill)")):
        dark, light = sorted(map(luminance, (ink, paper)))
        assert light / dark > 7
    assert (
        page.locator(".charts .chart").count() == page.locator("#by_source tbody tr").count() >= 7
    )
    assert "4,096" in page.inner_text("#sizes") and "Gini" in page.inner_text("#parity")


@pytest.mark.parametrize("locale", ["hi", "th"])
def test_a_token_that_is_only_a_mark_can_be_seen(page, locale):
    fonts = subprocess.check_output(["fc-list", f":lang={locale}"])
    if not fonts and not os.environ.get("CI"):
        pytest.skip("no font for this script is installed")
    assert fonts
    cuts = f"xpath=//h3[.='From {locale}']/following-sibling::div[position() <= {len(NAMES)}]"
    tokens = page.locator(cuts).locator(".text span")
    assert any(
        re.fullmatch("◌[\u093e-\u094d\u0e31\u0e34-\u0e4e]", each)
        for each in tokens.all_inner_texts()
    )
    assert min(each["width"] for each in boxes(tokens)) >= 4


def test_a_right_to_left_passage_starts_at_the_right(page):
    for title in ("From he", "Right to left"):
        text = page.locator(f"h3:text-is('{title}') + .cut .text")
        first, *_, last = boxes(text.locator("span"))
        line = text.bounding_box()
        assert first["right"] > line["x"] + line["width"] - 30
        assert last["right"] <= first["left"] or last["top"] > first["bottom"] - 5
