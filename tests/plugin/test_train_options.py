import pytest

from onmt_reat import ReatError
from onmt_reat.plugin.train import options_of

import toy


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("-trian_steps 9", "unknown option -trian_steps; did you mean -train_steps"),
        ("-hidden_sise 9", "did you mean -hidden_size"),
        ("-save_config x", "-save_config does not apply"),
        ("-save_model .", "not a folder"),
        ("-copy_attn", "-copy_attn does not apply"),
        ("-accum_count 2 4", "-accum_count takes one value"),
        ("-reat_generator gpt", "no generator named gpt: choose from lstm"),
        ("-reat_rewards brevity", "invalid weights value"),
        ("-layers 2", "-layers: invalid choice"),
        ("-decoder_type rnn", "-decoder_type: invalid choice"),
        ("-encoder_type ms2s", "must be the same"),
        ("-reat_base nowhere", "is not a recipe"),
        ("-train_steps -1", "must be at least 0"),
        ("-learning_rate nan", "must be at least 0"),
        ("-reat_temperature 0", "must be at least 0.01"),
        ("-reat_generator_candidates maybe", "must be true or false"),
        ("-reat_planted_replies 0.6 -reat_planted_prototypes 0.6", "more than 1"),
        ("-reat_planted_prototypes 0.1", "adding --prototypes"),
        ("-hidden_size 7", "must be even"),
        ("-word_vec_size 64", "--embedding-size 64"),
        ("-reat_valid_length_penalty foo", "-reat_valid_length_penalty"),
        ("-gpu_ranks 1", "below -world_size"),
    ],
)
def test_bad_options_are_refused_by_name(data, tmp_path, options, cause):
    with pytest.raises(SystemExit, match=f"^error: [^\n]*{cause}[^\n]*$"):
        toy.train(data, tmp_path / "model", *options.split())
    assert not list(tmp_path.glob("*.safetensors"))


def test_a_mistyped_key_in_the_config_is_refused_too(data, tmp_path):
    (tmp_path / "recipe.yaml").write_text(toy.TINY.read_text() + "reat_sampels: 2\n")
    with pytest.raises(SystemExit, match="did you mean -reat_samples"):
        toy.train(data, tmp_path / "model", "-config", tmp_path / "recipe.yaml")


def test_help_lists_only_what_applies(capsys):
    with pytest.raises(SystemExit, match="0"):
        toy.onmt("train", "-config", toy.TINY, "-h")
    shown = capsys.readouterr().out
    assert "-reat_temperature" in shown
    assert "--copy_attn" not in shown


def test_the_nearest_recipe_wins_and_the_command_line_replaces_the_last_base(tmp_path):
    recipes = {
        "top": "reat_base: middle.yaml\nseed: 1",
        "middle": "reat_base: bottom.yaml\nseed: 2\nbatch_size: 2",
        "bottom": "seed: 3\nbatch_size: 3\nhidden_size: 6\nreat_samples: 3",
        "other": "seed: 4\nbatch_size: 4\nhidden_size: 8",
        "loop": "reat_base: loop.yaml",
    }
    for name, text in recipes.items():
        (tmp_path / f"{name}.yaml").write_text(text)

    def sizes(*arguments):
        opt = options_of("-config", tmp_path / "top.yaml", *arguments)
        return opt.seed, opt.batch_size, opt.hidden_size, opt.reat_samples

    assert sizes() == (1, 2, 6, 3)
    assert sizes("-reat_base", tmp_path / "other.yaml", "-seed", 9) == (9, 2, 8, 1)
    with pytest.raises(ReatError, match="its own base"):
        sizes("-reat_base", tmp_path / "loop.yaml")
