import random
import shutil
import signal
from itertools import repeat

import onmt.trainer
import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from onmt_reat.corpus.folder import PreparedFolder
from onmt_reat.models.checkpoint import Checkpoint
from onmt_reat.models.texts import Response
from onmt_reat.retrieval.candidates import Candidate, write_candidates
from onmt_reat.training import updates, validation
from onmt_reat.training.settings import ReatSettings
from onmt_reat.training.trainer import ReatTrainer
from onmt_reat.training.updates import Updates
from onmt_reat.training.validation import Scores, Validator

import toy

# Steps 1 to 12 are likelihood, 13 to 17 the discriminator's, and then come two rounds of 3 + 2.
SHORT = (
    *("-train_steps", 12, "-valid_steps", 6, "-reat_discriminator_steps", 5, "-dropout", 0.2),
    *("-reat_adversarial_rounds", 2, "-reat_valid_rounds", 1, "-reat_valid_messages", 4),
    *("-reat_round_discriminator_steps", 3, "-reat_round_generator_steps", 2),
    *("-start_decay_steps", 4, "-decay_steps", 3, "-reat_planted_replies", 0.3),
)


def tensors(folder, name, prefix=""):
    return Checkpoint(folder / f"model_{name}.safetensors").tensors(prefix)


def assert_identical(left, right):
    torch.testing.assert_close(left, right, rtol=0, atol=0)


@pytest.fixture(scope="module")
def unbroken(data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("unbroken")
    toy.train(data, folder / "model", *SHORT, "-save_checkpoint_steps", 1)
    return folder


def test_each_step_changes_only_its_own_model(unbroken):
    assert issubclass(ReatTrainer, onmt.trainer.Trainer)
    changed = ""
    for step in range(2, 28):
        for letter, model in (("g", "generator."), ("d", "discriminator.")):
            before, after = (tensors(unbroken, f"step_{n}", model) for n in (step - 1, step))
            changed += letter * any(not torch.equal(before[name], after[name]) for name in before)
    assert changed == "g" * 11 + "d" * 5 + "dddgg" * 2


def test_every_pair_is_trained_on_once_an_epoch(data, tmp_path, monkeypatch):
    seen, replies_of = [], Updates._targets
    monkeypatch.setattr(
        Updates, "_targets", lambda self, pairs: seen.extend(pairs) or replies_of(self, pairs)
    )
    pairs = len(toy.lines(data / "train.src"))
    assert len(set(toy.lines(data / "train.src"))) < pairs
    phases = ("-reat_discriminator_steps", 0, "-reat_adversarial_rounds", 0)
    toy.train(data, tmp_path / "model", "-train_steps", 2 * -(-pairs // 16), *phases)
    assert sorted(seen[:pairs]) == sorted(seen[pairs:]) == list(range(pairs))
    assert seen[:pairs] != seen[pairs:]


@pytest.mark.parametrize("step", [4, 12, 14, 19, 21, 26])
def test_a_stopped_run_ends_as_an_unbroken_one(data, unbroken, tmp_path, monkeypatch, step):
    update = ReatTrainer._update

    def stop_at_step(self, planned):
        if self.state.step + 1 == step:
            signal.raise_signal(signal.SIGTERM)
        return update(self, planned)

    with monkeypatch.context() as patch, pytest.raises(SystemExit, match="130"):
        patch.setattr(ReatTrainer, "_update", stop_at_step)
        toy.train(data, tmp_path / "model", *SHORT)
    assert (tmp_path / f"model_step_{step}.safetensors").exists()
    toy.train(data, tmp_path / "model", *SHORT)
    for name in ("step_27", "best"):
        assert_identical(tensors(tmp_path, name), tensors(unbroken, name))


def test_train_from_a_pretrained_step_runs_the_other_phases(data, unbroken, tmp_path):
    source = unbroken / "model_step_12.safetensors"
    toy.train(data, tmp_path / "model", *SHORT, "-train_from", source)
    assert_identical(tensors(tmp_path, "step_27"), tensors(unbroken, "step_27"))


def test_train_from_the_best_model_with_another_discriminator(data, model, tmp_path):
    options = ("-train_from", model, "-train_steps", 0, "-reat_discriminator_candidates", "false")
    toy.train(data, tmp_path / "model", *options)
    assert_identical(
        tensors(tmp_path, "step_10", "generator."), Checkpoint(model).tensors("generator.")
    )
    assert "candidates.weight_ih_l0" not in tensors(tmp_path, "step_40", "discriminator.")


def test_adversarial_settings_do_not_bind_a_run_that_only_pretrains(data, tmp_path):
    options = (*SHORT, "-reat_discriminator_steps", 0, "-reat_adversarial_rounds", 0)
    best = toy.train(data, tmp_path / "model", *options)
    before = best.read_bytes()
    toy.train(data, tmp_path / "model", *options, "-reat_temperature", 0.9)
    assert best.read_bytes() == before
    with pytest.raises(SystemExit, match="-reat_valid_messages was 4"):
        toy.train(data, tmp_path / "model", *options, "-reat_valid_messages", 5)


def test_a_changed_config_neither_continues_nor_overwrites(data, other_data, unbroken, tmp_path):
    run = shutil.copytree(unbroken, tmp_path / "run")
    before = {path: path.read_bytes() for path in run.glob("*.safetensors")}
    with pytest.raises(SystemExit, match="-learning_rate was 0.01, and is now 0.02"):
        toy.train(data, run / "model", *SHORT, "-learning_rate", 0.02)
    with pytest.raises(SystemExit, match="trained on other data"):
        toy.train(other_data, run / "model", *SHORT)
    toy.train(data, run / "model", *SHORT)
    assert {path: path.read_bytes() for path in run.glob("*.safetensors")} == before

    longer = ("-reat_adversarial_rounds", 3, "-train_from", run / "model_step_27.safetensors")
    toy.train(data, run / "model", *SHORT, *longer, "-keep_checkpoint", 2)
    kept = sorted(path.name for path in run.glob("model_step_*"))
    assert kept == [f"model_step_{step}.safetensors" for step in (12, 27, 32)]


def graded(sensible, specific, perplexity=9):
    return Scores(perplexity, 0.1, 30, 0.1, 0.1, sensible=sensible, specific=specific)


PRETRAINED = [graded(0.5, 0.2, perplexity=5), graded(0.9, 0.9, perplexity=6)]


@pytest.mark.parametrize(
    ("adversarial", "step", "phase"),
    [
        ([graded(0.5, 0.3), graded(0.9, 0.25)], 22, "adversarial"),
        ([graded(0.9, 0.25), graded(0.6, 0.3)], 27, "adversarial"),
        ([graded(0.49, 0.4), graded(0.9, 0.19)], 6, "likelihood"),
        ([graded(0.5, 0.2), graded(0.6, 0.2)], 6, "likelihood"),
    ],
)
def test_choice_of_the_best(data, tmp_path, monkeypatch, capsys, adversarial, step, phase):
    scores = iter(PRETRAINED + adversarial)
    monkeypatch.setattr(Validator, "__call__", lambda *_: (next(scores), []))
    best = Checkpoint(toy.train(data, tmp_path / "model", *SHORT, "-save_checkpoint_steps", 1))
    assert (best.header["step"], best.header["phase"]) == (step, phase)
    log = capsys.readouterr().err
    assert f"from step {step} of the {phase} phase" in log
    assert ("gave no better model" in log) == (phase == "likelihood")
    assert_identical(best.tensors("generator."), tensors(tmp_path, f"step_{step}", "generator."))
    assert_identical(*(tensors(tmp_path, name, "generator.") for name in ("step_6", "step_17")))
    trained = tensors(tmp_path, f"step_{max(step, 17)}", "discriminator.")
    assert_identical(best.tensors("discriminator."), trained)


@pytest.mark.parametrize(
    ("last", "step"), [(graded(0.5, 0.4), 27), (graded(0.4, 0.4), 22), (graded(0.9, 0.2), 22)]
)
def test_a_resumed_run_grades_its_earlier_models_again(data, tmp_path, monkeypatch, last, step):
    """Their stored scores may lack grades, or be from another search."""
    stale = [graded(0.99, 0, perplexity=5), graded(0, 0), graded(1, 0.9), graded(0, 0)]
    scores, seen = iter([*stale, last, graded(0.8, 0.3), graded(0.5, 0.1)]), []

    def validate(_, generator, discriminator=None):
        seen.append({name: w.clone() for name, w in generator.trained_weights().items()})
        return next(scores), []

    monkeypatch.setattr(Validator, "__call__", validate)
    toy.train(data, tmp_path / "model", *SHORT, "-save_checkpoint_steps", 22)
    (tmp_path / "model_step_27.safetensors").unlink()
    assert Checkpoint(toy.train(data, tmp_path / "model", *SHORT)).header["step"] == step
    assert_identical(seen[-2:], [seen[2], seen[0]])


def test_a_bias_alone_is_a_way_of_choosing(data, tmp_path):
    choice = ("-reat_choose", "true", "-reat_choice_weights", "bias=1")
    best = Checkpoint(toy.train(data, tmp_path / "model", *SHORT, *choice))
    assert best.header["choosing"]["weights"] == {}


def test_validation_searches_with_the_length_penalty_that_it_is_given(data, tmp_path, monkeypatch):
    seen, search = set(), validation.search
    monkeypatch.setattr(validation, "search", lambda *given: seen.add(given[2]) or search(*given))
    penalty = ("-reat_valid_length_penalty", "wu", "-reat_valid_alpha", 3)
    toy.train(data, tmp_path / "model", *SHORT, *penalty)
    assert [(one.length_penalty, one.alpha) for one in seen] == [("wu", 3)]


def test_a_model_that_chooses_is_validated_on_its_choices(data, model, tmp_path, monkeypatch):
    training = ("-reat_choose", "true", "-reat_choice_weights", "ranker=1,likelihood=2")
    seen, validate = [], Validator.__call__

    def recorded(self, *models):
        scores, replies = validate(self, *models)
        seen.append((self.messages, replies))
        return scores, replies

    monkeypatch.setattr(Validator, "__call__", recorded)
    start = (*SHORT, "-train_from", model, "-train_steps", 0, "-reat_policy_learning_rate", 0)
    options = ("-reat_valid_messages", 20, "-model_dtype", "fp32", *training)
    best = toy.train(data, tmp_path / "model", *start, *options)
    messages, replies = seen[-1]
    plain = ("-reat_candidates", data / "valid.candidates.jsonl", "-precision", "fp32")
    plain += ("-max_length", 20, "-max_length_ratio", 0)
    assert replies == toy.translate(best, tmp_path, messages, *plain)
    assert replies != toy.translate(best, tmp_path, messages, *plain, "-beam_size", 5)


def test_echoes_are_counted_beyond_the_human_ones(model, data, monkeypatch):
    folder, checkpoint = PreparedFolder.open(data), Checkpoint(model)
    generator = checkpoint.generator(folder)
    validator = Validator(folder, generator, ReatSettings(valid_messages=4, adversarial_rounds=0))
    human = dict(folder.pairs("valid")[::-1])

    def extra_echo(texts):
        found = [[Response(text)] for text in texts]
        monkeypatch.setattr(validation, "search", lambda *_: found)
        return validator(generator)[0].extra_echo

    assert extra_echo([human[message] for message in validator.messages]) == 0
    assert extra_echo(validator.messages) - extra_echo(["~"] * 4) == pytest.approx(1)


@pytest.mark.parametrize("flawed", ["~~~", "zq"], ids=["repetitive", "invented"])
def test_only_flawed_samples_pay_the_penalty(data, tmp_path, monkeypatch, flawed):
    seen = []

    def sample(self, _, uniforms):
        samples = [self.generator.tokenised(Response(text)) for text in ("~", flawed)]
        return [samples[: uniforms.shape[1]]] * len(uniforms)

    monkeypatch.setattr(Updates, "_sample", sample)
    monkeypatch.setattr(updates, "policy_loss", lambda logs, r: seen.append(r) or logs.sum())
    for penalty in (0, 0.25):
        options = ("-reat_samples", 2, "-reat_flaw_penalty", penalty)
        toy.train(data, tmp_path / str(penalty), *SHORT, *options)
    torch.testing.assert_close(seen[0] - seen[4], torch.tensor([[0, 0.25]] * 4))


def test_progress_reaches_tensorboard(unbroken):
    tags = EventAccumulator(str(unbroken / "model_tensorboard")).Reload().Tags()
    wanted = ["train/perplexity", "train/reward", "train/discriminator_accuracy", "valid/dist2"]
    wanted += ["valid/swap_perplexity_rise", "valid/swap_accuracy_fall", "valid/specific"]
    assert set(wanted) <= set(tags["scalars"])
    assert tags["tensors"] == ["valid/replies/text_summary"]


def test_a_non_finite_loss_stops_the_run_and_keeps_the_best(data, tmp_path, monkeypatch):
    policy = Updates.policy
    monkeypatch.setattr(
        Updates, "policy", lambda *a: policy(*a)._replace(total=policy(*a).total / 0)
    )
    with pytest.raises(SystemExit, match=r"step 21 \(non-finite policy loss\)"):
        toy.train(data, tmp_path / "model", *SHORT)
    assert all(weight.isfinite().all() for weight in tensors(tmp_path, "best").values())


@pytest.mark.parametrize("name", ["paper", "reat", "small", "demo"])
def test_the_whole_recipes_run(other_data, tmp_path, name):
    sizes = ("-word_vec_size", 8, "-hidden_size", 8, "-tgt_seq_length_trunc", 6)
    toy.train(
        other_data, tmp_path / "model", *SHORT, *sizes, "-config", toy.RECIPES / f"{name}.yaml"
    )
    assert (tmp_path / "model_step_27.safetensors").exists()


def test_an_answer_that_is_only_in_a_candidate_is_learnt_with_candidates_alone(tmp_path):
    rng = random.Random(0)
    answers = {
        f"code {n // 100} {n // 10 % 10} {n % 10}": rng.choice(toy.THINGS) for n in range(1000)
    }
    # Were their contexts all alike, Word2Vec would give the twelve answers one vector.
    pairs = [
        (message, f"{answer} {answer} {answer} {answer} .") for message, answer in answers.items()
    ]
    corpus = toy.write_tsv(tmp_path / "pairs.tsv", pairs)
    data = toy.prepare(corpus, tmp_path / "data", "--tokenizer", "word", "--ranker-steps", 0)
    for split in ("train", "valid", "test"):
        messages = toy.lines(data / f"{split}.src")
        hints = [[Candidate(f"is {answers[m]}"), Candidate("code code")] for m in messages]
        shuffled = [rng.sample(found, 2) for found in hints]
        write_candidates(data / f"{split}.candidates.jsonl", messages, shuffled)

    def accuracy(name, *lookup):
        options = (
            "-train_steps",
            600,
            "-valid_steps",
            600,
            "-reat_generator_candidates",
            bool(lookup),
        )
        phases = (
            "-learning_rate",
            0.005,
            "-reat_discriminator_steps",
            0,
            "-reat_adversarial_rounds",
            0,
        )
        model = toy.train(data, tmp_path / name, *options, *phases)
        replies = toy.translate(model, tmp_path, messages, *lookup)
        return (
            sum(
                r == " ".join([answers[m]] * 4) + "."
                for m, r in zip(messages, replies, strict=True)
            )
            / 50
        )

    assert accuracy("with", "-reat_candidates", data / "test.candidates.jsonl") > 0.95
    assert accuracy("without") < 0.3


@pytest.mark.parametrize(
    ("collapsed", "symptom"),
    [(Scores(9, 0, 20, 0, 0.95), "95% of its replies are one"), (Scores(9, 1, 30, 1, 0), "repeat")],
)
def test_a_collapse_stops_the_run_and_keeps_the_best(
    data, tmp_path, monkeypatch, collapsed, symptom
):
    scores = iter([*PRETRAINED, collapsed])
    monkeypatch.setattr(Validator, "__call__", lambda *_: (next(scores), [""] * 50))
    with pytest.raises(SystemExit, match=f"collapsed by step 22: .*{symptom}"):
        toy.train(data, tmp_path / "model", *SHORT)
    header = Checkpoint(tmp_path / "model_best.safetensors").header
    assert (header["step"], header["collapsed_by"]) == (6, 22)
    scores = repeat(PRETRAINED[0])
    assert not Checkpoint(toy.train(data, tmp_path / "model", *SHORT)).header["collapsed_by"]


def test_other_ways_to_mix_two_runs_are_refused(data, unbroken, tmp_path):
    run = shutil.copytree(unbroken, tmp_path / "run")
    newest = ("-train_from", run / "model_step_27.safetensors")
    for options, cause in (
        (("-model_dtype", "fp32"), "-model_dtype was auto"),
        (("-reat_adversarial_rounds", 3), "go on with that run by -train_from"),
        ((*newest, "-reat_valid_messages", 2), "choose another -save_model$"),
    ):
        with pytest.raises(SystemExit, match=cause):
            toy.train(data, run / "model", *SHORT, *options)

    source = shutil.copy(run / "model_step_12.safetensors", tmp_path / "source.safetensors")
    toy.train(data, tmp_path / "child", *SHORT, "-train_from", source)
    shutil.copy(run / "model_step_6.safetensors", source)
    with pytest.raises(SystemExit, match="the digest of -train_from was"):
        toy.train(data, tmp_path / "child", *SHORT, "-train_from", source)

    for path in run.glob("model_step_*"):
        path.unlink()
    with pytest.raises(SystemExit, match="step checkpoints are gone"):
        toy.train(data, run / "model", *SHORT)


def test_a_sensible_model_replaces_a_senseless_starting_point(
    data, unbroken, tmp_path, monkeypatch
):
    scores = iter([graded(-1, 0.9), graded(1, 0.1)])
    monkeypatch.setattr(Validator, "__call__", lambda *_: (next(scores), []))
    source = unbroken / "model_step_22.safetensors"
    best = toy.train(data, tmp_path / "model", *SHORT, "-train_from", source)
    assert Checkpoint(best).header["step"] == 27


def test_a_finite_divergence_stops_the_run_too(data, tmp_path):
    with pytest.raises(SystemExit, match="diverged"):
        toy.train(data, tmp_path / "model", "-learning_rate", 1000)


def test_accumulated_gradients_match_one_larger_batch(data, tmp_path):
    common = (*SHORT, "-dropout", 0, "-learning_rate", 0.001, "-model_dtype", "fp32")
    halves = ("-accum_count", 2, "-batch_size", 8, "-reat_policy_batch_size", 2)
    toy.train(data, tmp_path / "whole" / "model", *common)
    toy.train(data, tmp_path / "halves" / "model", *common, *halves)
    whole, accumulated = (tensors(tmp_path / name, "step_27") for name in ("whole", "halves"))
    torch.testing.assert_close(accumulated, whole, atol=2e-4, rtol=1e-3)


def test_a_run_that_only_pretrained_goes_on_in_place_with_any_reward(data, tmp_path):
    recipe = ("-reat_base", toy.TINY, *SHORT)
    pretraining = ("-reat_discriminator_steps", 0, "-reat_adversarial_rounds", 0)
    toy.train(
        data,
        tmp_path / "model",
        *recipe,
        *pretraining,
        "-config",
        toy.RECIPES / "copy_likelihood.yaml",
    )
    source = ("-train_from", tmp_path / "model_step_12.safetensors")
    toy.train(data, tmp_path / "model", *recipe, *source, "-config", toy.RECIPES / "copy.yaml")
    assert (tmp_path / "model_step_27.safetensors").exists()
