"""The generator G of section 3.3."""

from collections.abc import Callable, Sequence
from operator import itemgetter, methodcaller

import numpy as np
import torch
from onmt.model_builder import build_decoder, build_encoder
from onmt.models import NMTModel
from torch import Tensor, nn

from onmt_reat.corpus.folder import PreparedFolder
from onmt_reat.corpus.sequences import BOS
from onmt_reat.corpus.tokenizers import Tokenizer
from onmt_reat.models.architecture import Architecture
from onmt_reat.models.dense import Dense
from onmt_reat.models.dropout import Dropout
from onmt_reat.models.embedder import Embedder
from onmt_reat.models.inputs import Padded
from onmt_reat.models.int8 import INSTRUCTIONS, BoundedProduct
from onmt_reat.models.interface import AttentionMap, DecodingState, Generator
from onmt_reat.models.lstm.batcher import Batcher
from onmt_reat.models.lstm.decoder import Steps, Unrolling
from onmt_reat.models.lstm.encoder import Memory
from onmt_reat.models.lstm.explaining import attention_maps
from onmt_reat.models.lstm.output import start_from_word2vec, target_log_probs
from onmt_reat.models.texts import Prompt, Responses
from onmt_reat.models.tokens import message_ids


class LstmGenerator(Generator, NMTModel):
    """An encoder and a decoder from OpenNMT's registry, and an output layer."""

    tokenizer: Tokenizer
    int8_instructions = INSTRUCTIONS

    def __init__(self, architecture: Architecture, folder: PreparedFolder) -> None:
        super().__init__(architecture, folder)
        self.tokenizer = folder.tokenizer
        self.batcher = Batcher(architecture, self.tokenizer)
        embeddings = Embedder(len(self.tokenizer), architecture.word_vec_size)
        self.encoder = build_encoder(architecture, embeddings)
        self.decoder = build_decoder(architecture, embeddings)
        self.dropout = Dropout(0)
        self.output = Dense(architecture.hidden_size, len(self.tokenizer))
        self._int8_output: BoundedProduct | None = None

    def initialise(self, folder: PreparedFolder) -> None:
        self.encoder.embeddings.load_word2vec(folder)
        if self.architecture.reat_word2vec_output:
            start_from_word2vec(self.output, folder)

    def set_precision(self, precision: torch.dtype) -> None:
        self.encoder.embeddings.precision = precision

    def encode(self, prompts: Sequence[Prompt]) -> Memory:
        return self.encoder(self.batcher(prompts, self.device))

    def log_probs(self, memory: Memory, responses: Responses, temperature: float = 1.0) -> Tensor:
        replies = self._padded(responses)
        real = replies.mask.flatten().nonzero().squeeze(1)
        steps = self.decoder(memory, _shifted(replies))
        steps = steps.map(lambda padded: padded.flatten(0, 2).index_select(0, real))
        targets = replies.ids.flatten()[real]
        if self._int8_output is None:
            states = self.dropout(steps.states)
            by_token = target_log_probs(
                self.output, states, steps.copy_logits, targets, temperature
            )
        else:
            logits = self.output_layer(steps.states.dtype)(steps) / temperature
            by_token = -nn.functional.cross_entropy(logits, targets, reduction="none")
        padded = by_token.new_zeros(replies.ids.numel()).index_copy(0, real, by_token)
        return padded.view(replies.ids.shape).sum(-1)

    def start(self, memory: Memory, paths: int) -> DecodingState:
        state = _State(
            Unrolling(self.decoder, memory, paths), self.output_layer(memory.summary.dtype)
        )
        state.advance(torch.full((len(memory.summary), paths), BOS, device=self.device))
        return state

    def output_layer(self, dtype: torch.dtype) -> Callable[[Steps], Tensor]:
        """From steps `(rows, _)` to fp32 logits, ready to be used throughout a search."""
        project = self._int8_output or self.output.projection(dtype)

        def logits(steps: Steps) -> Tensor:
            found = project(steps.states).float()
            if steps.copy_logits:
                steps.copy_logits.add_to(found)
            return found

        return logits

    def message_ids(self, prompts: Sequence[Prompt]) -> list[np.ndarray]:
        return message_ids(prompts, self.tokenizer)

    def widths(self, prompts: Sequence[Prompt]) -> np.ndarray:
        return self.batcher.widths(prompts)

    def cuts_message(self, prompt: Prompt) -> bool:
        (ids,), limit = self.message_ids([prompt]), self.architecture.src_seq_length_trunc
        return len(ids) > limit and BOS not in ids[: limit + 1]

    @torch.no_grad()
    def explain(self, prompts: Sequence[Prompt], responses: Responses) -> list[list[AttentionMap]]:
        batch = self.batcher(prompts, self.device)
        unrolling = Unrolling(self.decoder, self.encoder(batch), len(responses[0]), traced=True)
        unrolling.read(_shifted(self._padded(responses)).ids)
        return attention_maps(unrolling.attention_weights(), batch, responses, self.tokenizer)

    def freeze(self, precision: torch.dtype, int8: bool = False) -> None:
        super().freeze(precision)
        if int8:  # An LSTM's states lie within ±1.
            self._int8_output = BoundedProduct(self.output.weight, self.output.bias)
        for layer in self.modules():
            if isinstance(layer, Dense) and not (int8 and layer is self.output):
                layer.freeze(precision, int8 and precision == torch.float32)

    def _padded(self, responses: Responses) -> Padded:
        return Padded.grouped(
            [[one.ids for one in group] for group in responses], None, self.device
        )


def _shifted(replies: Padded) -> Padded:
    """The word before each word."""
    return Padded(nn.functional.pad(replies.ids[..., :-1], (1, 0), value=BOS), replies.lengths)


class _State(DecodingState):
    def __init__(self, unrolling: Unrolling, output: Callable[[Steps], Tensor]) -> None:
        self._unrolling = unrolling
        self._output = output

    def logits(self, wanted: Tensor | None = None) -> Tensor:
        if wanted is None:
            return self._output(self._steps.map(methodcaller("flatten", 0, 2)))
        return self._output(self._steps.map(itemgetter((*wanted.nonzero(as_tuple=True), 0))))

    def advance(self, tokens: Tensor, rows: Tensor | None = None) -> None:
        if rows is not None:
            self._unrolling.follow(rows)
        self._steps: Steps = self._unrolling.read(tokens.unsqueeze(-1))
