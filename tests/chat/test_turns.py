"""Marks, typed blocks and preference shapes, from any container; and what is said of them."""

import json

import pandas
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from helpers import RAW, jsonl

from tokmill.commands.init.fields import pick_fields
from tokmill.core.errors import TokmillError
from tokmill.fetch.readers.fields import from_record
from tokmill.fetch.readers.settings import Reading


def read(record, **source):
    """Its messages, and its notes as one text."""
    row = from_record(record, Reading(**source))
    return json.loads(row.messages), "\n".join(row.notes)


def from_every_container(mill, records):
    """Each record's messages and tools, which must be the same from all."""
    mill.write("a.jsonl", jsonl(records))
    pq.write_table(pa.Table.from_struct_array(pa.array(records)), mill / "a.parquet")
    pandas.DataFrame(records).to_csv(mill / "a.csv", index=False)
    found = []
    for path in ("a.jsonl", "a.parquet", "a.csv"):
        mill.set(corpora={"c": {"sources": [{"path": path}], "clean": RAW}}).build()
        rows = pq.read_table(mill / "data/clean/c/train-00000.parquet").to_pylist()
        found.append(
            [(json.loads(r["messages"]), json.loads(r.get("tools") or "[]")) for r in rows]
        )
    assert found[0] == found[1] == found[2]
    return found[0]


def says(role, content, **more):
    return {"role": role, "content": content, **more}


def talk(*contents):
    return [says(("user", "assistant")[n % 2], each) for n, each in enumerate(contents)]


def text(words, kind="text"):
    return {"type": kind, "text": words}


def answer(content="A", **more):
    return {"messages": [*talk("Q"), says("assistant", content, **more)]}


UNLEARNED = answer(weight=0)["messages"]


@pytest.mark.parametrize("key", ["weight", "loss", "train", "trainable", "step_loss_mask", "label"])
def test_a_message_is_marked_by_any_usual_key_and_spelling(key):
    for no in (False, "false", "False", " FALSE", 0, 0.0, "0", "no"):
        assert read(answer(**{key: no})) == (UNLEARNED, "")
    for yes in (True, "True", 1, 1.0, None, ""):
        messages, said = read(answer(**{key: yes}))
        assert "weight" not in messages[1] and not said


def test_masked_means_the_opposite():
    assert read(answer(masked=True)) == (UNLEARNED, "")
    assert read(answer(masked=False)) == (talk("Q", "A"), "")


@pytest.mark.parametrize("labels", [(False, True), (0, 1), ("FALSE", "TRUE"), (0.0, None)])
@pytest.mark.parametrize("record", [{"prompt": "Q", "completion": "A"}, answer()])
def test_a_records_label_is_followed_in_every_container(mill, capsys, record, labels):
    found = from_every_container(mill, [record | {"Label": each} for each in labels])
    assert found == [(UNLEARNED, []), (talk("Q", "A"), [])]
    assert capsys.readouterr().err.count("Label: false is not learned") == 3


@pytest.mark.parametrize("mark", [{"weight": 0}, {"loss": False}, {"train": "false"}])
def test_any_mark_on_a_record_leaves_all_its_answers_unlearned(mill, capsys, mark):
    record = {"instruction": "Q", "output": "A"} | mark
    assert from_every_container(mill, [record]) == [(UNLEARNED, [])]
    assert capsys.readouterr().err.count("false is not learned") == 3
    assert read(record | {"history": [["Q", "A"]]})[0] == UNLEARNED * 2
    assert read(record, conversation={"user": "instruction", "assistant": "output"})[0] == UNLEARNED


@pytest.mark.parametrize("mark", [{"loss_mask": [0, 0, 0, 1]}, {"masked": [True] * 3 + [False]}])
def test_a_list_beside_the_messages_marks_each(mill, capsys, mark):
    [(messages, _)] = from_every_container(mill, [{"messages": talk(*"QARB")} | mark])
    assert messages[1::2] == [UNLEARNED[1], says("assistant", "B")]
    assert not capsys.readouterr().err


def test_a_label_that_may_be_a_class_or_is_the_answer_is_learned_where_fields_are_named():
    named = {"conversation": {"user": "q", "assistant": "a"}}
    assert read({"q": "Q", "a": "A", "label": "False"}, **named)[0] == UNLEARNED
    messages, said = read({"q": "Q", "a": "A", "label": 0}, **named)
    assert messages == talk("Q", "A") and "where: {label: 1}" in said
    named = {"conversation": {"user": "q", "assistant": "label"}}
    assert read({"q": "Q", "label": "False"}, **named) == (talk("Q", "False"), "")


@pytest.mark.parametrize(
    ("record", "words"),
    [
        (answer(grade="poor", id=0, tags=[], note=None), "unknown keys (grade, id)"),
        (answer(loss="off"), "the value of loss in a message is neither"),
        (answer() | {"weight": 0.5}, "weight is neither true nor false"),
        (answer() | {"loss_mask": [0, 0, 1]}, "one for each message"),
        (answer() | {"masked": True}, "masked: true is learned"),
        ({"prompt": "Q", "chosen": "A", "rejected": "B", "weight": 0}, "weight is not followed"),
        (answer(weight=0.5), "counts as 1"),
        (answer() | {"label": "spam"}, "neither true nor false"),
        (answer() | {"images": ["a.png"]}, "images is left out"),
        ({"messages": [says("user", "Q", loss=True)]}, "only answers are learned"),
        (answer([text("A") | {"citations": [{"url": "u"}]}]), "citations"),
        (answer([{"type": "redacted_thinking", "data": "x"}, text("A")]), "redacted"),
        (answer([text("a") | {"train": False}, text("A")]), "none of its message"),
        ({"prompt": "Q", "chosen": "A", "rejected": "A "}, "are equal"),
        ({"chosen": talk("Q", "A"), "rejected": talk("Q", "A")}, "are equal"),
    ],
)
def test_what_is_not_followed_is_said(record, words):
    assert words in read(record)[1]


def test_a_tables_column_of_images_is_told_of(mill, capsys):
    from_every_container(mill, [answer() | {"images": ["a.png"]}])
    assert capsys.readouterr().err.count("images is left out") == 3


ARGUMENTS = {"1": {"port": "Brest"}, "2": {"zone": "Fisher"}}
SCHEMA = {"type": "object"}
TOOLS = [{"type": "function", "function": {"name": "tide", "parameters": SCHEMA}}]
PLAIN = [
    says("system", "S"),
    says("user", "Q"),
    says(
        "assistant",
        "Wait",
        reasoning_content="T",
        tool_calls=[
            {"id": n, "type": "function", "function": {"name": "tide", "arguments": each}}
            for n, each in ARGUMENTS.items()
        ],
    ),
    *(says("tool", f"is {n}", tool_call_id=n) for n in ARGUMENTS),
    says("user", "So?"),
    says("assistant", "A"),
]
USES = [{"type": "tool_use", "id": n, "name": "tide", "input": v} for n, v in ARGUMENTS.items()]
RESULTS = [
    {"type": "tool_result", "tool_use_id": n, "content": [text("is "), text(n)]} for n in ARGUMENTS
]
ANTHROPIC = {
    "system": [text("S")],
    "tools": [{"name": "tide", "input_schema": SCHEMA}],
    "messages": [
        says("user", [text("Q")]),
        says(
            "assistant",
            [{"type": "thinking", "thinking": "T", "signature": "x"}, text("Wait"), *USES],
        ),
        says("user", [*RESULTS, text("So?")]),
        says("assistant", [text("A")]),
    ],
}
RESPONSES = {
    "instructions": "S",
    "tools": [{"type": "function", "name": "tide", "parameters": SCHEMA}],
    "input": [
        says("user", [text("Q", "input_text")]),
        {"type": "reasoning", "id": "r", "summary": [text("T", "summary_text")]},
        says("assistant", [text("Wait", "output_text")], type="message", status="completed"),
        *(
            {"type": "function_call", "call_id": n, "name": "tide", "arguments": json.dumps(each)}
            for n, each in ARGUMENTS.items()
        ),
        *({"type": "function_call_output", "call_id": n, "output": f"is {n}"} for n in ARGUMENTS),
        says("user", [text("So?", "input_text")]),
        says("assistant", [text("A", "output_text") | {"annotations": []}]),
    ],
}


@pytest.mark.parametrize("record", [ANTHROPIC, RESPONSES])
def test_typed_blocks_become_the_plain_messages_that_say_the_same(mill, capsys, record):
    assert from_every_container(mill, [record]) == [(PLAIN, TOOLS)]
    assert not capsys.readouterr().err
    assert not pick_fields([record]).settings


def test_of_a_request_and_its_response_only_the_output_is_learned():
    output = [{"type": "reasoning", "encrypted_content": "x"}, says("assistant", [text("B")])]
    messages, said = read({"input": talk("Q", "A", "R"), "output": output})
    assert messages == [*UNLEARNED, *talk("R", "B")] and "encrypted" in said


def test_a_response_to_a_plain_question_is_read_with_it(mill):
    output = [says("assistant", [text("A", "output_text")], type="message")]
    record = {"instructions": "S", "input": "Q", "output": output}
    assert from_every_container(mill, [record]) == [([says("system", "S"), *talk("Q", "A")], [])]
    assert not pick_fields([record]).settings
    mill.write("one.json", json.dumps(record))
    assert "(conversations)" in mill.tokmill("init", "p", "--from", "one.json")


def test_results_stand_in_the_order_of_their_calls():
    failed = RESULTS[0] | {"is_error": True}
    messages, said = read({"messages": talk("Q", USES, [RESULTS[1], failed], "A")})
    assert [each["content"] for each in messages[2:4]] == ["is 1", "is 2"]
    assert "the call failed" in said and "weight" not in said
    assert read({"messages": [*PLAIN[:3], PLAIN[4], PLAIN[3], *PLAIN[5:]]})[0] == PLAIN


def test_system_blocks_and_the_texts_around_a_call_are_kept_apart():
    record = answer([text("a"), text("b"), USES[0], text("c")]) | {"system": [text("S"), text("T")]}
    assert [each["content"] for each in read(record)[0]] == ["S\n\nT", "Q", "ab\n\nc"]


def test_a_field_that_is_neither_text_nor_messages_is_named():
    broken = from_record(answer() | {"rejected_response": ["B"]}, Reading())
    assert broken.reason.startswith("rejected_response holds a list, not one text")


def test_a_result_that_is_a_list_of_data_stays_whole():
    data = [{"text": "a", "score": 1}]
    assert read({"messages": [says("tool", data)]})[0] == [says("tool", json.dumps(data))]


IMAGE = {"type": "image", "text": "", "source": {"type": "url", "url": "a.png"}}


@pytest.mark.parametrize(
    ("item", "kind"),
    [
        (says("user", [text("Q"), IMAGE]), "image"),
        (says("user", [{"type": "input_image", "image_url": "a.png"}]), "input_image"),
        (says("user", [{"type": "tool_result", "content": [text("Q"), IMAGE]}]), "image"),
        ({"type": "function_call_output", "output": [{"type": "input_file"}]}, "input_file"),
        ({"type": "web_search_call", "id": "1"}, "web_search_call"),
    ],
)
def test_a_block_that_is_not_text_makes_a_broken_record(item, kind):
    broken = from_record({"messages": [item, says("assistant", "A")]}, Reading())
    assert f"block of type {kind}," in broken.reason


A, B = says("assistant", "A"), says("assistant", "B")
PAIR = [*talk("Q"), A | {"preference": "chosen"}, B | {"preference": "rejected"}]


@pytest.mark.parametrize(
    "record",
    [
        {"instruction": "Q", "chosen_response": "A", "rejected_response": "B"},
        {"messages": talk("Q"), "chosen_response": "A", "rejected_response": "B"},
        {"messages": talk("Q", "A"), "rejected_response": "B"},
        {"messages": talk("Q", "A"), "rejected_messages": talk("Q", "B")},
        {"query": "Q", "response": "A", "rejected_response": "B"},
        {
            "input": {"messages": talk("Q"), "tools": TOOLS},
            "preferred_output": [A],
            "non_preferred_output": [B],
        },
    ],
)
def test_a_pair_is_read_in_any_usual_shape_and_init_knows_it(mill, record):
    assert from_every_container(mill, [record]) == [(PAIR, TOOLS if "input" in record else [])]
    picked = pick_fields([record])
    assert not picked.settings and not picked.notes


def test_a_conversation_is_no_pair_if_nothing_is_rejected_or_its_field_is_named():
    for beside in ({"rejected_response": None}, {"rejected": False}):
        assert read(answer() | beside) == (talk("Q", "A"), "")
    record = answer() | {"rejected_response": "B"}
    messages, said = read(record, field="messages")
    assert messages == talk("Q", "A") and "{chosen: messages, rejected: rejected_response}" in said
    advised = {"chosen": "messages", "rejected": "rejected_response"}
    assert read(record, conversation=advised) == (PAIR, "")


def test_a_file_of_one_conversation_is_not_searched_for_records(mill):
    mill.write("a.jsonl", jsonl([ANTHROPIC]))
    assert "(conversations)" in mill.tokmill("init", "p", "--from", "a.jsonl")
    with pytest.raises(TokmillError, match="block of type image"):
        mill.corpus([answer([text("A"), IMAGE])]).build()


def test_a_label_is_followed_in_json_that_holds_columns(mill):
    columns = {"prompt": ["Q", "Q"], "completion": ["A", "A"], "label": [False, True]}
    mill.write("a.json", json.dumps(columns))
    mill.set(corpora={"c": {"sources": [{"path": "a.json"}], "clean": RAW}}).build()
    assert [*map(json.loads, mill.texts(column="messages"))] == [UNLEARNED, talk("Q", "A")]


def test_a_mark_counts_in_json_that_is_laid_out_as_columns(mill):
    mill.write(
        "a.json", json.dumps({"prompt": ["Q", "R"], "completion": ["A", "B"], "weight": [1, 0]})
    )
    mill.set(corpora={"c": {"sources": [{"path": "a.json"}], "clean": RAW}}).build()
    answers = [json.loads(each)[-1] for each in mill.texts(column="messages")]
    assert [each.get("weight") for each in answers] == [None, 0]
