import io

import pyarrow
import pyarrow.parquet
import pytest
from exports import as_csv, as_jsonl, pairs, read

from onmt_reat.corpus.history import with_history
from onmt_reat.errors import ReatError

GOOD = [("Is it far?", "No, near."), ("Is it open?", "No")]


def as_parquet(records):
    file = io.BytesIO()
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(records), file)
    return file.getvalue()


def user(text):
    return {"role": "user", "content": text}


def assistant(text, **more):
    return {"role": "assistant", "content": text, **more}


def judged(make):
    return [make(m, text, text != "BAD") for m, r in GOOD for text in ("BAD", r)]


RECORDS = {
    "alpaca": [{"instruction": m[:5], "input": m[6:], "output": r} for m, r in GOOD],
    "dolly": [{"instruction": m, "context": "", "response": r} for m, r in GOOD],
    "dpo": [{"prompt": m, "chosen": r, "rejected": "BAD"} for m, r in GOOD],
    "dpo-turns": [
        {"prompt": [user(m)], "chosen": [assistant(r)], "rejected": [assistant("BAD")]}
        for m, r in GOOD
    ],
    "dpo-whole": [
        {"prompt": m, "chosen": [user(m), assistant(r)], "rejected": [user(m), assistant("BAD")]}
        for m, r in GOOD
    ],
    "dpo-openai": [
        {"input": {"messages": [user(m)]}, "preferred_output": [assistant(r)]}
        | {"non_preferred_output": [assistant("BAD")]}
        for m, r in GOOD
    ],
    "dpo-text": [
        {
            key: f"\n\nHuman: {m}\n\nAssistant: {t}"
            for key, t in (("chosen", r), ("rejected", "BAD"))
        }
        for m, r in GOOD
    ],
    "kto": judged(lambda m, r, good: {"prompt": m, "completion": r, "label": good}),
    "kto-turns": judged(
        lambda m, r, good: {"prompt": [user(m)], "completion": [assistant(r)], "label": good}
    ),
    "kto-messages": judged(lambda m, r, good: {"messages": [user(m), assistant(r)], "label": good}),
    "kto-tag": judged(lambda m, r, good: {"instruction": m, "output": r, "kto_tag": good}),
    **{
        key: judged(lambda m, r, good, key=key: {"prompt": m, "response": r, key: int(good)})
        for key in ("labels", "sample_weight", "is_good", "approved")
    },
    "loss": [
        {"messages": [user(m), assistant("BAD", loss=False), assistant(r, loss=True)]}
        for m, r in GOOD
    ],
    "signed": judged(lambda m, r, good: {"query": m, "reply": r, "label": 1.0 if good else -1.0}),
    "weights": [
        {"messages": [user(m) | {"weight": 0}, assistant("BAD", weight=0), assistant(r, weight=1)]}
        for m, r in GOOD
    ],
    "classes": [{"query": m, "reply": r, "label": 7 * n} for n, (m, r) in enumerate(GOOD)],
    "persona": [
        {"personality": ["BAD"], "utterances": [{"history": [m], "candidates": ["BAD", r]}]}
        for m, r in GOOD
    ],
    "by-column": [{"dialog": {"from": ["human", "gpt"], "value": [m, r]}} for m, r in GOOD],
    "topics": [{"dialog": list(pair), "label": "travel"} for pair in GOOD],
    "replies": [{"post": m, "replies": [r]} for m, r in GOOD],
}


@pytest.mark.parametrize("name", RECORDS)
@pytest.mark.parametrize(
    ("suffix", "save"), [("json", list), ("jsonl", as_jsonl), ("parquet", as_parquet)]
)
def test_records(tmp_path, name, suffix, save):
    assert pairs(tmp_path, f"a.{suffix}", save(RECORDS[name])) == GOOD


TEXTS = {
    "parlai.txt": "text:your persona: BAD\\nIs it\\nfar?\tlabels:No, near.\tlabel_candidates:BAD\n"
    "id:x\ttext:Is it open?\tlabels:No\tepisode_done:True\n",
    "persona.txt": "".join(f"1 partner's persona: BAD\n2 {m}\t{r}\t\tBAD|{r}\n" for m, r in GOOD),
    "bot.yml": "categories: [BAD]\nconversations:\n"
    + "".join(f"- - {m}\n  - {r}\n" for m, r in GOOD),
    "ubuntu.csv": as_csv(
        [
            ("Context", "Utterance", "Label"),
            *judged(lambda m, r, good: (f"x __eou__ __eot__ {m} __eou__ __eot__", r, float(good))),
        ]
    ),
    "ubuntu-test.csv": as_csv(
        [
            ("Context", "Ground Truth Utterance", "Distractor_0"),
            *((f"{m} __eou__ __eot__", f"{r} __eou__", "BAD") for m, r in GOOD),
        ]
    ),
    "dirty.csv": "prompt,answer,label\n"
    + "x,BAD,0.0E+00\n" * 9
    + "x,BAD,#REF!\n"
    + as_csv((*pair, 1) for pair in GOOD),
    "douban.txt": "".join(judged(lambda m, r, good: f"{good:d}\tat the start\t{m}\t{r}\n")),
    "empathetic.csv": "conv_id,utterance_idx,context,prompt,speaker_idx,utterance\n"
    + "".join(
        f"{pair[0]},{n},BAD,BAD,{n},{text.replace(',', '_comma_')}\n"
        for pair in GOOD
        for n, text in enumerate(pair)
    ),
    "halves.jsonl": as_jsonl({"message": f"\ude00{m}\ud83d", "response": r} for m, r in GOOD),
}


@pytest.mark.parametrize("name", TEXTS)
def test_texts(tmp_path, name):
    assert pairs(tmp_path, name, TEXTS[name]) == GOOD


def test_a_contexts_earlier_turns_are_history_and_a_rejected_reply_is_not(tmp_path):
    first, _ = read(tmp_path, "a.csv", TEXTS["ubuntu.csv"])
    assert with_history(first, 2) == [("x\tIs it far?", "No, near.")]
    turns = [user("a"), assistant("BAD", weight=0), user("b"), assistant("c")]
    (conversation,) = read(tmp_path, "a.json", {"messages": turns})
    assert with_history(conversation, 2) == [("b", "c")]


def test_chatgpts_export_gives_the_branch_that_was_kept(tmp_path):
    def node(parent, role, text):
        return {
            "parent": parent,
            "message": {"author": {"role": role}, "content": {"parts": [text]}},
        }

    nodes = {"q": node(None, "user", "a"), "x": node("q", "assistant", "BAD")}
    nodes["y"] = node("q", "assistant", "b")
    assert pairs(tmp_path, "a.json", [{"mapping": nodes, "current_node": "y"}]) == [("a", "b")]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.yml", "a: &a [x]\nconversations: [*a]", "alias"),
        ("a.yml", "[" * 70 + "]" * 70, "limit of 64"),
        ("a.json", "[" * 70 + "]" * 70, "limit of 64"),
        ("a.yml", "conversations:\n- - Why?\n  - Reason: none", "quote"),
        ("a.parquet", as_parquet(RECORDS["dpo"])[:-20], "damaged"),
    ],
    ids=range(5),
)
def test_refusals(tmp_path, name, content, cause):
    with pytest.raises(ReatError, match=cause):
        read(tmp_path, name, content)
