"""The generator G of section 3.3."""

from collections.abc import Callable

import torch
from onmt.decoders import str2dec
from onmt.encoders import str2enc
from onmt.models import NMTModel
from torch import Tensor, nn

from onmt_reat.corpus.sequences import BOS
from onmt_reat.models.architecture import Architecture
from onmt_reat.models.decoder import Steps
from onmt_reat.models.dense import Dense
from onmt_reat.models.dropout import Dropout
from onmt_reat.models.embedder import Embedder
from onmt_reat.models.encoder import Memory
from onmt_reat.models.inputs import Context, Padded
from onmt_reat.models.output import target_log_probs
from onmt_reat.models.quantised import Int8Projection


class Generator(NMTModel):
    def __init__(self, architecture: Architecture, dropout: float = 0.0) -> None:
        embeddings = Embedder(architecture.vocabulary_size, architecture.embedding_size, dropout)
        super().__init__(
            str2enc[architecture.encoder_type].from_opt(architecture, embeddings),
            str2dec[architecture.decoder_type].from_opt(architecture, embeddings),
        )
        self.architecture = architecture
        self.dropout = Dropout(dropout)
        self.output = Dense(architecture.hidden_size, architecture.vocabulary_size)
        self._int8_output: Int8Projection | None = None

    @property
    def embeddings(self) -> Embedder:
        return self.encoder.embeddings

    @property
    def device(self) -> torch.device:
        return self.output.weight.device

    def forward(self, context: Context, replies: Padded) -> Tensor:
        return self.log_probs(self.encoder(context), replies)

    def log_probs(self, memory: Memory, replies: Padded, temperature: float = 1.0) -> Tensor:
        """log G(y | x, {c}), `(B, P)`, of `replies` `(B, P, T)`, which include any end token."""
        previous_words = nn.functional.pad(replies.ids[..., :-1], (1, 0), value=BOS)
        real = replies.mask.flatten().nonzero().squeeze(1)
        steps = self.decoder(memory, Padded(previous_words, replies.lengths))
        steps = steps.map(lambda padded: padded.flatten(0, 2).index_select(0, real))
        targets = replies.ids.flatten()[real]
        if self._int8_output is None:
            states = self.dropout(steps.states)
            by_token = target_log_probs(self.output, states, steps.copies, targets, temperature)
        else:
            logits = self.output_layer(steps.states.dtype)(steps) / temperature
            by_token = -nn.functional.cross_entropy(logits, targets, reduction="none")
        padded = by_token.new_zeros(replies.ids.numel()).index_copy(0, real, by_token)
        return padded.view(replies.ids.shape).sum(-1)

    def output_layer(self, dtype: torch.dtype) -> Callable[[Steps], Tensor]:
        """From steps `(rows, _)` to fp32 logits, ready to be used throughout a search."""
        project = self._int8_output or self.output.projection(dtype)

        def logits(steps: Steps) -> Tensor:
            found = project(steps.states).float()
            if steps.copies:
                steps.copies.add_to(found)
            return found

        return logits

    def freeze(self, precision: torch.dtype, int8_output: bool = False) -> None:
        """Make the model inference-only, on its current device."""
        self.eval().requires_grad_(False)
        self.embeddings.precision = precision
        if int8_output:
            self._int8_output = Int8Projection(self.output)
        for layer in self.modules():
            if isinstance(layer, Dense) and not (int8_output and layer is self.output):
                layer.freeze(precision)
