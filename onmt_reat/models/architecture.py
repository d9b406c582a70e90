"""Everything that is needed to rebuild the generator and the discriminator."""

from dataclasses import dataclass

MODEL_TYPES = ("reat", "ms2s", "edit")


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
    copies: bool = False

    @property
    def edits_a_prototype(self) -> bool:
        return self.encoder_type == "edit"

    @property
    def slot_count(self) -> int:
        """Edit reads one candidate and, in a second slot, the message that it answered."""
        return 2 if self.edits_a_prototype else self.candidate_count
