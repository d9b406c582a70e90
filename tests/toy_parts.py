"""A generator and a scorer that share nothing with ours, registered as a user would."""

import torch
from torch import nn

from onmt_reat import DecodingState, Generator, Scorer, register_generator, register_scorer
from onmt_reat.corpus.sequences import Sequences


class Bytes:
    """A token for each byte. The end token is the last, and 0 to 3 are ordinary."""

    tokens = [*map(chr, range(256)), "end"]
    end, unknown, unwritable, invisible = 256, [], [], [*range(33), *range(127, 257)]

    def encode(self, texts):
        return Sequences.of([text.encode() for text in texts])

    def decode(self, ids):
        return " ".join(bytes(t for t in ids if 32 <= t < 256).decode(errors="ignore").split())


def mean_embedding(table, text):
    return table(torch.tensor([0, *text.encode()])).mean(0)


@register_generator("bytes")
class ByteGenerator(Generator):
    def __init__(self, architecture, folder):
        super().__init__(architecture, folder)
        self.tokenizer = Bytes()
        self.embeddings = nn.Embedding(257, 16)
        self.cell = nn.GRUCell(16, 16)
        self.output = nn.Linear(16, 257)

    def encode(self, prompts):
        texts = (" ".join(prompt.turns + prompt.candidates) for prompt in prompts)
        return torch.stack([mean_embedding(self.embeddings, text) for text in texts])

    def log_probs(self, memory, responses, temperature=1.0):
        rows = [torch.tensor(one.ids) for group in responses for one in group]
        tokens = nn.utils.rnn.pad_sequence(rows, padding_value=-1).unflatten(1, (len(memory), -1))
        state, total = self.start(memory, tokens.shape[2]), 0
        for step in tokens:
            logits = state.logits() / temperature
            total -= nn.functional.cross_entropy(
                logits, step.flatten(), ignore_index=-1, reduction="none"
            )
            state.advance(step.clamp_min(0))
        return total.view(len(memory), -1)

    def start(self, memory, paths):
        return ByteState(self, memory.repeat_interleave(paths, 0))


class ByteState(DecodingState):
    def __init__(self, model, hidden):
        self.model, self.hidden = model, hidden

    def logits(self, wanted=None):
        return self.model.output(self.hidden if wanted is None else self.hidden[wanted.flatten()])

    def advance(self, tokens, rows=None):
        hidden = self.hidden if rows is None else self.hidden[rows.flatten()]
        self.hidden = self.model.cell(self.model.embeddings(tokens.flatten()), hidden)


@register_scorer("bytes")
class ByteScorer(Scorer):
    def __init__(self, architecture, folder):
        super().__init__(architecture, folder)
        self.embeddings = nn.Embedding(256, 8)

    def forward(self, prompts, responses):
        def score(prompt, response):
            asked = mean_embedding(self.embeddings, prompt.turns[-1])
            return asked @ mean_embedding(self.embeddings, response.text)

        groups = zip(prompts, responses, strict=True)
        return torch.stack([torch.stack([score(p, one) for one in group]) for p, group in groups])
