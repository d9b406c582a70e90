"""What may be copied. The values and gradients are in test_equations.py."""

from itertools import permutations

import pytest
import torch

from onmt_reat.corpus.folder import PreparedFolder
from onmt_reat.corpus.sequences import BOS
from onmt_reat.models.lstm.decoder import Unrolling
from onmt_reat.models.texts import Prompt

import toy


def test_numbers_are_copied_from_the_message_alone(data):
    tokenizer = PreparedFolder.open(data).tokenizer
    generator, _ = toy.random_generator(0, tokenizer=tokenizer, reat_copy=True)
    message, candidate = "tea 12", "jazz 37 ４ ٥ 六"
    memory = generator.encode([Prompt((message,), (candidate,))])
    copies = Unrolling(generator.decoder, memory, 1).read(torch.full((1, 1, 1), BOS)).copy_logits
    offered = copies.tokens[copies.logits > -30].tolist()
    assert set(offered) == {*tokenizer.encode([message])[0], *tokenizer.encode(["jazz"])[0]}


def test_a_name_that_no_reply_ever_held_survives(tmp_path):
    names = ["".join(letters) for letters in permutations("abcdefgh", 3)]
    known, unseen = names[10:], names[:10]
    pairs = [(f"My name is {name}.", f"Good to meet you, {name}.") for name in known]
    # This puts all the names in the vocabulary, which takes several conversations.
    pairs += [(f"List {n}: {' '.join(names)}", "That is a long list.") for n in range(4)]
    corpus = toy.write_tsv(tmp_path / "pairs.tsv", pairs)
    data = toy.prepare(corpus, tmp_path / "data", "--tokenizer", "word")
    right = {}
    for copy in ("true", "false"):
        options = ("-train_steps", 150, "-valid_steps", 0, "-reat_adversarial_rounds", 0)
        design = ("-reat_copy", copy, "-reat_generator_candidates", "false")
        model = toy.train(data, tmp_path / copy, *options, *design)
        replies = toy.translate(model, tmp_path, [f"My name is {name}." for name in unseen])
        right[copy] = len({*replies} & {f"Good to meet you, {name}." for name in unseen})
    assert right == {"true": 10, "false": 0}


def test_the_baselines_do_not_copy(data, tmp_path):
    design = ("-encoder_type", "ms2s", "-decoder_type", "ms2s")
    with pytest.raises(SystemExit, match="-reat_copy does not apply to ms2s"):
        toy.train(data, tmp_path / "model", *design, "-reat_copy", "true")
