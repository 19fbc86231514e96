"""Fine-tuning data teaches what its author meant."""

import json
import warnings
from itertools import groupby

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from helpers import EOS, RAW, jsonl

import tokmill
from tokmill.core.errors import TokmillError

START, END = "<|im_start|>", "<|im_end|>"
EACH = "{% for m in messages %}<|im_start|>{{ m.role }}:BODY{% endfor %}"
ASKING = "{% if add_generation_prompt %}<|im_start|>assistant:PROMPT{% else %}LAST{% endif %}"


def template(body="{{ m.content }}<|im_end|>", prompt="", last=""):
    return EACH.replace("BODY", body) + ASKING.replace("PROMPT", prompt).replace("LAST", last)


def talk(*contents):
    return [
        {"role": ("user", "assistant")[n % 2], "content": each} for n, each in enumerate(contents)
    ]


def call(**arguments):
    function = {"name": "tide", "arguments": arguments}
    return {
        "role": "assistant",
        "content": "",
        "tool_calls": [{"type": "function", "function": function}],
    }


def build(mill, records, chat="chatml", source=None, **chunks):
    """Each row's text, with what is learned in brackets."""
    if chat != "chatml":
        mill.write("t.jinja", chat)
    mill.corpus(records, **source or {}).bpe(size=259, special_tokens=[EOS, START, END])
    chat = chat if chat == "chatml" else "t.jinja"
    entry = {"corpus": "c", "tokenizer": "m", "packing": "none", "format": "parquet"} | chunks
    tokenizer = {"model": "m", "eos_token": END, "pad_token": EOS, "chat_template": chat}
    mill.set(tokenizers={"m": tokenizer}, chunks={"k": entry}).build()
    return shown(mill)


def shown(mill):
    rows, decode, texts = tokmill.open_chunks(mill / "data/chunks/k"), mill.library().decode, []
    for row in map(rows.row, range(len(rows))):
        runs = groupby(
            zip(row.ids[: row.filled].tolist(), row.mask.tolist(), strict=False),
            lambda pair: pair[1],
        )
        parts = [(learned, decode([each for each, _ in run], False)) for learned, run in runs]
        text = "".join(f"[{text}]" if learned else text for learned, text in parts)
        texts.append(text.replace(START, "<").replace(END, ">").replace("\n", " ").strip())
    return texts


@pytest.mark.parametrize(
    ("record", "source", "expected"),
    [
        ({"instruction": "Add", "input": "2", "output": "5"}, {}, "<user Add  2> <assistant [5>]"),
        ({"prompt": "Q", "completion": "A"}, {}, "<user Q> <assistant [A>]"),
        (
            {"prompt": talk("q", "a", "Q"), "completion": talk("", "A")[1:]},
            {},
            "<user q> <assistant a> <user Q> <assistant [A>]",
        ),
        (
            {
                "system": "S",
                "conversations": [
                    {"from": "human", "value": "Q"},
                    {"from": "ChatGPT", "value": "A"},
                ],
            },
            {},
            "<system S> <user Q> <assistant [A>]",
        ),
        (
            {
                "messages": [
                    *talk("Q"),
                    talk("", "a")[1] | {"weight": 0},
                    *talk("R", [{"type": "text", "text": "A"}]),
                ]
            },
            {},
            "<user Q> <assistant a> <user R> <assistant [A>]",
        ),
        (
            {"r": "S", "q": "Q", "a": "A"},
            {"conversation": {"system": "r", "user": "q", "assistant": "a"}},
            "<system S> <user Q> <assistant [A>]",
        ),
        (
            {"messages": [*talk("Q"), {"role": "oracle", "content": "A"}]},
            {"roles": {"oracle": "assistant"}},
            "<user Q> <assistant [A>]",
        ),
        (
            {"messages": [*talk("Q"), talk("", "A")[1] | {"thinking": "T"}]},
            {},
            "<user Q> <assistant [<think> T </think>  A>]",
        ),
    ],
)
def test_a_usual_shape_is_read_and_only_its_answers_are_learned(mill, record, source, expected):
    assert build(mill, [record], source=source) == [expected]


def test_a_tool_call_is_the_same_in_every_dialect(mill):
    function, result = (
        {"name": "tide", "arguments": {"port": "Brest"}},
        {"role": "tool", "content": "4"},
    )
    as_text = function | {"arguments": json.dumps(function["arguments"])}
    rows = build(
        mill,
        [
            {"messages": [call(port="Brest"), result]},
            {
                "messages": [
                    {"role": "assistant", "content": None, "tool_calls": [{"function": as_text}]},
                    result,
                ]
            },
            {
                "messages": [
                    {"role": "assistant", "function_call": as_text},
                    result | {"role": "function"},
                ]
            },
            {
                "conversations": [
                    {"from": "function_call", "value": json.dumps(function)},
                    {"from": "observation", "value": "4"},
                ]
            },
        ],
    )
    assert (
        rows
        == [
            f"<assistant [<tool_call> {json.dumps(function)} </tool_call>>] "
            "<tool <tool_response> 4 </tool_response>>"
        ]
        * 4
    )


def test_a_conversation_gives_the_same_ids_from_any_container(mill):
    import datasets
    import pandas

    records = [
        {"messages": [*talk("Q"), each]} for each in (call(port="Brest"), call(zone="Fisher"))
    ]
    expected = build(mill, records)
    pq.write_table(pa.Table.from_pylist(records), mill / "structs.parquet")
    features = datasets.Features({"messages": datasets.List(datasets.Json())})
    rows = datasets.Dataset.from_list(records, features)
    rows.to_parquet(mill / "json.parquet")
    rows.save_to_disk(mill / "saved")
    pandas.DataFrame(records).to_csv(mill / "repr.csv")
    mill.write("cells.jsonl", jsonl({"messages": json.dumps(each["messages"])} for each in records))
    for path in ("structs.parquet", "json.parquet", "saved", "repr.csv", "cells.jsonl"):
        mill.set(corpora={"c": {"sources": [{"path": path}], "clean": RAW}}).build()
        assert shown(mill) == expected, path


def test_what_is_passed_over_or_unknown_is_said_and_duplicates_are_whole_conversations(
    mill, capsys
):
    odd = {"messages": [*talk("Q", "A"), {"role": "oracle", "content": "B"}]}
    records = [
        {"text": "T", "messages": talk("Q", "A")},
        odd,
        *({"messages": [call(a=n)]} for n in (1, 2, 1)),
    ]
    mill.corpus(records, clean={"min_chars": 0}).build()
    said = capsys.readouterr().err
    assert "c.jsonl:1: text is read, and messages left out" in said and "role oracle" in said
    assert mill.manifest("clean/c")["dropped"]["duplicate"] == 1


def test_an_answer_that_is_only_a_tool_call_is_not_an_empty_document(mill):
    mill.corpus([{"messages": [call(a=1)]}, "text"], clean={"holdout": "0%"}).build()
    assert mill.manifest("clean/c")["kept"] == 2


@pytest.mark.parametrize(
    ("chat", "expected"),
    [
        (template(last="{{ pad_token }}"), f"<user:q><assistant:[a>]<user:r><assistant:[b>]{EOS}"),
        (template(prompt="<think>"), "<user:q><assistant:[a>]<user:r><assistant:[b>]"),
        (template("{{ m.content }}"), "<user:q<assistant:[a<]user:r<assistant:[b>]"),
        (
            template(
                "{{ '(t)' if loop.last and m.role != 'user' }}{{ m.content | upper }}<|im_end|>"
            ),
            "<user:Q><assistant:[A>]<user:R><assistant:[(t)B>]",
        ),
    ],
)
@pytest.mark.parametrize("engine", ["", "library"])
def test_answers_and_their_end_tokens_are_found_without_tags(
    mill, monkeypatch, chat, expected, engine
):
    monkeypatch.setenv("TOKMILL_ENGINE", engine)
    assert build(mill, [{"messages": talk("q", "a", "r", "b")}], chat) == [expected]


def test_a_templates_own_system_prompt_is_not_learned_with_an_answer_that_comes_first(mill):
    chat = "{% if messages %}<|im_start|>system:s<|im_end|>{% endif %}" + template()
    records = [{"messages": [{"role": "assistant", "content": "a"}]}]
    assert build(mill, records, chat) == ["<system:s><assistant:[a>]"]


@pytest.mark.parametrize(
    "change", ["upper", "lower", "replace('b', 'c')", "tojson(ensure_ascii=True)"]
)
def test_a_template_may_transform_a_message_that_spells_a_special_token(mill, change):
    said = f"a{END}b{START.upper()}"
    build(
        mill,
        [{"messages": talk(said, "x")}],
        template("{{ m.content | " + change + " }}<|im_end|>"),
    )
    ids = tokmill.open_chunks(mill / "data/chunks/k")[0].tolist()
    assert [each for each in ids if each < 3] == [1, 2] * 2
    expected = mill.auto().apply_chat_template(talk(said, "x"), tokenize=False)
    assert mill.library().decode(ids, False) == expected


def test_what_a_template_leaves_out_stops_the_run_or_is_counted(mill, capsys):
    thinking = [*talk("Q"), talk("", "A")[1] | {"reasoning": "T"}]
    records = [
        {"messages": thinking, "tools": [{"name": "tide"}]},
        {"messages": [*talk("Q"), call(a=1)]},
    ]
    with pytest.raises(
        TokmillError, match=r"c\.jsonl:2: .* leaves out a tool call.* on_error: skip"
    ):
        build(mill, records, template())
    assert len(build(mill, records, template(), on_error="skip")) == 1
    figures = mill.manifest("chunks/k")["train"]
    assert [figures[each] for each in ("skipped", "lost_reasoning", "lost_tools", "labelled")] == [
        1,
        1,
        1,
        2,
    ]
    assert "1 conversation lost reasoning" in capsys.readouterr().err


def test_turns_variables_and_the_date_reach_the_template(mill):
    chat, records = (
        "{{ strftime_now('%Y') }}{{ mood }}" + template(),
        [{"messages": talk(*"qarb")}, "p"],
    )
    with pytest.raises(TokmillError, match="date: the chat template wants the date"):
        build(mill, records, chat)
    given = {"date": "2031-05-06", "template_variables": {"mood": "!"}}
    first, last = (
        "2031!<user:q><assistant:[a>]",
        "2031!<user:q><assistant:a><user:r><assistant:[b>]",
    )
    assert build(mill, records, chat, turns="last", **given) == [last, "[p>]"]
    assert sorted(build(mill, records, chat, turns="each", shuffle=1, **given)) == sorted(
        [first, last, "[p>]"]
    )
    assert mill.tokmill("trace", "chunks/k", "--rows", "0:3").count("c.jsonl:1") == 2


def test_best_fit_writes_no_row_without_a_label_or_from_inside_an_answer(mill, capsys):
    long = "x" * 99
    records = [
        {"messages": talk(*each)} for each in (["q", "a", "r", "b", "s", long], [long, "a"], ["q"])
    ]
    given = {"packing": "best_fit", "length": 64}
    assert build(mill, records, template(), **given) == [
        "<user:q><assistant:[a>]<user:r><assistant:[b>]"
    ]
    said = capsys.readouterr().err
    for part in (
        "1 conversation shortened",
        "1 conversation dropped",
        "1 conversation with no answer",
    ):
        assert part in said
    assert len(build(mill, records, template(), overlong="split", **given)) == 5
    with pytest.raises(TokmillError, match=r"c\.jsonl:1 has 1\d\d tokens"):
        build(mill, records, template(), overlong="fail", **given)
    with pytest.raises(TokmillError, match="no token has a label"):
        build(mill, records, template(), overlong="drop", **given)


@pytest.mark.parametrize(
    "record",
    [
        {"prompt": "Q", "chosen": "A", "rejected": "B"},
        {"prompt": "Q", "chosen": talk("Q", "A"), "rejected": talk("Q", "B")},
        {
            "conversations": [{"from": "human", "value": "Q"}],
            "chosen": {"from": "gpt", "value": "A"},
            "rejected": {"from": "gpt", "value": "B"},
        },
        {"chosen": "\n\nHuman: Q\n\nAssistant: A", "rejected": "\n\nHuman: Q\n\nAssistant: B"},
    ],
)
def test_a_preference_pair_becomes_a_prompt_and_two_answers(mill, record):
    build(mill, [record], template())
    (row,) = pq.read_table(mill / "data/chunks/k/train-00000.parquet").to_pylist()
    assert {name: mill.library().decode(ids, False) for name, ids in row.items()} == {
        "prompt_ids": f"{START}user:Q{END}{START}assistant:",
        "chosen_ids": f"A{END}",
        "rejected_ids": f"B{END}",
    }
    assert tokmill.open_chunks(mill / "data/chunks/k")[0] == row
    with pytest.raises(TokmillError, match="set format: parquet and packing: none"):
        build(mill, [record], template(), packing="best_fit")
    with pytest.raises(TokmillError, match="a corpus of their own"):
        build(mill, [record, "text"], template())


def test_positions_start_again_in_each_document_and_padding_is_never_learned(mill):
    entry = {"corpus": "c", "tokenizer": "m", "length": 9, "format": "parquet"}
    mill.corpus(["ab", "cde"]).bpe(size=257).set(chunks={"k": entry}).build()
    (row,) = tokmill.open_chunks(mill / "data/chunks/k", labels=True, positions=True)
    assert row["position_ids"].tolist() == [0, 1, 2, 0, 1, 2, 3, 0, 1]
    assert (row["labels"] >= 0).tolist() == [0, 1, 1, 0, 1, 1, 1, 0, 0]
    (labels,) = pq.read_table(mill / "data/chunks/k/train-00000.parquet")["labels"].to_pylist()
    assert labels[7:] == [-100] * 2 and min(labels[:7]) >= 0


def test_llmc_warns_of_what_it_cannot_load(mill, capsys):
    entry = {"corpus": "c", "tokenizer": "m", "format": "llmc", "dtype": "uint32"}
    mill.corpus(["ab"]).bpe(size=257).set(chunks={"k": entry}).build()
    said = capsys.readouterr().err
    assert "only uint16" in said and "train-00000.bin would not fill" in said


def test_a_pretrained_model_keeps_its_templates_and_tokens_and_takes_new_ones(mill):
    build(mill, [{"messages": talk("q", "a"), "tools": [{"name": "t"}]}], template())
    named = [
        {"name": "default", "template": "none"},
        {"name": "tool_use", "template": "{{ image_token }}<|new|>" + template()},
    ]
    mill.write("theirs/tokenizer.json", (mill / "data/tokenizers/m/tokenizer.json").read_bytes())
    mill.write(
        "theirs/tokenizer_config.json",
        json.dumps({"eos_token": END, "image_token": EOS, "chat_template": named}),
    )
    mill.set(
        pretrained={"p": {"path": "theirs"}},
        tokenizers={"m": {"model": "p", "pad_token": "<|new|>"}},
    )
    with pytest.raises(TokmillError, match="list it under add_special_tokens"):
        mill.build()
    mill.params["tokenizers"]["m"]["add_special_tokens"] = ["<|new|>"]
    mill.set().build()
    ids = tokmill.open_chunks(mill / "data/chunks/k")[0].tolist()
    theirs = mill.auto().apply_chat_template(talk("q", "a"), [{"name": "t"}], return_dict=True)
    assert ids[:2] == [0, 259] and ids == theirs["input_ids"]
    (new,) = json.loads((mill / "data/tokenizers/m/new_tokens.json").read_bytes())
    assert (new["id"], mill.library().decode(new["pieces"])) == (259, "<|new|>")


def test_roberta_keeps_all_its_roles(public):
    auto = public("roberta").auto("roberta")
    assert (auto.cls_token, auto.sep_token) == ("<s>", "</s>")


def test_a_tag_that_answers_hold_is_one_token_if_it_is_added_as_ordinary(mill, capsys):
    build(mill, [{"messages": talk("q", "<think>a")}], "<|lacking|>" + template())
    assert (
        "markers that are no tokens, and so are spelled in pieces (<|lacking|>)"
        in capsys.readouterr().err
    )
    for special in (True, False):
        mill.params["tokenizers"]["m"]["add_special_tokens"] = [
            {"token": "<think>", "special": special}
        ]
        mill.set().build()
        assert (259 in tokmill.open_chunks(mill / "data/chunks/k")[0]) != special
        assert ("spells a special token (<think>), which" in capsys.readouterr().err) == special


def test_a_refusal_is_an_answer_and_one_marked_as_bad_is_not_learned(mill):
    refusal = {"role": "assistant", "content": None, "refusal": "No"}
    records = [
        {"messages": [*talk("q"), refusal]},
        {"prompt": "q", "completion": "bad", "label": False},
    ]
    assert build(mill, records, template()) == [
        "<user:q><assistant:[No>]",
        "<user:q><assistant:bad>",
    ]


def test_a_conversation_too_long_for_the_library_is_refused_by_its_record(mill, monkeypatch):
    build(mill, [{"messages": talk("q", "a")}, {"messages": talk("q", "word " * 200)}])
    monkeypatch.setenv("TOKMILL_ENGINE", "library")
    monkeypatch.setattr("tokmill.split.splitter.USUAL_MEMORY", 150_000)
    with pytest.raises(TokmillError, match=r"c\.jsonl:2 has 1\.0 kB, and the limit is 500 B"):
        mill.stage("chunk", "k")


def with_eos(mill, capsys, eos):
    """What chunk says, and what encode_chat does."""
    capsys.readouterr()
    mill.params["tokenizers"]["m"]["eos_token"] = eos
    mill.set().build()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        tokmill.load(mill / "data/tokenizers/m").encode_chat(talk("Q", "A"))
    return capsys.readouterr().err, "".join(str(each.message) for each in caught)


@pytest.mark.parametrize("chat", ["chatml", template()])
def test_an_answer_that_does_not_end_in_eos_is_warned_of(mill, capsys, chat):
    build(mill, [{"messages": talk("Q", "A")}], chat)
    for said in with_eos(mill, capsys, EOS):
        assert f"1 conversation with answers that end in {END} and not in eos_token" in said
    assert mill.manifest("chunks/k")["train"]["endless"] == 1
    assert not any("eos_token" in said for said in with_eos(mill, capsys, END))


@pytest.mark.parametrize("chat", [template(last="{{ eos_token }}"), template("{{ m.content }}")])
def test_eos_after_the_last_answer_alone_is_enough(mill, capsys, chat):
    build(mill, [{"messages": talk(*"qarb")}, {"messages": talk(*"qar")}], chat)
    assert not any("eos_token" in said for said in with_eos(mill, capsys, EOS))


def test_a_template_without_tool_calls_names_one_that_has_them(mill):
    messages = [*talk("Q"), call(a=1)]
    with pytest.raises(TokmillError, match="set chat_template: chatml"):
        build(mill, [{"messages": messages}], template())
    with pytest.raises(TokmillError, match='give chat_template="chatml"'):
        tokmill.load(mill / "data/tokenizers/m").encode_chat(messages)
    mill.bpe(size=258, special_tokens=[EOS, END])
    mill.params["tokenizers"]["m"]["chat_template"] = "t.jinja"
    with pytest.raises(TokmillError) as caught:
        mill.set().build()
    assert f'add_special_tokens: ["{START}"]' in str(caught.value)
    mill.params["tokenizers"]["m"] |= {"chat_template": "chatml", "add_special_tokens": [START]}
    assert "1 row" in mill.set().build()


def test_encode_chat_reads_blocks_and_marks_and_tells_of_unknown_keys(mill):
    build(mill, [{"messages": talk("Q", "A")}])
    tokenizer = tokmill.load(mill / "data/tokenizers/m")
    blocks = [{"type": "tool_use", "name": "tide", "input": {"a": 1}}]
    assert tokenizer.encode_chat(talk("Q", blocks)) == tokenizer.encode_chat(
        [*talk("Q"), call(a=1)]
    )
    question, answer = talk("Q", "A")
    with pytest.warns(UserWarning, match="grade|no answer to learn") as caught:
        _, learned = tokenizer.encode_chat([question, answer | {"loss": False, "grade": "poor"}])
    assert len(caught) == 2 and not any(learned)
