import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch

from onmt_reat import ReatError, Responder, SearchSettings
from onmt_reat.corpus.conversations import Pair
from onmt_reat.corpus.lexicon import Lexicon
from onmt_reat.evaluation.resemblance import Resemblance
from onmt_reat.models.checkpoint import Checkpoint
from onmt_reat.models.texts import Prompt, Response
from onmt_reat.retrieval.reranking import load_ranker, score_pairs
from onmt_reat.scoring.choosing import Choosing, build_scorers
from onmt_reat.scoring.pool import Pool, PoolSettings, write_pools
from onmt_reat.storage.formats import CHECKPOINT
from onmt_reat.training.fitting import fit

import toy

MESSAGES = ["Do cooks like tea?", "", "低头思故乡😞", "Why do twins need maps?"]
SCORERS = ("ranker", "discriminator", "likelihood")


@pytest.fixture(scope="module")
def chooser(data, model, tmp_path_factory):
    """The finished run of `model`, run again with the option."""
    run = shutil.copytree(data.parent, tmp_path_factory.mktemp("choosing") / "project")
    schedule = ("-train_steps", 150, "-valid_steps", 75)
    return toy.train(run / "data", run / "run" / "model", *schedule, "-reat_choose", "true")


@pytest.fixture(scope="module")
def responder(chooser):
    return Responder.load(chooser, precision="fp32", quiet=False)


def test_an_explicit_beam_size_is_still_a_plain_beam_search(model, chooser, responder, tmp_path):
    torch.testing.assert_close(Checkpoint(chooser).tensors(), Checkpoint(model).tensors())
    plain = toy.translate(model, tmp_path, MESSAGES, "-precision", "fp32")
    assert (
        toy.translate(chooser, tmp_path, MESSAGES, "-precision", "fp32", "-beam_size", 5) == plain
    )
    answers = responder.reply(MESSAGES, SearchSettings(beam_size=5))
    assert [(answer.text, answer.confidence) for answer in answers] == [(t, None) for t in plain]


def test_every_interface_chooses_the_same_whatever_the_batch(chooser, responder, tmp_path):
    answers = [responder.reply([message])[0] for message in MESSAGES]
    assert all(0 < answer.confidence < 1 for answer in answers)
    expected = [answer.text for answer in answers]
    assert toy.translate(chooser, tmp_path, MESSAGES[::-1], "-precision", "fp32") == expected[::-1]
    toy.reat("export", chooser, "--out", tmp_path / "out")
    exported = Responder.load(tmp_path / "out", precision="fp32", quiet=False)
    assert [a.text for a in exported.reply(MESSAGES, SearchSettings(n_best=3))] == expected


def test_each_feature_is_its_own_models_score(responder):
    folder, model, messages = responder.folder, responder.model, MESSAGES[::3]
    candidates = responder.drafter.retriever.retrieve(messages)
    prompts = list(map(Prompt.of, messages, candidates))
    settings = PoolSettings(samples=3, temperature=1.0, beams=2, candidates=True)
    architecture = responder.checkpoint.architecture
    scorers = build_scorers(SCORERS, architecture, folder, model.discriminator, None)
    pools = write_pools(model.generator, scorers, prompts, settings, SearchSettings())
    plain = SearchSettings(beam_size=2, n_best=2, max_length=20)
    for message, found, pool in zip(messages, candidates, pools, strict=True):
        texts = [response.text for response in pool.responses]
        (beams,) = responder.reply([message], plain)
        assert texts[3:] == [r.text for r in beams.replies] + [c.response for c in found]
        fit, human, likelihood = (torch.from_numpy(pool.scores[name]) for name in SCORERS)
        lengths = torch.tensor([len(response.ids) for response in pool.responses])
        assert human[3:5].sigmoid().tolist() == pytest.approx(
            [reply.probability for reply in beams.replies], abs=1e-4
        )
        scored = responder.answer([message] * 2, plain, texts[5:])
        assert (likelihood * lengths)[5:].tolist() == pytest.approx(
            [answer.reference_score for answer in scored], abs=1e-3
        )
        sides = map(folder.tokenizer.encode, ([message], texts))
        expected = score_pairs(load_ranker(folder), *sides, np.zeros(7, int), np.arange(7))
        assert fit.tolist() == pytest.approx(expected.tolist(), abs=1e-4)


@pytest.mark.parametrize(
    ("text", "search", "is_sent"),
    [
        ("I like tea.", {}, True),
        ("I like 2 teas.", {}, False),
        ("三百", {}, False),
        ("tea tea tea tea", {"block_ngram_repeat": 2}, False),
        ("I like tea.", {"min_length": 15}, False),
        ("I like tea. " * 20, {}, False),
        ("", {}, False),
    ],
)
def test_a_retrieved_reply_is_pooled_only_if_it_may_be_sent(responder, text, search, is_sent):
    prompts, settings = [Prompt((MESSAGES[0],), (text,))], PoolSettings(samples=1, candidates=True)
    (pool,) = write_pools(
        responder.model.generator, {}, prompts, settings, SearchSettings(**search)
    )
    sampled, retrieved, _ = pool.responses
    assert (retrieved.text, retrieved.retrieved) == (text if is_sent else sampled.text, is_sent)


def test_the_same_run_without_the_option_stops_choosing(chooser, tmp_path):
    run = shutil.copytree(chooser.parents[1], tmp_path / "project")
    plain = toy.train(run / "data", run / "run" / "model", "-train_steps", 150, "-valid_steps", 75)
    assert "choosing" not in Checkpoint(plain).header


def test_suggestions_differ_and_a_flawed_reply_comes_last():
    texts = ["cut short", "I like tea.", "i like TEA too!", "I want maps.", "?!", "?!", "a a a a"]
    scores = {"ranker": np.array([9, 2, 1, 0, -1, -2, 8]), "flaws": np.array([1, 0, 0, 0, 0, 0, 1])}
    pool = Pool(list(map(Response, texts)), scores)
    choosing = Choosing(PoolSettings(), {"ranker": 1.0}, np.log(3) / 2, 0.0)
    chosen = choosing.choose(pool, 5)
    assert [one.text for one in chosen] == [texts[n] for n in (1, 3, 4, 0, 6)]
    confidences = [one.confidence for one in chosen]
    assert confidences == pytest.approx([0.75, 0.5, 0.366, 0, 0], abs=1e-3)
    assert choosing.choose(pool, 2) == chosen[:2]


def test_a_reply_with_a_word_that_no_one_wrote_has_no_confidence(chooser, responder):
    choosing = responder.model.choosing
    assert {"tea", "love"} <= choosing.lexicon.words
    assert responder.reply(MESSAGES[:1])[0].confidence > 0
    unlettered = Responder.load(chooser, precision="fp32", quiet=False)
    unlettered.model.choosing = replace(choosing, lexicon=Lexicon(frozenset(), frozenset()))
    assert unlettered.reply(MESSAGES[:1])[0].confidence == 0


def migrated(choosing, version):
    """As an export of an older checkpoint stored it, under any stamp."""
    header = {"architecture": {"vocabulary_size": 9}, "options": {}, "choosing": choosing}
    stamped = json.dumps(header | {"format": "checkpoint", "version": version})
    return Choosing.of(CHECKPOINT.loads(stamped, None)["choosing"])


@pytest.mark.parametrize("version", [1, 3])
def test_a_way_of_choosing_that_was_stored_without_a_lexicon_opens(version):
    stored = {"pool": {"samples": 3}, "weights": dict.fromkeys(SCORERS, 1.0), "slope": 1.0}
    assert migrated(stored, version) == Choosing(PoolSettings(samples=3), stored["weights"], 1.0)


def test_a_lexicon_is_stored_whole_and_one_of_format_2_knows_no_uncommon_word():
    lexicon = Lexicon(frozenset({"tea", "the"}), frozenset({"the"}))
    choosing = Choosing(PoolSettings(), dict.fromkeys(SCORERS, 1.0), lexicon=lexicon)
    assert Choosing.of(json.loads(json.dumps(choosing.stored()))) == choosing
    older = migrated(choosing.stored() | {"lexicon": "tea the"}, 2).lexicon
    assert older.words == lexicon.words
    assert not older.stammers("tea or the tea")


def test_fitting_finds_what_predicts_quality_and_is_calibrated():
    random = np.random.default_rng(0)
    features = random.normal(size=(3000, 4, len(SCORERS)))
    chances = 1 / (1 + np.exp(1 - features @ [1.0, 0.5, -0.3]))
    scores = (dict(zip(SCORERS, found.T, strict=True), flaws=np.zeros(4)) for found in features)
    pools = [Pool([Response("")] * 4, found) for found in scores]
    choosing = fit(PoolSettings(), pools, (random.random(chances.shape) < chances).astype(float))
    weights = np.array(list(choosing.weights.values()))
    assert weights / weights[0] == pytest.approx([1, 0.5, 0], abs=0.06)
    winners = np.arange(3000), (features @ weights).argmax(1)
    confidence = 1 / (1 + np.exp(-choosing.slope * (features @ weights) - choosing.intercept))
    for third in np.array_split(np.argsort(confidence[winners]), 3):
        assert confidence[winners][third].mean() == pytest.approx(
            chances[winners][third].mean(), abs=0.03
        )


def test_resemblance_by_hand():
    pairs = [Pair("0", "the tea"), Pair("0", "a pot"), Pair("1", "the map"), Pair("2", "the cat")]
    # "the" is in every document, so it counts for nothing. "map" weighs more in its shorter one.
    found = Resemblance.of(pairs)(0, ["POT", "the", "tea map", "unseen"])
    assert found.tolist() == [1, 0, 0.5**9, 0]


def test_below_the_least_confidence_nothing_is_suggested(model, chooser, responder, tmp_path):
    answers = responder.reply(MESSAGES)
    least = max(answer.confidence for answer in answers) - 1e-5
    expected = [answer.text * (answer.confidence >= least) for answer in answers]
    options = ("-precision", "fp32", "-reat_min_confidence", least)
    assert toy.translate(chooser, tmp_path, MESSAGES, *options) == expected
    silent = toy.translate(chooser, tmp_path, MESSAGES, "-reat_min_confidence", 1, "-n_best", 2)
    assert silent == [""] * 8
    with pytest.raises(SystemExit, match="-reat_choose true"):
        toy.translate(model, tmp_path, MESSAGES, *options)
    with pytest.raises(ReatError, match="no beam size"):
        responder.reply(MESSAGES, SearchSettings(beam_size=5, min_confidence=0.5))


def test_a_quiet_server_keeps_each_apis_shape(chooser):
    with toy.serving(chooser, "--min-confidence", 1, "--n-best", 2) as server:
        _, (answer,) = toy.request(server, "/v1/replies", {"messages": MESSAGES[:1]})
        assert answer["replies"] == []
        _, ranks = toy.request(server, "/translator/translate", [{"src": MESSAGES[0]}])
        assert [(found["tgt"], found["pred_score"]) for (found,) in ranks] == [("", -65504)] * 2
        asked = {"messages": [{"role": "user", "content": MESSAGES[0]}], "n": 2}
        _, completion = toy.request(server, "/v1/chat/completions", asked)
        assert [choice["message"]["content"] for choice in completion["choices"]] == [""]


def test_the_benchmark_times_choosing_against_beam_search(chooser, data, capsys):
    toy.reat("bench", "--data", data, "--only", "choosing", "--model", chooser, "--json")
    rows = json.loads(capsys.readouterr().out)["results"]
    assert [(row["ours"]["system"], row["peer"]["system"]) for row in rows] == [
        ("choosing", "beam 5")
    ] * 2
