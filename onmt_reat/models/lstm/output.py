"""The output layer: how it may start, and its loss, which is the largest cost of a step."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from onmt_reat.corpus.embeddings import resized
from onmt_reat.corpus.folder import PreparedFolder
from onmt_reat.corpus.sequences import EOS
from onmt_reat.models.dense import Dense, product, weight_gradient
from onmt_reat.models.lstm.copying import CopyLogits

WORD2VEC_LENGTH = 2.0  # Of a row, when training starts.


@torch.no_grad()
def start_from_word2vec(layer: Dense, folder: PreparedFolder) -> None:
    """Then one linear map takes any word that was read to the same word written.

    From random rows, the decoder has to learn that for each word apart.
    """
    vectors, responses = folder.embeddings(), folder.tokenised("train").responses
    size = min(vectors.shape[1], layer.in_features)
    layer.weight.zero_()[:, :size] = resized(vectors, size) * WORD2VEC_LENGTH
    counts = 1 + np.bincount(responses.ids, minlength=layer.out_features)
    counts[EOS] += len(responses)
    layer.bias.copy_(torch.from_numpy(np.log(counts / counts.mean())))


def target_log_probs(
    layer: Dense, states: Tensor, copying: CopyLogits | None, targets: Tensor, temperature: float
) -> Tensor:
    """log softmax(logits / temperature) at `targets`, for states `(tokens, H)`."""
    return _TargetLogProbs.apply(
        states, layer.weight, layer.bias, targets, temperature, *(copying or (None, None))
    )


class _TargetLogProbs(torch.autograd.Function):
    """Keeps one `(tokens, vocabulary)` matrix, and turns it into the gradient in place."""

    @staticmethod
    def forward(
        ctx: Any,
        states: Tensor,
        weight: Tensor,
        bias: Tensor,
        targets: Tensor,
        temperature: float,
        copy_tokens: Tensor | None,
        copy_logits: Tensor,
    ) -> Tensor:
        exact = weight.dtype
        weight = weight.to(states.dtype)
        if copy_tokens is None:
            logits = product(states / temperature, weight, (bias / temperature).to(states.dtype))
        else:
            logits = product(states, weight, bias.to(states.dtype))
            copied = CopyLogits(copy_tokens, copy_logits).add_to(logits)
            if temperature != 1:
                logits /= temperature
        errors = torch.softmax(logits, -1, out=logits)
        targets = targets.unsqueeze(1)
        chosen = errors.gather(1, targets)
        errors.scatter_(1, targets, chosen - 1)
        copy_errors = None
        if copy_tokens is not None:
            both = errors.gather(1, copy_tokens)
            copy_errors = both * copied
            errors.scatter_(1, copy_tokens, (both - copy_errors).to(errors.dtype))
        ctx.temperature = temperature
        ctx.save_for_backward(states, weight, errors, copy_errors)
        return chosen.squeeze(1).to(exact).clamp_min(torch.finfo(exact).tiny).log()

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        states, weight, errors, copy_errors = ctx.saved_tensors
        # Each token's factor goes on the small matrices, never on `errors`.
        factor = (gradient / -ctx.temperature).to(states.dtype).unsqueeze(1)
        return (
            product(errors, weight.T) * factor,
            weight_gradient(errors, states * factor),
            (factor.T @ errors).squeeze(0),
            *(None, None, None),
            None if copy_errors is None else copy_errors * factor,
        )
