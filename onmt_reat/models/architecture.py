"""Everything that is needed to rebuild the generator and the discriminator."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Architecture:
    vocabulary_size: int
    embedding_size: int
    hidden_size: int
    candidate_count: int = 2
    generator_candidates: bool = True
    discriminator_candidates: bool = True
    max_source_tokens: int = 100
    max_reply_tokens: int = 50
    encoder_type: str = "reat"
    decoder_type: str = "reat"
