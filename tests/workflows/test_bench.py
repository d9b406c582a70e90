import json

import pytest

from onmt_reat.workflows.bench import training
from onmt_reat.workflows.bench.measure import Figure, Finished, Row
from onmt_reat.workflows.bench.report import table
from onmt_reat.workflows.bench.scale import synthetic_lines
from onmt_reat.workflows.bench.tuning_peer import first_at

import toy


def test_the_peer_is_credited_with_the_pairs_it_reports_after_the_warm_up():
    log = "\n".join(
        f"[2030-01-01 10:00:{time} INFO] Step {step:2}/   30; acc: 1; sents: {pairs:7}; bsz: 1"
        for time, step, pairs in (("09,000", 10, 640), ("10,500", 20, 600), ("13,000", 30, 400))
    )
    assert training._training_rate("stock", Finished(log, 0, 0), 64).value == 250


def test_a_speedup_is_above_one_where_we_are_faster():
    rows = [
        Row("a", "pairs/s", Figure("x", 30), Figure("y", 10, 2048)),
        Row("b", "s", Figure("x", 4), Figure("y", 2)),
    ]
    assert table(rows).splitlines()[2:] == [
        "| a | pairs/s | 30 (x) | 10 (y; peak 2,048 MB) | 3.00x |",
        "| b | s | 4 (x) | 2 (y) | 0.50x |",
    ]


def test_the_synthetic_corpus_has_the_papers_shape():
    pairs = [line.split("\t") for line in synthetic_lines(1000, seed=1)]
    assert len({message for message, _ in pairs}) == 1000
    assert len(pairs) == pytest.approx(16_000, rel=0.1)


def test_both_systems_run_through_their_commands(data, capsys):
    sizes = ("--steps", 2, "--embedding-size", 8, "--hidden-size", 8)
    toy.reat("bench", "--data", data, "--json", "--only", "training", "search", "reranking", *sizes)
    results = json.loads(capsys.readouterr().out)["results"]
    assert {"Likelihood training", "Re-ranking"} < {row["work"] for row in results}
    alone = [row for row in results if row["peer"] is None]
    assert [row["work"][:12] for row in alone] == ["A past reply"]
    assert all(row["ours"]["value"] > 0 for row in results)
    assert all(row["speedup"] > 0 for row in results if row not in alone)


def test_approved_answers_are_timed_through_the_server(hub, capsys):
    toy.reat("bench", "--json", "--only", "answers", "--answers", 300, "--encoder", hub / "bert")
    search, _ = json.loads(capsys.readouterr().out)["results"]
    assert search["work"].startswith("An approved answer among 300") and search["ours"]["value"] > 0


@pytest.mark.parametrize(
    ("goal", "expected"), [(3.5, (10, 3.5)), (2.5, (15, 2.5)), (1.5, (30, 1.5)), (1, (30, 1.5))]
)
def test_a_peers_time_is_where_its_loss_first_meets_the_goal(goal, expected):
    assert first_at(goal, [(10, 3), (20, 2), (30, 1.5)]) == pytest.approx(expected)
