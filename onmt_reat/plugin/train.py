"""`onmt_train` for REAT.

The stock path is not used: its batcher drops pairs that share a message, it ignores mistyped
options, it restarts the data on resuming, and its checkpoints are pickles.
"""

import glob
import os
from argparse import Namespace
from collections import ChainMap
from collections.abc import Sequence
from dataclasses import fields
from importlib import import_module
from pathlib import Path

from onmt.utils.parse import ArgumentParser

from onmt_reat.bounds import AMOUNT, COUNT, POSITIVE_COUNT, SEED, SHARE, bounded, switch, weights
from onmt_reat.errors import ReatError
from onmt_reat.hardware import PRECISIONS
from onmt_reat.models.architecture import MODEL_TYPES, Architecture
from onmt_reat.plugin.launch import launch
from onmt_reat.plugin.options import Options
from onmt_reat.plugin.recipes import Given, bases_of, read_config
from onmt_reat.plugin.routing import given_options
from onmt_reat.scoring.pool import PoolSettings
from onmt_reat.training.run import DECISIVE_OPTIONS
from onmt_reat.training.settings import ReatSettings

_OTHER_OPTIONS = (
    *("save_model", "save_checkpoint_steps", "keep_checkpoint", "train_from", "report_every"),
    *("gpu_ranks", "gpu_backend", "master_ip", "master_port", "timeout"),
)
_FIXED = {
    "layers": 1,
    "enc_layers": 1,
    "dec_layers": 1,
    "rnn_type": "LSTM",
    "global_attention": "mlp",
    "optim": "adam",
    "batch_type": "sents",
    "normalization": "sents",
    "parallel_mode": "data_parallel",
    "save_format": "safetensors",
}


def main(parser: ArgumentParser, argv: Sequence[str], given: Given) -> None:
    launch(parse(parser, argv, given))


def options_of(*arguments: object) -> Namespace:
    """What `onmt_train` would make of this command line."""
    argv = list(map(str, arguments))
    return parse(import_module("onmt.bin.train")._get_parser(), argv, given_options(argv))


def parse(parser: ArgumentParser, argv: Sequence[str], given: Given) -> Namespace:
    options = Options(parser, (*DECISIVE_OPTIONS, *_OTHER_OPTIONS, "tensorboard"))
    options.fix(_FIXED)
    options.bound(COUNT, "train_steps", "valid_steps", "save_checkpoint_steps", "start_decay_steps")
    options.bound(POSITIVE_COUNT, "batch_size", "world_size", "report_every", "decay_steps")
    options.bound(POSITIVE_COUNT, "warmup_steps", "accum_count")
    options.bound(AMOUNT, "max_grad_norm", "learning_rate_decay")
    options.bound(bounded(float, 0, 0.999999), "adam_beta1", "adam_beta2")
    options.adjust("word_vec_size", default=300, type=POSITIVE_COUNT)
    options.adjust("hidden_size", default=500, type=POSITIVE_COUNT)
    options.adjust("learning_rate", default=1e-4, type=AMOUNT)
    options.adjust("dropout", default=[0.0], type=SHARE)
    options.adjust("seed", default=1, type=SEED)
    options.adjust("src_seq_length_trunc", default=100, type=POSITIVE_COUNT)
    options.adjust("tgt_seq_length_trunc", default=50, type=POSITIVE_COUNT)
    options.adjust("timeout", default=1800)  # The others wait while the leader validates.
    options.adjust("model_dtype", default="auto", choices=["auto", *PRECISIONS])
    options.adjust("tensorboard_log_dir", default=None, help="Default: <save_model>_tensorboard")
    options.add("reat_data", default="data", metavar="DIR", help="A folder from `reat prepare`.")
    options.add("reat_choose", default=False, type=switch, help="Choose among several replies.")
    for prefix, kind in (("reat_", ReatSettings), ("reat_pool_", PoolSettings)):
        for setting in fields(kind):
            options.add(f"{prefix}{setting.name}", **setting.metadata)

    options.adjust("reat_valid_length_penalty", choices=["none", "wu", "avg"])
    for name in ("encoder_type", "decoder_type"):
        options.adjust(name, default="reat", choices=MODEL_TYPES)
    options.add("reat_base", metavar="FILE", help="A recipe for all that -config leaves unsaid.")
    for part in ("generator", "discriminator"):
        options.add(f"reat_{part}", default="lstm", metavar="KIND", help=f"The kind of {part}.")
    for name, parser_of_value, meaning in (
        ("reat_backbone", str, "A pretrained generator's chat model: a hub name or a folder."),
        ("reat_discriminator_backbone", str, "A pretrained discriminator's cross-encoder."),
        ("reat_lora_rank", COUNT, "Of a pretrained generator's adapters. 0 trains its weights."),
        ("reat_trained_layers", bounded(int, -1), "Train only its top layers. -1 trains all."),
        ("reat_least_overlap", SHARE, "Of a message with a candidate's, for it to read that one."),
        ("reat_blanks", switch, "Blank the details that a conversation does not hold."),
    ):
        options.add(name, default=getattr(Architecture, name), type=parser_of_value, help=meaning)
    options.add("reat_terms", nargs="*", default=[], help="Names and figures that are not blanked.")
    options.add("reat_candidate_count", default=0, type=COUNT, help="To read. 0 is all prepared.")
    options.add("reat_choice_weights", default={}, type=weights, help="Default: fitted on valid.")
    options.adjust("decay_method", choices=["none", "noam", "noamwd", "rsqrt", "linear"])
    config, base = (next(map(Path, given.get(name, [])), None) for name in ("config", "reat_base"))
    bases = bases_of(config, base)
    parser._default_config_files = [glob.escape(str(path)) for path in reversed(bases)]
    given = dict(ChainMap(given, *map(read_config, bases)))

    opt = options.parse(argv, given)
    _check(opt)
    return opt


def _check(opt: Namespace) -> None:
    if opt.encoder_type != opt.decoder_type:
        raise ReatError("-encoder_type and -decoder_type must be the same")
    if opt.encoder_type != "reat" and not opt.reat_generator_candidates:
        raise ReatError(f"-reat_generator_candidates false does not apply to {opt.encoder_type}")
    if opt.encoder_type != "reat" and opt.reat_copy:
        raise ReatError(f"-reat_copy does not apply to {opt.encoder_type}")
    if opt.reat_generator == "pretrained" and (opt.reat_copy or opt.encoder_type != "reat"):
        raise ReatError("-reat_copy, ms2s and edit do not apply to a pretrained generator")
    if opt.reat_generator == "lstm" and opt.reat_least_overlap:
        raise ReatError("-reat_least_overlap applies only to a pretrained generator")
    if not opt.reat_trained_layers:
        raise ReatError("-reat_trained_layers must be at least 1, or -1 for all")
    if opt.encoder_type == "edit" and (opt.reat_discriminator_steps or opt.reat_adversarial_rounds):
        raise ReatError("edit needs -reat_discriminator_steps 0 and -reat_adversarial_rounds 0")
    if opt.reat_pool_candidates and not opt.reat_generator_candidates:
        raise ReatError("-reat_pool_candidates needs a generator that reads the candidates")
    if opt.reat_planted_replies + opt.reat_planted_prototypes > 1:
        raise ReatError("-reat_planted_replies and -reat_planted_prototypes add up to more than 1")
    if opt.hidden_size % 2:
        raise ReatError("-hidden_size must be even: each direction of an encoder has half")
    for name in ("dropout", "accum_count"):
        if len(getattr(opt, name)) != 1:
            raise ReatError(f"-{name} takes one value for a REAT model")
    if opt.keep_checkpoint == 0:
        raise ReatError("-keep_checkpoint must be at least 1, or -1 to keep all")
    if os.path.basename(opt.save_model) in ("", ".", ".."):  # noqa: PTH119 (pathlib hides these)
        raise ReatError("-save_model is a prefix for file names, such as runs/model, not a folder")
