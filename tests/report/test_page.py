"""The report in a real browser, on a desktop and on a small phone."""

import base64
import json
import os
import re
import shutil
import subprocess
from itertools import product

import pytest
from helpers import Mill, django_texts, jsonl, real_texts
from playwright.sync_api import sync_playwright

from tokmill.core.errors import TokmillError

HOSTILE = "</script><script>document.title='owned'</script><img src=x> "
LONG = "a_source_with_a_name_of_34_letters"
NAMES = ["main", "a_tokenizer_with_quite_a_long_name", "small", "bert", "unigram"]
TWINS = ["twin", "Llama-3-multilingual-instruct", "HuggingFaceSmolLM2", "last"]  # of main
QUIET = (
    "--disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync"
)


@pytest.fixture(scope="module")
def reports(tmp_path_factory):
    """In each, bert loses text and fails its gates."""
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
        tokenizers={name: {"model": name} for name in NAMES[3:]}
        | {name: {"model": "main"} for name in TWINS},
    )
    mill.build()
    compared = {"e": NAMES, "three": [TWINS[2], NAMES[1], "bert"], "nine": NAMES + TWINS}
    for name, tokenizers in compared.items():
        mill.set(evaluate={name: {"corpus": "c", "tokenizers": tokenizers, "gates": gates}})
        with pytest.raises(TokmillError, match="a gate failed"):
            mill.stage("evaluate", name)
    return {name: mill / f"data/reports/{name}/report.html" for name in compared}


@pytest.fixture(scope="module")
def browser():
    found = [*filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome")))]
    if not found and not os.environ.get("CI"):
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=found[0], args=QUIET.split())


def opened(browser, report, width, scheme="light"):
    page = browser.new_page(viewport={"width": width, "height": 800}, color_scheme=scheme)
    page.goto(report.as_uri())
    return page


@pytest.fixture(scope="module", params=[(1280, "light"), (320, "dark")], ids=["desktop", "phone"])
def page(request, browser, reports):
    with opened(browser, reports["e"], *request.param) as page:
        page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
        yield page


@pytest.fixture(scope="module")
def pages(browser, reports):
    return {name: opened(browser, reports[name], 320) for name in ("three", "nine")}


@pytest.fixture(
    scope="module", params=[*product(["three", "nine"], [320, 375, 768, 1280])], ids=str
)
def resized(request, pages):
    name, width = request.param
    pages[name].set_viewport_size({"width": width, "height": 800})
    return pages[name]


def boxes(locator):
    return locator.evaluate_all("all => all.map(each => each.getBoundingClientRect().toJSON())")


def style(locator, name):
    return locator.evaluate_all("(all, name) => all.map(e => getComputedStyle(e)[name])", name)


def test_it_needs_nothing_and_corpus_text_stays_text(page):
    assert page.locator("script, img, link, [src]").count() == 0
    text = page.inner_text("body")
    assert text.count(HOSTILE.strip()) >= 3 and "<b>web" in text
    assert page.title() == "e: tokenizers compared"


def test_a_failed_gate_is_at_the_top_and_gates_are_as_they_were_written(page):
    assert page.locator("#failed").bounding_box()["y"] < min(
        400, page.locator("#headline").bounding_box()["y"]
    )
    assert "bert fails a gate: unknown_rate is" in page.inner_text("#failed")
    limits = page.locator("#gates td:first-child").all_inner_texts()
    assert limits == ["min_bytes_per_token: 1.25", "max_unknown_rate: 0%", "min_round_trip: 99.5%"]
    assert "bert" not in page.inner_text("#headline").partition("Not ranked")[0]


def is_red(colour):
    red, green, blue = map(int, re.findall(r"\d+", colour))
    return red > 1.5 * max(green, blue)


def test_a_lossy_tokenizer_and_its_failed_gates_are_red_and_say_so(page):
    gates = page.locator("#gates td + td")
    labels = gates.evaluate_all("all => all.map(each => each.dataset.label)")
    shown = [*zip(labels, gates.all_inner_texts(), style(gates, "color"), strict=True)]
    assert [name for name, text, _ in shown if "failed" in text] == ["bert", "bert"]
    assert all(is_red(colour) == ("failed" in text) for _, text, colour in shown)
    for name in NAMES:
        row = page.locator("#comparison tr", has=page.get_by_text(name, exact=True))
        lost = row.locator("[data-label='Text lost']")
        assert lost.is_visible()
        assert (lost.inner_text() != "0%") == is_red(*style(lost, "color")) == (name == "bert")
    assert re.search(r"bert loses [\d.]+% of the text", page.inner_text("#serious"))


def test_each_section_has_a_link_that_leads_to_it(page):
    links, sections = page.locator("nav a"), page.locator("h2")
    targets = links.evaluate_all("all => all.map(each => each.getAttribute('href'))")
    assert targets == sections.evaluate_all("all => all.map(each => '#' + each.id)")
    assert len(targets) >= 9 and min(each["height"] for each in boxes(links)) >= 24
    for link, section in zip(links.all(), sections.all(), strict=True):
        link.dispatch_event("click")
        assert section.evaluate("each => each.matches(':target')")
        assert -1 < section.bounding_box()["y"] < page.viewport_size["height"]
    page.evaluate("scrollTo(0, 0)")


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


def test_nothing_scrolls_sideways(resized):
    too_wide = resized.evaluate(
        """[...document.querySelectorAll("html, .table, td, th")]
            .filter(each => each.scrollWidth > each.clientWidth + 1)
            .map(each => each.outerHTML.slice(0, 80))"""
    )
    assert too_wide == []


def test_no_header_is_broken_inside_a_word(resized):
    """A stacked cell's label cannot be measured, so a copy of it is."""
    words = resized.evaluate(
        """() => {
        const labels = [...document.querySelectorAll("td[data-label]")].flatMap(cell => {
            const {content, fontSize, fontWeight, width} = getComputedStyle(cell, "::before")
            if (content == "none") return []
            const label = document.createElement("header")
            label.textContent = cell.dataset.label
            Object.assign(label.style, {fontSize, fontWeight, width: `calc(${width} + 1px)`})
            return [[cell, label]]
        })
        labels.forEach(([cell, label]) => cell.prepend(label))
        const words = []
        for (const head of document.querySelectorAll("h1, h2, th, header, .name, b, nav")) {
            const texts = document.createTreeWalker(head, NodeFilter.SHOW_TEXT)
            for (let text; (text = texts.nextNode()); )
                for (const word of text.data.matchAll(/[\\p{L}\\d]+/gu)) {
                    const range = new Range()
                    range.setStart(text, word.index)
                    range.setEnd(text, word.index + word[0].length)
                    words.push([word[0], range.getClientRects().length])
                }
        }
        labels.forEach(([, label]) => label.remove())
        return JSON.stringify(words)
        }"""
    )
    assert ["Vocabulary", 1] in json.loads(words)
    assert {word for word, lines in json.loads(words) if lines > 1} == set()


def painted(page, area):
    """How many pixels of each colour the browser shows there."""
    picture = base64.b64encode(page.screenshot(clip=area)).decode()
    return page.evaluate(
        """async picture => {
        const bytes = Uint8Array.from(atob(picture), each => each.charCodeAt(0))
        const image = await createImageBitmap(new Blob([bytes]))
        const canvas = new OffscreenCanvas(image.width, image.height).getContext("2d")
        canvas.drawImage(image, 0, 0)
        const {data} = canvas.getImageData(0, 0, image.width, image.height), counts = {}
        for (let at = 0; at < data.length; at += 4) {
            const colour = `rgb(${data.slice(at, at + 3).join(", ")})`
            counts[colour] = (counts[colour] ?? 0) + 1
        }
        return counts
        }""",
        picture,
    )


@pytest.mark.parametrize(("width", "scheme"), [(1280, "light"), (320, "dark")])
def test_lines_and_dots_that_coincide_all_show_as_in_the_legend(pages, width, scheme):
    page = pages["nine"]
    page.set_viewport_size({"width": width, "height": 800})
    page.emulate_media(color_scheme=scheme)
    chart, legend = page.locator(".chart").first, page.locator(".legend").first
    names = legend.locator(".name").all_inner_texts()
    keys = legend.locator("i")
    colours = dict(zip(names, style(keys, "backgroundColor"), strict=True))
    assert len({*zip(colours.values(), style(keys, "boxShadow"), strict=True)}) == 9
    chart.scroll_into_view_if_needed()
    area, dots = chart.bounding_box(), boxes(chart.locator("circle"))
    end = max(dots, key=lambda dot: dot["right"])
    on_lines = painted(page, area | {"width": end["left"] - area["x"]})
    on_dots = painted(page, end)
    for name in ["main", *TWINS[:3]]:
        assert on_lines.get(colours[name], 0) >= 10, name
        assert on_dots.get(colours[name], 0) >= 10, name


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
