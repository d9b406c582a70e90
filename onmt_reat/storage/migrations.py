"""Each function changes a stored header, in place, from one version of its format to the next."""

from typing import Any

from onmt_reat.storage.digests import digest_value

Header = dict[str, Any]


def checkpoint_1_to_2(header: Header) -> None:
    """Copying, and its two changes to the reward."""
    header["architecture"].setdefault("copies", False)
    _add_options(
        header, {"-reat_copy": False}, {"-reat_ranker_ceiling": 1, "-reat_flaw_penalty": 0}
    )


def checkpoint_2_to_3(header: Header) -> None:
    """A lexicon says which of its words are common. Without that, all count as common."""
    if choosing := header.get("choosing"):
        words = choosing.setdefault("lexicon", None)
        if isinstance(words, str):
            choosing["lexicon"] = {"words": words, "common": words}


def checkpoint_3_to_4(header: Header) -> None:
    """Any kind of generator and discriminator. Sizes go by the names of their options."""
    # Until this version, an export or a new way of choosing stamped an older header as current.
    checkpoint_1_to_2(header)
    checkpoint_2_to_3(header)
    old = header["architecture"]
    del old["vocabulary_size"]
    renamed = {
        "embedding_size": "word_vec_size",
        "max_source_tokens": "src_seq_length_trunc",
        "max_reply_tokens": "tgt_seq_length_trunc",
        "generator_candidates": "reat_generator_candidates",
        "discriminator_candidates": "reat_discriminator_candidates",
        "copies": "reat_copy",
    }
    header["architecture"] = {renamed.get(name, name): value for name, value in old.items()}
    header["revision"] = None  # Of the data, which is not known.
    kinds = {"-reat_generator": "lstm", "-reat_discriminator": "lstm"}
    others = {"-accum_count": [1], "-reat_blanks": False, "-reat_candidate_count": 0}
    others["-reat_earlier_replies"] = 0
    _add_options(header, kinds | others, {"-reat_rewards": {}, "-reat_kl_weight": 0})


def _add_options(header: Header, of_every_run: Header, of_later_phases: Header) -> None:
    """A run that only pre-trains stores no option of the later phases."""
    stored = header["options"]
    later = of_later_phases if "-reat_temperature" in stored else {}
    header["options"] = of_every_run | later | stored


def manifest_1_to_2(manifest: Header) -> None:
    manifest["settings"]["context"] = 0


def manifest_2_to_3(manifest: Header) -> None:
    manifest["settings"] |= {"masking_rules": 1, "encoder": ""}
    # Version 2 found the identity from these files, which a removal may now change.
    names = ("train.src", "train.tgt", "tokenizer.model", "tokenizer.words")
    files = manifest["files"]
    manifest["identity"] = digest_value([files[name] for name in names if name in files])
    manifest["unchecked_files"] = [
        *(f"{split}.candidates.jsonl" for split in ("train", "valid", "test")),
        "train.prototypes.jsonl",
        "judge.safetensors",
    ]


def rating_key_1_to_2(header: Header) -> None:
    """A choice of rubrics. The paper's needs no count of the messages."""
    header["rubric"] = "paper"


def study_1_to_2(results: Header) -> None:
    """Version 1 stayed while `best` came to copy, and while metrics were added."""
    rows = results["rows"]
    for name, row in list(rows.items()):
        if "invented" not in row["scores"]:
            row["needs_scoring"] = True
        if row["system"] == "best" and "chooses_for" not in row:
            rows[f"reat_choosing.seed{row['seed']}"] = rows.pop(name) | {"system": "reat_choosing"}
