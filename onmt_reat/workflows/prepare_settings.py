"""The settings of `reat prepare`, apart from it so that `reat --help` loads no library."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class PrepareSettings:
    tokenizer: str = "sentencepiece"
    vocab_size: int | None = None
    min_response_words: int = 5
    mask: bool = True
    phone_regions: Sequence[str] = ("US", "CN")
    keep_contacts: Sequence[str] = ()
    embedding_size: int = 300
    documents: int = 10
    candidates: int = 2
    ranker_steps: int = 2_000
    seed: int = 1
    context: int = 0
    masking_rules: int = 2  # A model gets its messages masked by the rules that it was trained on.
    encoder: str = ""
