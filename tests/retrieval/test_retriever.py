import dataclasses

import numpy as np
import pytest

from onmt_reat.corpus.conversations import Pair
from onmt_reat.corpus.folder import PreparedFolder
from onmt_reat.corpus.splitting import responses_by_message
from onmt_reat.errors import ReatError
from onmt_reat.retrieval.candidates import Candidate, CandidateFile
from onmt_reat.retrieval.index import Index
from onmt_reat.retrieval.opening import open_retriever
from onmt_reat.retrieval.recall import first_choice_credit
from onmt_reat.retrieval.reranking import score_pairs

import toy


@pytest.fixture(scope="module")
def folder(data):
    return PreparedFolder.open(data)


@pytest.fixture(scope="module")
def retriever(folder):
    return open_retriever(folder)


def test_training_messages_never_get_their_own_responses(folder):
    own = responses_by_message(folder.pairs("train"))
    stored = CandidateFile.of(folder, "train").retrieve(list(own))
    assert sum(len(found) == 2 for found in stored) > 150
    for message, candidates in zip(own, stored, strict=True):
        assert len({candidate.response for candidate in candidates}) == len(candidates)
        for candidate in candidates:
            assert candidate.matched_message != message
            assert candidate.response not in own[message]
            assert candidate.response in own[candidate.matched_message]


def test_the_index_holds_each_training_message_once_and_no_other(folder, retriever):
    assert retriever.index.messages == folder.messages("train")
    assert not set(retriever.index.messages) & {*folder.messages("valid"), *folder.messages("test")}


def test_candidates_are_the_rankers_best_of_the_documents_found(folder, retriever):
    for message in folder.messages("test"):
        (documents,) = retriever.index.search([message], 10, training=False)
        pool = sorted({text for d in documents for text in retriever.index.responses(d)})
        encoded = [folder.tokenizer.encode(texts) for texts in ([message], pool)]
        rows = np.arange(len(pool))
        scores = score_pairs(retriever.ranker, *encoded, rows * 0, rows)
        (found,) = retriever.retrieve([message])
        assert len(documents) == 10
        assert [one.response for one in found] == [pool[row] for row in np.argsort(-scores)[:2]]


def test_an_exact_match_comes_first_at_inference(folder, retriever):
    own = responses_by_message(folder.pairs("train"))
    for message, found in zip(own, retriever.retrieve(list(own)), strict=True):
        assert found[0].matched_message == message


def test_the_own_document_is_known_by_id_where_bm25_prefers_others(tmp_path):
    twins = [
        f"{'a' * (n & 1)}{'A' * (1 - n & 1)} {'bB'[n >> 1 & 1]} {'cC'[n >> 2]}" for n in range(8)
    ]
    Index.build(tmp_path, [Pair(message, "reply") for message in twins])
    index = Index(tmp_path)
    assert index.search([twins[7]], 2, training=False) == [[7, 0]]
    assert index.search([twins[1]], 2, training=True) == [[0, 2]]


@pytest.mark.parametrize(("message", "response"), toy.UNUSUAL_PAIRS)
def test_unusual_text_is_found_and_unchanged(retriever, message, response):
    assert retriever.retrieve([f"{message} zzz"])[0] != []
    assert retriever.retrieve([message])[0][0].response == response


def test_few_or_no_candidates(retriever):
    chinese, unknown, blank = retriever.retrieve(["故乡", "zzz", ""])
    assert [candidate.matched_message for candidate in chinese] == ["低头思故乡"]
    assert unknown == blank == retriever.retrieve([""])[0] == []


def test_k_and_n_are_settings(retriever):
    message = "Do you like anything?"
    (wide,) = dataclasses.replace(retriever, candidate_count=7).retrieve([message])
    (narrow,) = dataclasses.replace(retriever, candidate_count=7, document_count=1).retrieve(
        [message]
    )
    assert (len(wide), len(narrow)) == (7, 2)


def test_another_retrievers_file(folder, tmp_path):
    path = tmp_path / "file.jsonl"
    path.write_text('{"message": "a  b", "candidates": [{"response": "x  a@example.com"}]}\n\n')
    assert CandidateFile(path, folder).retrieve(["a b", ""]) == [[Candidate("x [email]")], []]
    with pytest.raises(ReatError, match="no record for 1 of 2 messages, such as 'c'"):
        CandidateFile(path, folder).retrieve(["a b", "c"])


@pytest.mark.parametrize(
    "line",
    ["{", "[]", '{"message": 1, "candidates": []}', '{"message": "a", "candidates": ["x"]}'],
)
def test_bad_records_are_refused_by_line(folder, tmp_path, line):
    (tmp_path / "file").write_text(f"\n{line}\n")
    with pytest.raises(ReatError, match="line 2: expected"):
        CandidateFile(tmp_path / "file", folder)


def test_recall_shares_the_credit_of_a_tie():
    assert first_choice_credit(np.array([[2, 1, 0], [0, 1, 0], [0, 0, 0]])).tolist() == [
        1,
        0,
        1 / 3,
    ]


def test_the_work_for_a_message_is_bounded_and_the_newest_responses_count(
    retriever, tmp_path, monkeypatch
):
    Index.build(tmp_path, [Pair("hello", f"reply {number}") for number in range(20_000)])
    scored = []
    monkeypatch.setattr(
        "onmt_reat.retrieval.retriever.score_pairs",
        lambda *given: scored.append(len(given[-1])) or score_pairs(*given),
    )
    (found,) = dataclasses.replace(retriever, index=Index(tmp_path)).retrieve(["hello there"])
    assert scored == [50]
    assert min(int(candidate.response.split()[1]) for candidate in found) >= 19_950
