import shutil
from itertools import chain, pairwise

import pytest
import torch

from onmt_reat import Responder
from onmt_reat.corpus.folder import PreparedFolder
from onmt_reat.models.pretrained.encoder import SentenceEncoder, as_message, as_response
from onmt_reat.retrieval.candidates import CandidateFile
from onmt_reat.retrieval.opening import open_retriever

import toy


@torch.no_grad()
def test_candidates_are_the_best_responses_of_the_nearest_documents(encoder_data):
    folder = PreparedFolder.open(encoder_data)
    retriever, encoder = open_retriever(folder), SentenceEncoder(str(encoder_data / "encoder"))
    index = retriever.index
    documents = torch.cat([encoder([as_message(message)]) for message in index.messages])
    asked = ["Do cooks like tea at all?", "qqq zzz"]
    assert index.by_words(asked[1:], 10) == [[]]
    for message, found in zip(asked, retriever.retrieve(asked), strict=True):
        (query,) = encoder([as_message(message)])
        near = (documents @ query).topk(10).indices.tolist() + index.by_words([message], 10)[0]
        scores = [
            (query @ (encoder([as_response(text)])[0] + documents[document]) / 2).item()
            for document in near
            for text in index.responses(document)
        ]
        assert len(found) == 2
        assert found[0].score == pytest.approx(max(scores), abs=2e-3)
    assert retriever.retrieve([""]) == [[]] and retriever.retrieve([]) == []


def test_tuning_teaches_the_encoder_the_corpus(corpus, hub, encoder_data, tmp_path):
    options = ("--valid", corpus / "valid.tsv", "--encoder", hub / "bert", "--ranker-steps", 0)
    untuned = toy.prepare(corpus / "train.tsv", tmp_path / "data", *options)
    pairs = PreparedFolder.open(untuned).pairs("valid")

    def margin(data):
        encoder = SentenceEncoder(str(data / "encoder"))
        messages, responses = zip(*pairs, strict=True)
        matches = encoder([*map(as_message, messages)]) @ encoder([*map(as_response, responses)]).T
        return matches.diagonal().mean() - matches.mean()

    assert margin(encoder_data) > margin(untuned)


def test_no_training_candidate_is_from_the_same_conversation(hub, tmp_path):
    dialogues = [[f"w{n} w{n} turn {turn} of it" for turn in range(5)] for n in range(40)]
    corpus = toy.write_tsv(tmp_path / "pairs.tsv", chain(*map(pairwise, dialogues)))
    options = ("--context", 1, "--encoder", hub / "bert")
    folder = PreparedFolder.open(toy.prepare(corpus, tmp_path / "data", *options))
    messages = folder.messages("train")
    found = CandidateFile.of(folder, "train").retrieve(messages)
    for message, candidates in zip(messages, found, strict=True):
        assert message.split()[0] not in {one.response.split()[0] for one in candidates} != set()


def test_a_loaded_model_follows_its_index_and_additions_outlast_prepare(
    corpus, hub, encoder_data, tmp_path
):
    data = shutil.copytree(encoder_data, tmp_path / "data")
    model = toy.train(data, tmp_path / "model", "-reat_ranker_reward", 1)
    responder, pair = Responder.load(model), ("refund", "We will send the money back today.")

    def best():
        return responder.answer([pair[0]])[0].candidates[0].response

    assert best() != pair[1]
    toy.reat("index", "add", model, toy.write_tsv(tmp_path / "new.tsv", [pair]))
    assert best() == pair[1]
    held_out = ("--valid", corpus / "valid.tsv", "--test", corpus / "test.tsv")
    toy.prepare(corpus / "train.tsv", data, *held_out, "--encoder", hub / "bert", "--overwrite")
    assert best() == pair[1]
    toy.reat("index", "remove", model, "--reply", pair[1])
    assert best() != pair[1]
