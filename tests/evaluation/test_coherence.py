import json
import random
import shutil
import string

import numpy as np
import pytest
import torch
import transformers
from scipy.stats import rankdata
from tokenizers import Tokenizer, models, pre_tokenizers

from onmt_reat.errors import ReatError
from onmt_reat.evaluation import coherence
from onmt_reat.evaluation.agreement import agreement, read_rated_replies
from onmt_reat.evaluation.filler import filler_share
from onmt_reat.models.pretrained import hub

import toy

ASKED = "I want to book a table for two tonight. Is there room?"


@pytest.fixture(scope="module")
def tiny_models(tmp_path_factory):
    """Random weights, and a token for each character."""
    vocabulary = {piece: n for n, piece in enumerate(["<pad>", "<unk>", *string.printable])}
    core = Tokenizer(models.WordLevel(vocabulary, "<unk>"))
    core.pre_tokenizer = pre_tokenizers.FixedLength(1)
    pieces = transformers.PreTrainedTokenizerFast(tokenizer_object=core, pad_token="<pad>")
    sizes = {"hidden_size": 8, "intermediate_size": 8, "vocab_size": len(vocabulary)}
    sizes |= {"num_hidden_layers": 1, "num_attention_heads": 2, "initializer_range": 0.3}
    torch.manual_seed(1)
    with pytest.MonkeyPatch.context() as patch:
        for name, model in {
            "LANGUAGE_MODEL": transformers.LlamaForCausalLM(transformers.LlamaConfig(**sizes)),
            "ENCODER": transformers.BertModel(transformers.BertConfig(**sizes)),
        }.items():
            folder = tmp_path_factory.mktemp(name)
            model.save_pretrained(folder)
            pieces.save_pretrained(folder)
            patch.setattr(coherence, name, str(folder))
        yield


@pytest.fixture
def judge(tiny_models):
    return coherence.CoherenceJudge()


def test_likelihoods_equal_the_loss_that_transformers_gives(judge):
    model, pieces = hub.load(transformers.AutoModelForCausalLM, coherence.LANGUAGE_MODEL)

    def log_prob(prompt, text, skipped):
        ids = torch.tensor([pieces.encode(prompt + text)])
        labels = ids.clone()
        labels[0, : len(prompt) + skipped] = -100
        return -model(ids, labels=labels).loss.item()

    # A blank is read, but its own tokens are not scored. The reply copies no pair of letters.
    for reply in ("okay", "[name] okay"):
        text = f" {reply}\n"
        counted = [n for n in range(len(text)) if not (reply[0] == "[" and 1 <= n <= 6)]
        given, alone = (
            np.array([log_prob(prompt, text[: n + 1], n) for n in counted])
            for prompt in ("Two people chat.\nA: hi\nB: yes\nA:", "Two people chat.\nA:")
        )
        [found] = judge.features([(("hi", "yes"), reply)])
        assert found.fluency == pytest.approx(given.mean(), abs=1e-4)
        assert found.gain == pytest.approx((given - alone).sum() / len(counted) ** 0.5, abs=1e-4)


def test_a_score_does_not_depend_on_its_batch(judge):
    rng = random.Random(1)
    pieces = ["tea", "<pad>", "[time]", "你好", "?", "no", "x" * 300]

    def text():
        return " ".join(rng.choices(pieces, k=rng.randrange(5)))

    conversations = [[text() for _ in range(rng.randrange(9))] for _ in range(30)]
    replies = [text() for _ in conversations]
    together, other = judge(conversations, replies), coherence.CoherenceJudge()
    alone = [other([turns], [r])[0] for turns, r in zip(conversations, replies, strict=True)]
    assert together == pytest.approx(alone, abs=1e-4)
    assert 1 == together.min() < together.max() <= 5
    assert judge([], []).shape == (0,)


def test_it_reads_earlier_turns_but_not_case_or_spacing(judge):
    conversations = [["hi", "well?"], ["Hi", "Well ?"], ["go away", "well?"]]
    plain, styled, other = judge(conversations, ["it's fine.", "It ’ s fine .", "it's fine."])
    assert plain == styled != other


@pytest.mark.parametrize(
    "reply",
    [
        ASKED.upper(),
        "Is there room?",
        " ".join(ASKED.split()[::-1]),
        "Hello!",
        "[name], [time].",
        "...",
        "",
    ],
)
def test_echoes_and_empty_replies_get_the_lowest_score(judge, reply):
    lowest, real = judge([["Hello", "How can I help?", ASKED]] * 2, [reply, "Yes, at [time]."])
    assert 1 == lowest < real


def test_filler_is_marked_down_by_degrees():
    assert filler_share(["tea or coffee, and with milk or without?"], "coffee") == 2 / 9
    assert filler_share(["i want a table for two"], "so you want a table for two") == 10 / 13
    assert filler_share(["hi"], "[name] [day] [time] [price] ok") == 4 / 5
    features = coherence.Features(0, 0, 0, 0)
    assert coherence.rating(features, 0.6) == pytest.approx(coherence.INTERCEPT)
    assert coherence.rating(features, 0.8) == pytest.approx((1 + coherence.INTERCEPT) / 2)


def test_a_model_that_is_missing_gets_one_line(tiny_models, monkeypatch, tmp_path):
    monkeypatch.setattr(coherence, "ENCODER", str(tmp_path))
    with pytest.raises(ReatError, match="not a transformers model"):
        coherence.CoherenceJudge()


def test_evaluate_gives_the_judge_every_turn(judge, tmp_path, capsys):
    files = {"src": "a b c\twell?\nwhy?\n", "hyp": "fine\n\n", "ref": "good\nbecause\n"}
    files["against"] = "a b c\nwhy\n"
    arguments = ["evaluate", "--coherence"]
    for name, text in files.items():
        (tmp_path / name).write_text(text)
        arguments += [f"--{name}", tmp_path / name]
    toy.reat(*arguments, "--json")
    report = json.loads(capsys.readouterr().out)
    conversations = [["a b c", "well?"], ["why?"]]
    assert report["coherence"] == pytest.approx(judge(conversations, ["fine", ""]).mean())
    assert report["human_coherence"] == pytest.approx(
        judge(conversations, ["good", "because"]).mean()
    )
    assert report["comparison"]["coherence"]["difference"] == pytest.approx(report["coherence"] - 1)
    with pytest.raises(SystemExit, match="give --src"):
        toy.reat("evaluate", "--coherence", "--hyp", tmp_path / "hyp")


@pytest.fixture
def ratings(tmp_path):
    rng = random.Random(1)
    records = [
        {
            "Context": f"hi|||number {n // 2}",
            "Response": "so " * rng.randint(1, 9),
            "HumanScores": str([rng.randint(1, 5), rng.randint(1, 5)]),
        }
        for n in range(40)
    ]
    (tmp_path / "ratings.json").write_text(json.dumps(records), "utf-8-sig")
    return tmp_path / "ratings.json"


def test_agreement_is_the_correlation_of_ranks_in_halves_that_share_no_context(ratings):
    rated = read_rated_replies(ratings)
    held_out = [one for one in rated if one.held_out]
    assert not {one.turns for one in held_out} & {one.turns for one in rated if not one.held_out}
    found = agreement(lambda _, replies: np.array(list(map(len, replies))), rated)
    ranks = rankdata([[len(one.reply), one.rating] for one in held_out], axis=0)
    cell = found["held_out"]["all"]
    assert cell["spearman"] == pytest.approx(np.corrcoef(ranks.T)[0, 1])
    assert cell["interval"][0] < cell["spearman"] < cell["interval"][1]
    assert cell["replies"] + found["tuning"]["all"]["replies"] == 40
    assert agreement(lambda _, replies: np.ones(40), rated)["both"]["all"]["spearman"] is None


def test_the_command_checks_either_judge(tiny_models, ratings, data, tmp_path, capsys):
    for judge in (["--coherence"], ["--data", shutil.copytree(data, tmp_path / "data")]):
        toy.reat("ratings", "check", ratings, *judge)
        assert "| both | all | 40 | " in capsys.readouterr().out


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[", "is not JSON"),
        ("{}", "must hold a list"),
        ('[{"Context": "a", "Response": "b", "HumanScores": []}]', "record 1"),
        ('[{"Context": "a", "Response": "b", "HumanScores": [NaN]}]', "record 1"),
        ('[{"Context": "a", "Response": null, "HumanScores": [1]}]', "record 1"),
    ],
)
def test_bad_ratings_are_refused(tmp_path, text, cause):
    (tmp_path / "bad.json").write_text(text)
    with pytest.raises(SystemExit, match=cause):
        toy.reat("ratings", "check", tmp_path / "bad.json", "--coherence")
