"""Near copies of conversations, and benchmarks that they quote."""

import json
import random
import string

import pytest
from helpers import RAW, jsonl

from tokmill.clean import near_duplicates

NEAR = {"near_dedup": True, "holdout": "0%"}
SIGNS = ["+", "-", "*", "/", "%", "<", ">", "=", "!=", "<=", ">=", "&", "|", "^", "≤", "+ -"]
QUESTION = (
    "A ferry leaves the café every twelve minutes\nand carries forty people, so how many cross?"
)


@pytest.fixture
def say():
    rng = random.Random(0)
    return lambda count: " ".join(
        "".join(rng.choices(string.ascii_lowercase, k=6)) for _ in range(count)
    )


def talk(user, answer, system=None, **more):
    turns = [{"role": "system", "content": system}] if system else []
    turns += [{"role": "user", "content": user}, {"role": "assistant", "content": answer, **more}]
    return {"messages": turns}


def call(value, **more):
    return [{"type": "function", "function": {"name": "f", "arguments": {"q": value}}, **more}]


def tools(text):
    return {"tools": [{"type": "function", "function": {"name": "f", "description": text}}]}


def kept(mill):
    return mill.texts(column="origin_record")


def evidence(mill):
    lines = (mill / "data/clean/c/examples.jsonl").read_text().splitlines()
    return [json.loads(line)["evidence"] for line in lines]


def test_conversations_that_share_a_long_text_all_stay(mill, say):
    shapes = [
        lambda long, n: talk(say(6), say(6), long),
        lambda long, n: talk(say(6), say(6)) | tools(long),
        lambda long, n: talk(f"{long} {say(6)}", say(6)),
        lambda long, n: talk(f"{long} Word: {say(1)}", "yes"),
        lambda long, n: talk(f"{say(1)}? {long}", "yes"),
        lambda long, n: talk(f"{long[:700]} {say(4)} {long[700:]}", "yes"),
        lambda long, n: talk(f"{long} {say(8)}", long[:300]),
        lambda long, n: talk(f"{long} What is {n} squared?", str(n * n)),
        lambda long, n: talk(long, say(3)),
        lambda long, n: talk(f"{long}\nName {say(1)}", long[:300]),
        lambda long, n: talk(f"{long[:700]} Is {say(1)} safe? {long[700:]}", "No"),
        lambda long, n: talk(long, f"{long[:300]} {n} {long[300:600]}"),
        lambda long, n: talk(long, f"{long[:300]} a {SIGNS[n]} b {long[300:600]}"),
        lambda long, n: talk(long, f"{long[:600]} So it is {say(1)}."),
        lambda long, n: talk(f"Is x {SIGNS[n]} y when x is 3?", "True", long),
        lambda long, n: {"messages": talk(long, long)["messages"] + talk(say(2), "No")["messages"]},
        lambda long, n: talk(long, "ok", reasoning_content=say(9)),
        lambda long, n: talk(long, "", tool_calls=call(n)),
        lambda long, n: talk(long[:99], "yes", say(50)),
        lambda long, n: {"prompt": long, "chosen": f"answer {n // 4}", "rejected": f"one {n % 4}"},
        lambda long, n: {"prompt": f"{long} {say(5)}", "chosen": "yes", "rejected": "no"},
    ]
    passages = [say(300) for _ in shapes]
    rows = [shape(long, n) for shape, long in zip(shapes, passages, strict=True) for n in range(16)]
    mill.corpus([*rows, passages[2]], clean=NEAR).build()
    assert kept(mill) == [*range(1, len(rows) + 2)]


@pytest.mark.parametrize("shard_size", ["30kB", "9MB"])
def test_a_near_copy_is_dropped_for_its_own_original(mill, say, monkeypatch, shard_size):
    monkeypatch.setattr(near_duplicates, "CHECKS_PER_TASK", 40 if shard_size == "30kB" else 999)
    passage, system, page = say(300), say(300), say(200)
    han = "".join(chr(0x4E00 + n * 7) for n in range(600))
    asked = [(f"{passage} {say(8)}", say(6)) for _ in range(20)]
    long = [(say(100), say(100)) for _ in range(5)]
    first = [talk(*each, system) for each in asked + long]
    first += [talk(han, "是"), talk(say(50), "", tool_calls=call(page, id="a")), page]
    first += [{"prompt": passage, "chosen": long[0][0], "rejected": long[0][1]}]
    copies = [talk(user.replace(passage[700:706], "typo"), a, system) for user, a in asked[::-1]]
    copies += [talk(user.upper(), f"{a}!", f"{system} Thanks") for user, a in asked]
    copies += [talk(f"{user} thank you", f"Sure. {a} Hope this helps", system) for user, a in long]
    copies += [talk(f"{han[:300]}的{han[301:]}", "是"), f"{page} again"]
    copies += [talk(first[26]["messages"][0]["content"], "", tool_calls=call(page, id="b"))]
    copies += [talk(user, a.replace(a[350:356], "well-known"), system) for user, a in long]
    copies += [first[-1] | {"rejected": f"{long[0][1]} too"}]
    mill.corpus(first + copies, clean=NEAR, shard_size=shard_size).build()
    assert kept(mill) == [*range(1, len(first) + 1)]
    assert evidence(mill)[0].startswith("a near copy of c.jsonl:20 of c")


def test_a_verdict_a_mark_or_what_a_pair_teaches_is_no_small_edit(mill, say):
    asked, start, end = say(300), say(40), say(40)
    good, bad, worse = (f"{start} {word} {end}" for word in ("safe", "risky", "fatal"))
    rows = [talk(asked, good) | {"label": False}, talk(asked, good)]
    rows += [talk(asked, f"{start} {word} {end}") for word in ("True", "False", "isn't safe")]
    sides = [(good, good), (good, bad), (bad, good), (good, worse)]
    rows += [{"prompt": asked, "chosen": one, "rejected": other} for one, other in sides]
    copies = [talk(asked, bad), talk(asked, bad, weight=0), rows[-1] | {"prompt": asked.upper()}]
    mill.corpus(rows + copies, clean=NEAR).build()
    assert kept(mill) == [*range(1, len(rows) + 1)]


def test_the_example_of_a_near_copy_shows_where_it_differs(mill, say):
    asked, start, end = say(300), say(40), say(40)
    rows = [talk(asked, f"{start} colour {end}"), talk(f" {asked.upper()}", f"{start} hue {end}")]
    mill.corpus(rows, clean=NEAR).build()
    example = json.loads((mill / "data/clean/c/examples.jsonl").read_text())
    assert " hue " in example["text"] and " colour " in example["evidence"]


def test_a_quotation_is_found_in_json_within_an_answer(mill):
    latex = QUESTION.replace("twelve", r"\frac{a}{b} \times").replace("people", "carts")
    once = json.dumps({"q": QUESTION, "half": "\ud83d"})
    calls = (once, json.dumps({"arguments": once}))
    rows = [talk("Go.", f'A 5" nail. <tool_call>{each}</tool_call>') for each in calls]
    rows += [talk("Go.", f'Solve "{latex}"'), talk("Go.", r"C:\users\new")]
    assert avoiding(mill, rows, [QUESTION, latex]) == [4]


def avoiding(mill, rows, benchmark):
    mill.write("quiz.jsonl", jsonl(benchmark))
    mill.corpus(rows, clean=RAW)
    mill.params["corpora"]["c"]["sources"].append({"path": "quiz.jsonl", "use": "avoid"})
    mill.set().build()
    return kept(mill)


def test_a_quotation_is_found_in_any_part_of_a_conversation(mill):
    result = {"role": "tool", "content": json.dumps({"hits": [QUESTION], "half": "\ud83d"})}
    rows = [
        talk("Think.", "ok", reasoning_content=QUESTION),
        talk("Solve.", "", tool_calls=call({"deep": [QUESTION]})),
        {"messages": [*talk("Search.", "", tool_calls=call(1))["messages"], result]},
        talk("Go.", "done") | {"system": QUESTION},
        talk("Go.", "done") | tools(QUESTION),
        {"prompt": "Ask.", "chosen": "No.", "rejected": QUESTION},
        talk(*QUESTION.split("\n")),
        talk("Hello", "Good day"),
        "plain",
    ]
    assert avoiding(mill, rows, [QUESTION]) == [8, 9]
    assert evidence(mill) == [f"quiz.jsonl:1 of quiz has: {QUESTION[:-16]}"] * 3


def test_a_benchmarks_reasoning_counts_but_not_its_instructions_or_tools(mill, say):
    system, thought, passage, tool = (say(20) for _ in range(4))
    benchmark = [talk(say(9), "a", system, thinking=thought), talk(say(9), "b", system)]
    benchmark += [talk("Why?", "c", passage) | tools(tool)]
    rows = [talk("Hi", "Hello", system) | tools(tool), thought, passage]
    assert avoiding(mill, rows, benchmark) == [1]


def test_a_run_of_numbers_is_no_quotation_without_the_words_around_it(mill, capsys):
    def run(form, numbers=range(1, 21)):
        return " ".join(map(form.format, numbers))

    squares = run("{},", [n * n for n in range(20)])
    questions = [f"How many primes are in {run('{},')}?", f"Sum: {squares}", f"{run('{}')} prime?"]
    questions += [f"下面哪一天是星期三{run('{}日')}请选出正确的答案"]
    questions += [f"Which of these days is it: {run('{}th')}? Say which one it is."]
    tables = [f"March {run('{}')}", f"Days in {run('{}')}", squares, run("{}日"), run("{}th")]
    rows = [*tables, *(f"Homework. {each}" for each in questions)]
    assert avoiding(mill, rows, [*questions, run("{}")]) == [1, 2, 3, 4, 5]
    assert "1 record of quiz can match nothing" in capsys.readouterr().err
