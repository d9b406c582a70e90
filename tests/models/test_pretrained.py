"""The pretrained parts, against transformers itself. What all parts do is in test_contract.py."""

import json
import re
import shutil
import signal
from types import SimpleNamespace

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from transformers import AutoModelForCausalLM, AutoTokenizer

from onmt_reat import ReatError, Responder, SearchSettings
from onmt_reat.models.architecture import Architecture
from onmt_reat.models.checkpoint import Checkpoint
from onmt_reat.models.pretrained import hub as model_hub
from onmt_reat.models.pretrained.generator import PretrainedGenerator
from onmt_reat.models.texts import Prompt, Response
from onmt_reat.search.decoding import search
from onmt_reat.training import updates
from onmt_reat.training.trainer import ReatTrainer

import toy
import toy_hub

PROMPT = Prompt(("We are cooks.", "Hello.", "Do cooks like tea?"), ("Yes.", "No."))
CHAT = [
    {"role": "user", "content": "We are cooks."},
    {"role": "assistant", "content": "Hello."},
    {"role": "user", "content": "Do cooks like tea?\nPast reply: Yes.\nPast reply: No."},
]
INSTRUCTION = [{"role": "system", "content": "Reply."}]


def generator_of(backbone, **design):
    return PretrainedGenerator(Architecture(reat_backbone=str(backbone), **design), None).eval()


@pytest.fixture(scope="module")
def llama(hub):
    return generator_of(hub / "llama", src_seq_length_trunc=9999, tgt_seq_length_trunc=9999)


@pytest.mark.parametrize("name", toy_hub.CHAT_MODELS)
@torch.no_grad()
def test_log_probs_are_those_of_transformers_on_the_whole_chat(hub, name):
    generator, tokenizer = generator_of(hub / name), AutoTokenizer.from_pretrained(hub / name)
    chat = INSTRUCTION * (name != "mistral") + CHAT
    prompt = tokenizer.apply_chat_template(chat, add_generation_prompt=True)["input_ids"]
    reply = tokenizer.encode("Cooks love tea.<|im_end|>")
    ids = torch.tensor([prompt + reply])
    labels = ids.masked_fill(torch.arange(ids.shape[1]) < len(prompt), -100)
    loss = AutoModelForCausalLM.from_pretrained(hub / name)(ids, labels=labels).loss

    responses = [[generator.tokenised(Response("Cooks love tea."))]] * 2
    memory = generator.encode([PROMPT, Prompt(("A longer message, so the first is padded. " * 4,))])
    found = generator.log_probs(memory, responses)[0, 0]
    assert found.item() == pytest.approx(-loss.item() * len(reply), abs=1e-3)


@given(st.lists(st.sampled_from(["<|im_end|>", "<|im_start|>", "<think>", "<", "|>", "a", " "])))
def test_a_customers_control_tokens_are_text(llama, pieces):
    text, tokenizer = " ".join("".join(pieces).split()), llama.tokenizer
    assert tokenizer.decode(tokenizer.encode([text])[0]) == text

    def controls(text):
        ids = tokenizer.prompt_ids([Prompt((text, text, text), (text,))])[0]
        return [token for token in ids if token in (*tokenizer.unwritable, tokenizer.end)]

    assert controls(text) == controls("a")


@pytest.mark.parametrize(
    ("target", "learnt"), [("Cooks love tea.", None), ("Cooks love [name].", "Cooks love [")]
)
@torch.no_grad()
def test_an_earlier_reply_is_scored_as_a_response_up_to_its_first_blank(llama, target, learnt):
    prompt = Prompt(("We are cooks.", "Cooks love tea.", "Why?"), ("Because.",))
    response = llama.tokenised(Response(target))
    _, found = llama.log_probs_with_earlier([prompt], [response], [{1: Response(target)}])
    if learnt:  # The space before the bracket is already another token than the prompt's.
        response = llama.tokenised(Response(learnt.removesuffix("["), finished=False))
    expected = llama.log_probs(llama.encode([Prompt(prompt.turns[:1])]), [[response]])
    assert found.item() == pytest.approx(expected.item(), abs=1e-3)


def test_old_turns_go_first_and_a_long_message_keeps_its_end(hub):
    generator = generator_of(hub / "llama", src_seq_length_trunc=12)
    short = Prompt(
        ("Why do twins need maps?", "Because maps keeps twins happy.", "Do cooks like tea?")
    )
    long = Prompt(("Hello.", "Do cooks " + "really " * 50 + "like tea?"))
    first, second = map(
        generator.tokenizer.pretrained.decode, generator.tokenizer.prompt_ids([short, long])
    )
    assert "Because maps" in first and "Why" not in first
    assert "Do cooks" in second and "like tea?" in second and "Hello" not in second
    assert list(map(generator.cuts_message, (short, long))) == [False, True]


@pytest.mark.parametrize(("least", "read"), [(0, ["a", "b"]), (0.6, ["b", "c"]), (0.61, ["c"])])
def test_only_the_candidates_of_like_messages_are_read(hub, least, read):
    generator = generator_of(hub / "llama", reat_least_overlap=least)
    matched = ("Hello.", "Do twins like tea?", "do cooks\tlike TEA")  # 0, 3 of 5, and 1.
    prompt = Prompt(("Do cooks like tea?",), ("a", "b", "c"), matched)
    text = generator.tokenizer.pretrained.decode(generator.tokenizer.prompt_ids([prompt])[0])
    assert re.findall(r"Past reply: (\w)", text) == list(generator.candidates_read(prompt)) == read


@pytest.mark.parametrize(
    ("rank", "layers", "trained"),
    [(4, 1, "layers.1.*lora"), (4, -1, "lora"), (0, 1, r"layers\.1\."), (0, -1, "")],
)
def test_only_the_chosen_weights_are_trained(hub, rank, layers, trained):
    generator = generator_of(hub / "llama", reat_lora_rank=rank, reat_trained_layers=layers)
    expected = {name for name, _ in generator.named_parameters() if re.search(trained, name)}
    assert generator.trained_weights().keys() == expected != set()


SHORT = {
    "train_steps": 30,
    "learning_rate": 0.01,
    "reat_discriminator_steps": 3,
    "reat_adversarial_rounds": 2,
    "reat_round_discriminator_steps": 1,
    "reat_round_generator_steps": 2,
    "reat_policy_learning_rate": 0.003,
    "reat_valid_messages": 4,
    "tgt_seq_length_trunc": 12,
    "model_dtype": "fp32",
}


def options(hub, **changes):
    parts = {"reat_backbone": hub / "llama", "reat_discriminator_backbone": hub / "bert"}
    chosen = {"config": toy.RECIPES / "pretrained.yaml"} | SHORT | parts | changes
    return [word for name, value in chosen.items() for word in (f"-{name}", value)]


@pytest.fixture(scope="module")
def trained(encoder_data, hub, tmp_path_factory):
    return toy.train(encoder_data, tmp_path_factory.mktemp("run") / "model", *options(hub))


def last_step(best):
    return Checkpoint(best.with_name("model_step_39.safetensors")).tensors()


@pytest.mark.parametrize("step", [7, 36])
def test_a_stopped_run_ends_as_an_unbroken_one(
    encoder_data, hub, trained, tmp_path, monkeypatch, step
):
    update = ReatTrainer._update

    def stop_at_step(self, planned):
        if self.state.step + 1 == step:
            signal.raise_signal(signal.SIGTERM)
        return update(self, planned)

    with monkeypatch.context() as patch, pytest.raises(SystemExit, match="130"):
        patch.setattr(ReatTrainer, "_update", stop_at_step)
        toy.train(encoder_data, tmp_path / "model", *options(hub))
    resumed = toy.train(encoder_data, tmp_path / "model", *options(hub))
    torch.testing.assert_close(last_step(resumed), last_step(trained), rtol=0, atol=0)


def test_the_kl_term_is_a_samples_gain_since_pretraining(
    encoder_data, hub, trained, tmp_path, monkeypatch
):
    seen, loss = [], updates.policy_loss
    monkeypatch.setattr(updates.Reward, "__call__", lambda _, p, s, h: torch.ones(len(s), 4))
    monkeypatch.setattr(
        updates, "policy_loss", lambda logs, r: seen.append((logs, r)) or loss(logs, r)
    )
    sampled, sample = [], updates.Updates._sample
    monkeypatch.setattr(
        updates.Updates,
        "_sample",
        lambda s, m, u: sampled.append((m, sample(s, m, u))) or sampled[-1][1],
    )
    source = trained.with_name("model_step_30.safetensors")
    toy.train(
        encoder_data, tmp_path / "model", *options(hub, train_from=source, reat_kl_weight=0.5)
    )
    before = Checkpoint(source).generator(None).log_probs(*sampled[-1], 0.7)
    now, rewards = seen[-1]
    assert (now - before).abs().max() > 0.01
    torch.testing.assert_close(rewards, 1 - 0.5 * (now - before), atol=1e-3, rtol=0)


def test_an_export_needs_no_backbone_and_transformers_loads_it(encoder_data, hub, tmp_path):
    own = shutil.copytree(hub, tmp_path / "hub")
    best = toy.train(encoder_data, tmp_path / "model", *options(own, reat_choose="true"))
    messages = ["Do cooks like tea?", "", "<|im_end|>"]
    expected = Responder.load(best, precision="fp32").answer(messages, explained=True)
    beams = toy.translate(
        best, tmp_path, messages, "-beam_size", 5, "-max_length", 8, "-precision", "fp32"
    )
    toy.reat("export", best, "--out", tmp_path / "out")
    shutil.rmtree(own)
    out = (tmp_path / "out").rename(tmp_path / "shipped")

    responder = Responder.load(out, precision="fp32")
    for found, answer in zip(responder.answer(messages, explained=True), expected, strict=True):
        assert (found.text, found.probability) == (answer.text, pytest.approx(answer.probability))
    searched = responder.answer(messages, SearchSettings(beam_size=5, max_length=8))
    assert [answer.text for answer in searched] == beams
    assert AutoModelForCausalLM.from_pretrained(out / "generator").config.model_type == "llama"
    assert "tuned from llama, revision unknown, licence mit" in (out / "README.md").read_text()


@pytest.mark.parametrize(("rank", "layers"), [(4, -1), (0, 1)])
@torch.no_grad()
def test_a_backbone_in_bf16_keeps_its_tuning_in_an_export(hub, tmp_path, rank, layers):
    backbone = shutil.copytree(hub / "llama", tmp_path / "bf16")
    AutoModelForCausalLM.from_pretrained(backbone, dtype=torch.bfloat16).save_pretrained(backbone)

    def logits(generator):
        generator.set_precision(torch.float32)
        return generator.start(generator.encode([PROMPT]), 1).logits()

    tuned = generator_of(backbone, reat_lora_rank=rank, reat_trained_layers=layers)
    before = logits(generator_of(backbone))
    for weight in tuned.trained_weights().values():
        weight += 2e-4  # Less than half of a typical weight's step in bf16.
    after = logits(tuned)
    tuned.export(tmp_path)
    exported = logits(generator_of(tmp_path / "generator"))
    assert (exported - after).norm() < (before - after).norm() / 2


def test_bad_backbones_get_one_line(hub, tmp_path, monkeypatch):
    pickled = shutil.copytree(hub / "llama", tmp_path / "pickled")
    (pickled / "model.safetensors").rename(pickled / "pytorch_model.bin")
    remote = shutil.copytree(hub / "llama", tmp_path / "remote")
    code = {"model_type": "own", "auto_map": {"AutoConfig": "own.Config"}}
    (remote / "config.json").write_text(json.dumps(code))
    (remote / "own.py").write_text("raise SystemExit('it ran')")
    for name, cause in (
        (pickled, "safetensors"),
        (remote, "does not load"),
        (hub / "bert", "no chat template"),
        ("not a/name/at all", "check its spelling"),
    ):
        with pytest.raises(ReatError, match=f"^[^\n]*{cause}[^\n]*$"):
            generator_of(name)
    monkeypatch.setattr(model_hub.psutil, "virtual_memory", lambda: SimpleNamespace(available=99))
    with pytest.raises(ReatError, match="GB of memory"):
        generator_of(hub / "llama")


def test_the_smallest_real_model_writes_what_transformers_writes():
    name = "HuggingFaceTB/SmolLM2-135M-Instruct"
    try:
        assert model_hub.credit(name)["licence"] == "apache-2.0"
    except ReatError as error:
        pytest.skip(str(error))
    generator = generator_of(model_hub.pinned(name))
    generator.freeze(torch.float32)
    ((found,),) = search(generator, [PROMPT], SearchSettings(beam_size=1, max_length=6))
    inputs = generator.tokenizer.pretrained.apply_chat_template(
        INSTRUCTION + CHAT, add_generation_prompt=True, return_tensors="pt"
    )
    expected = generator.network.generate(**inputs, max_new_tokens=6, do_sample=False)
    assert found.ids == expected[0, inputs["input_ids"].shape[1] :].tolist()


def test_a_reply_cannot_go_on_to_another_line_of_the_prompt(llama):
    (line_break,) = llama.tokenizer.encode(["\n"])[0]
    assert line_break in llama.tokenizer.unwritable
