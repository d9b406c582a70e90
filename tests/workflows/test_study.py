import json
import shutil
import subprocess
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from onmt_reat.corpus.conversations import Pair
from onmt_reat.corpus.folder import PreparedFolder
from onmt_reat.errors import ReatError
from onmt_reat.evaluation.coverage import quality_by_coverage
from onmt_reat.models.checkpoint import Checkpoint
from onmt_reat.retrieval.candidates import Candidate
from onmt_reat.retrieval.prototypes import find_prototypes
from onmt_reat.storage.formats import CHECKPOINT, STUDY
from onmt_reat.storage.tensors import save_tensors
from onmt_reat.training.updates import Updates
from onmt_reat.workflows.study import runs, tables
from onmt_reat.workflows.study.systems import SYSTEMS

import toy

MARKUP = "<script>alert(1)</script>"


def run_here(program, *arguments):
    toy.onmt(program.removeprefix("onmt_"), *arguments)


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """Every system at the tiny size. The scripts run in this process, to save their start-up."""
    folder = tmp_path_factory.mktemp("study")
    pairs = [(f"{message} {MARKUP}", response) for message, response in toy.small_talk()]
    for split, people in (("train", toy.PEOPLE[2:]), ("valid", ["you"]), ("test", ["they"])):
        own = [pair for pair in pairs if any(f" {name} " in pair[0] for name in people)]
        rows = [row for m, r in own for row in ((f"Hello from {split}", m), (m, r))]
        toy.write_tsv(folder / f"{split}.tsv", rows)
    held_out = ("--valid", folder / "valid.tsv", "--test", folder / "test.tsv")
    data = toy.prepare(folder / "train.tsv", folder / "data", *held_out)
    recipe = shutil.copy(toy.TINY, folder / "recipe.yaml")
    arguments = (
        "study",
        "--data",
        data,
        "--out",
        folder / "out",
        "--recipe",
        recipe,
        "--split",
        "valid",
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(runs, "_run", run_here)
        toy.reat(*arguments)
        yield SimpleNamespace(
            out=folder / "out", arguments=arguments, recipe=recipe, held_out=held_out
        )


def results_of(study):
    return json.loads((study.out / "valid" / "results.json").read_text())


def test_every_system_gets_a_row_with_the_same_sizes(study):
    results = results_of(study)
    assert {row["system"] for row in results["rows"].values()} >= {"human", "sampled_0.5", *SYSTEMS}
    assert len({row["scores"]["signature"] for row in results["rows"].values()}) == 1
    assert results["rows"]["rtr"]["scores"]["originality"] == 0
    assert results["rows"]["rtr"]["scores"]["copied"] == 1
    controls = {"s2s", "likelihood", "al", "d_plus", "g_plus"}
    assert set(results["rows"]["reat.seed1"]["against"]) == controls
    models = {
        name: Checkpoint(study.out / name / "seed1_best.safetensors").architecture
        for name, system in SYSTEMS.items()
        if name != "rtr" and not system.chooses_for
    }
    assert {(model.word_vec_size, model.hidden_size) for model in models.values()} == {(16, 32)}
    switches = {
        n: (models[n].reat_generator_candidates, models[n].reat_discriminator_candidates)
        for n in ("al", "d_plus", "g_plus", "reat")
    }
    assert switches == {
        "al": (False, False),
        "d_plus": (False, True),
        "g_plus": (True, False),
        "reat": (True, True),
    }


def test_adversarial_systems_share_a_pretrained_generator(study):
    for name, system in SYSTEMS.items():
        if system.starts_from:
            start = Checkpoint(study.out / name / "seed1_step_0.safetensors").tensors("generator.")
            parent = Checkpoint(study.out / system.starts_from / "seed1_best.safetensors")
            assert all(
                start[key].equal(value) for key, value in parent.tensors("generator.").items()
            )


def test_the_page_is_self_contained_and_text_stays_text(study):
    page = (study.out / "valid" / "report.html").read_text()
    assert page.count("<svg") == 2
    assert "&lt;script&gt;" in page
    assert "<script" not in page
    assert "src=" not in page
    assert "| D+" in (study.out / "valid" / "report.md").read_text()


def test_table_4_uses_one_set_of_negatives(study, monkeypatch):
    drawn, sample = [], Updates._sample_negatives
    monkeypatch.setattr(
        Updates, "_sample_negatives", lambda *a: drawn.append(sample(*a)) or drawn[-1]
    )
    before = results_of(study)["table4"]
    for name in ("table4_with", "table4_without"):
        shutil.rmtree(study.out / name)
    toy.reat(*study.arguments, "--systems", "al")
    without, with_candidates = (
        # Each run loads a tokenizer object of its own.
        {key: replace(response, tokenizer=None) for key, response in found.items()}
        for found in drawn
    )
    assert without == with_candidates
    assert results_of(study)["table4"] == before


def test_the_use_of_candidates_is_measured_where_they_are_read(study):
    results = results_of(study)
    generator, discriminator = (
        {"swap_perplexity_rise", "swap_chrf_fall"},
        {"discriminator_accuracy", "swap_accuracy_fall"},
    )
    wanted = {"al": set(), "d_plus": discriminator, "g_plus": generator, "likelihood": generator}
    for name, figures in (wanted | {"reat": generator | discriminator}).items():
        use = results["rows"][f"{name}.seed1"]["candidate_use"]
        assert set(use.get("intervals", ())) == figures
        assert all(use["intervals"][f][0] <= use[f] <= use["intervals"][f][1] for f in figures)
    accuracy = results["table4"]["1"]
    assert accuracy["gain"] == pytest.approx(accuracy["with"] - accuracy["without"])
    (table,) = (one for one in tables.tables(results) if one.title == "Use of the candidates")
    assert not {"S2S", "AL"} & {row[0].removesuffix(" †") for row in table.rows}


def test_differences_across_seeds_by_hand():
    rows = [{"against": {"al": {"dist2": {"difference": value}}}} for value in (0.1, 0.2, 0.3)]
    # The standard error is 0.1 / sqrt(3), and t is 4.303 at two degrees of freedom.
    line = ["REAT", "AL", "3", "+0.200 (-0.048 to +0.448)", "", ""]
    assert tables._across_seeds({"REAT": rows, "G+": rows[:1]}).rows == [line]


def test_a_study_of_an_earlier_release_is_migrated_and_reported(study):
    old = results_of(study) | {"version": 1, "table4": {"1": {"without": 0.5, "with": 0.75}}}
    for row in old["rows"].values():
        row.pop("candidate_use", None)
    del old["rows"]["rtr"]["scores"]["invented"]
    results = STUDY.loads(json.dumps(old), study.out)
    assert [name for name, row in results["rows"].items() if row.get("needs_scoring")] == ["rtr"]
    found = {table.title: table.rows for table in tables.tables(results)}
    assert found["Discriminator accuracy (table 4)"] == [["1", "50.00%", "75.00%", "", ""]]
    assert "Use of the candidates" not in found


def test_a_second_run_adds_a_seed_and_keeps_the_rest(study):
    before = results_of(study)["rows"]
    subprocess.run(
        [toy.BIN / "reat", *map(str, study.arguments), "--systems", "s2s", "--seeds", "2"],
        check=True,
    )
    after = results_of(study)["rows"]
    assert after.pop("s2s.seed2")["seed"] == 2
    assert after == before
    assert "±" in (study.out / "valid" / "report.md").read_text().split("| S2S |")[1].split("\n")[0]
    with pytest.raises(SystemExit, match="has another search"):
        toy.reat(*study.arguments, "--length-penalty", "none")


def test_a_variant_answers_the_same_messages_with_their_history(study, other_data, monkeypatch):
    monkeypatch.setattr(runs, "_run", run_here)
    folder = study.out.parent
    variant = toy.prepare(folder / "train.tsv", folder / "turns", *study.held_out, "--context", 1)
    toy.reat(*study.arguments, "--systems", "best", "--variants", variant)
    asked = toy.lines(study.out / "variants" / "turns" / "valid.messages.txt")
    hello, plain = "Hello from valid", toy.lines(study.out / "valid" / "messages.txt")
    assert asked == [m if m == hello else f"{hello}\t{m}" for m in plain]
    assert set(results_of(study)["rows"]["best.turns.seed1"]["against"]) == {"best"}
    assert "| Best, on turns" in (study.out / "valid" / "report.md").read_text()
    with pytest.raises(SystemExit, match="has other pairs than"):
        toy.reat(*study.arguments, "--variants", other_data)


def test_the_best_system_gets_quality_against_coverage(study):
    row = results_of(study)["rows"]["best.seed1"]
    everything = {"least": 0, "answered": 1, "relevance": row["scores"]["relevance"]}
    assert row["coverage"][0] == pytest.approx(everything)
    (written,) = (study.out / "best").glob(".replies.*")
    confidence = np.array([line.split("\t")[1] for line in toy.lines(written)], float)
    assert row["coverage"][-1]["least"] == np.quantile(confidence, 0.9)
    assert "## Staying quiet" in (study.out / "valid" / "report.md").read_text()


def test_coverage_by_hand():
    found = quality_by_coverage(np.array([0, 0.2, 0.4, 0.6, 0.8]), hits=np.array([0, 0, 1, 0, 1]))
    assert [row["answered"] for row in found] == [1, 0.8, 0.6, 0.4, 0.2]
    assert found[2] == pytest.approx({"least": 0.4, "answered": 0.6, "hits": 2 / 3})


def test_rows_that_chose_in_an_earlier_way_are_marked(study, monkeypatch):
    monkeypatch.setattr(runs, "FLAWS_VERSION", 0)
    toy.reat(*study.arguments, "--systems", "likelihood_choosing")
    report = (study.out / "valid" / "report.md").read_text()
    assert "| Likelihood, choosing | 1 |" in report
    assert "| Copying, before the adversarial phase, choosing ‡ |" in report
    assert "S2S ‡" not in report


def test_a_row_from_before_best_copied_keeps_its_meaning(study):
    results = results_of(study)
    old = results["rows"].pop("reat_choosing.seed1")
    del old["chooses_for"]
    results["rows"]["best.seed1"] = old | {"system": "best"}
    (study.out / "valid" / "results.json").write_text(json.dumps(results | {"version": 1}))
    toy.reat(*study.arguments, "--systems", "rtr")
    assert results_of(study)["rows"]["reat_choosing.seed1"] == old
    assert "best.seed1" not in results_of(study)["rows"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("reat_copy: true", "sets reat_copy"),
        ("reat_oracle: true", "sets reat_oracle"),
        ("reat_flaw_penalty: -1", "reat_flaw_penalty: must be at least 0"),
    ],
)
def test_a_base_recipe_cannot_change_the_baselines(study, tmp_path, line, message):
    (tmp_path / "base.yaml").write_text(f"{toy.TINY.read_text()}{line}\n")
    with pytest.raises(SystemExit, match=message):
        toy.reat(*study.arguments, "--recipe", tmp_path / "base.yaml", "--out", tmp_path / "out")


def test_the_discriminator_alone_rewards_the_papers_systems(data, tmp_path, monkeypatch):
    monkeypatch.setattr(runs.Runs, "_train", lambda _, __, ___, options: options)
    base = toy.RECIPES / "small.yaml"
    own = runs.Runs(PreparedFolder.open(data), tmp_path, base, "valid", tmp_path, gpu=False)

    def other_rewards(system):
        opt = runs.options_of(*runs.flags(own.model(system, 1) | {"train_from": "none"}))
        return opt.reat_ranker_reward, opt.reat_flaw_penalty

    for system in ("al", "d_plus", "g_plus", "reat", "reat_equation5"):
        assert other_rewards(system) == (0, 0)
    assert all(other_rewards("reat_ranker"))


def test_a_collapse_is_a_result_and_any_other_failure_stops_the_study(study, tmp_path, monkeypatch):
    def fail(*_):
        raise ReatError("it failed")

    monkeypatch.setattr(runs, "_run", fail)
    folder = PreparedFolder.open(study.out.parent / "data")
    own = runs.Runs(folder, tmp_path, toy.TINY, "valid", tmp_path, gpu=False)
    with pytest.raises(ReatError, match="it failed"):
        own.model("s2s", 1)
    trained, best = (
        Checkpoint(study.out / "s2s" / "seed1_best.safetensors"),
        tmp_path / "s2s" / "seed1_best.safetensors",
    )
    best.parent.mkdir()
    save_tensors(best, CHECKPOINT, trained.tensors(), trained.header | {"collapsed_by": 9})
    assert own.model("s2s", 1) == best


def test_a_study_may_limit_the_length_of_its_replies(study, tmp_path):
    shutil.copytree(study.out / "s2s", tmp_path / "s2s")
    toy.reat(*study.arguments, "--out", tmp_path, "--systems", "s2s", "--max-length", 1)
    assert {len(line.split()) for line in toy.lines(tmp_path / "valid" / "s2s.seed1.txt")} == {1}


def test_the_pool_is_read_as_onmt_train_reads_it(study, tmp_path):
    pool = "reat_pool_temperature: 0.3\nreat_pool_beams: 2\n"  # best.yaml sets only the first.
    (tmp_path / "base.yaml").write_text(toy.TINY.read_text() + pool)
    folder = PreparedFolder.open(study.out.parent / "data")
    own = runs.Runs(folder, tmp_path, tmp_path / "base.yaml", "valid", tmp_path, gpu=False)
    model = own._choosing(study.out / "copy" / "seed1_best.safetensors", tmp_path)
    stored = Checkpoint(model).header["choosing"]["pool"]
    assert (stored["temperature"], stored["beams"]) == (0.55, 2)


def test_prototypes_by_hand():
    pairs = [
        Pair("m0", "a b c d"),
        Pair("m1", "a b c d e"),
        Pair("m0", "a b c x"),
        Pair("m3", "a b y z"),
        Pair("m4", "q"),
    ]
    by_message = SimpleNamespace(retrieve=lambda _: [[Candidate("first"), Candidate("second")]])
    found = list(find_prototypes(pairs, by_message))
    # For the first pair: too alike at 4/5, its own message's at 3/5, and then 2/6.
    assert found[0] == [Candidate("a b y z", "m3", 0.3333)]
    assert found[4] == [Candidate("first")]
