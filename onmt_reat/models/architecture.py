"""The kinds and sizes of a checkpoint's parts, under the names of `onmt_train`'s options."""

from argparse import Namespace
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from onmt_reat.bounds import settings_from

MODEL_TYPES = ("reat", "ms2s", "edit")


@dataclass(frozen=True)
class Architecture:
    """OpenNMT's builders take it in place of their options."""

    word_vec_size: int = 300
    hidden_size: int = 500
    candidate_count: int = 2  # The paper's N: at most the prepared folder's.
    src_seq_length_trunc: int = 100
    tgt_seq_length_trunc: int = 50
    encoder_type: str = "reat"
    decoder_type: str = "reat"
    reat_generator: str = "lstm"
    reat_discriminator: str = "lstm"
    reat_generator_candidates: bool = True
    reat_discriminator_candidates: bool = True
    reat_discriminator_memory: bool = False
    reat_word2vec_output: bool = False
    reat_copy: bool = False
    reat_backbone: str = "HuggingFaceTB/SmolLM2-360M-Instruct"
    reat_discriminator_backbone: str = "cross-encoder/ms-marco-MiniLM-L6-v2"
    reat_lora_rank: int = 16
    reat_trained_layers: int = -1
    reat_least_overlap: float = 0.0
    reat_blanks: bool = False
    reat_terms: Sequence[str] = ()

    model_type: ClassVar[str] = "text"

    @classmethod
    def of(cls, opt: "Namespace | Architecture") -> "Architecture":
        """Options that OpenNMT's own parser lacks get their defaults."""
        return settings_from(cls, vars(opt), "")

    @property
    def edits_a_prototype(self) -> bool:
        return self.encoder_type == "edit"
