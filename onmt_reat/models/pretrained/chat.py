"""Prompts and replies as a chat model's tokens, through its own template."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import regex
from jinja2 import TemplateError

from onmt_reat.corpus.sequences import Sequences
from onmt_reat.corpus.text import normalise
from onmt_reat.models.architecture import Architecture
from onmt_reat.models.texts import Prompt, Response

# A stored model has learnt this wording, so a change to it needs a new kind of generator.
_INSTRUCTION = "Reply."  # Without one, many templates add a long one of their own.
CANDIDATE_LABEL = "Past reply:"


class ChatTokenizer:
    """Text that spells one of the model's control tokens is encoded as plain text."""

    def __init__(self, tokenizer: Any, size: int, architecture: Architecture) -> None:
        """`size` is the number of the model's logits, which may have more than tokens."""
        self.pretrained = tokenizer
        self._architecture = architecture
        known = tokenizer.convert_ids_to_tokens(range(min(size, len(tokenizer))))
        self.tokens: list[str] = known + [""] * (size - len(known))
        added = {token: n for token, n in tokenizer.get_added_vocab().items() if token.strip()}
        controls = {token: number for token, number in added.items() if len(token) > 1}
        self._control = regex.compile(r"(?=\L<controls>).", controls=[*controls])
        self._system = [{"role": "system", "content": _INSTRUCTION}]
        try:
            self._rendered(["?"])
        except TemplateError:  # It has no place for an instruction.
            self._system = []
        self.end = self._end_of_turn(set(controls.values()))
        self.unknown = [tokenizer.unk_token_id] if tokenizer.unk_token_id is not None else []
        texts = tokenizer.batch_decode([[number] for number in range(len(known))])
        # No reply that it learnt has a line break, and after one it writes more of its prompt.
        breaks = (number for number, text in enumerate(texts) if "\n" in text)
        unwritable = {*controls.values(), *breaks, *range(len(known), size)}
        self.unwritable = sorted(unwritable - {self.end})
        blank = (n for n, text in enumerate(texts) if not normalise(text).strip("\ufffd"))
        self.invisible = [self.end, *self.unwritable, *blank]

    def encode(self, texts: Sequence[str]) -> Sequences:
        return self._ids(list(map(self._defused, texts)))

    def decode(self, ids: Sequence[int]) -> str:
        text = self.pretrained.decode([token for token in ids if token != self.end])
        return normalise(text.replace("\ufffd", ""))

    def prompt_ids(self, prompts: Sequence[Prompt]) -> Sequences:
        return self._ids([self._rendered(self._turns(prompt)) for prompt in prompts])

    def earlier_targets(
        self, prompt: Prompt, ids: Sequence[int], earlier: Mapping[int, Response]
    ) -> Iterator[tuple[int, int]]:
        """Each place in the prompt's `ids` where an earlier reply has a token, and that token.

        A reply with blanks parts from the prompt at its first, and is learnt as far as that.
        """
        turns = self._turns(prompt)
        dropped = len(prompt.turns) - len(turns)
        for place, response in earlier.items():
            start = self._ids([self._rendered(turns[: max(1, place - dropped)])])[0]
            if place > dropped and start == list(ids[: len(start)]):
                for at, token in enumerate(
                    [*self.encode([response.text])[0], self.end], len(start)
                ):
                    yield at, token
                    if ids[at] != token:
                        break

    def _turns(self, prompt: Prompt) -> list[str]:
        """The newest turns that fit the limit. The candidates follow the last."""
        architecture = self._architecture
        *earlier, message = prompt.turns
        *lengths, used = self.encode(prompt.turns).lengths
        turns = [self._shortened(message, architecture.src_seq_length_trunc)]
        while earlier and (used := used + lengths.pop()) <= architecture.src_seq_length_trunc:
            turns.insert(0, earlier.pop())
        for text in self.candidates_read(prompt):
            shortened = self._shortened(text, architecture.tgt_seq_length_trunc)
            turns[-1] += f"\n{CANDIDATE_LABEL} {shortened}"
        return turns

    def candidates_read(self, prompt: Prompt) -> Sequence[str]:
        """A generator that has seen few pairs copies even a candidate that is beside the point."""
        architecture = self._architecture
        candidates = prompt.candidates_within(architecture.reat_least_overlap)
        return candidates[: architecture.candidate_count * architecture.reat_generator_candidates]

    def _shortened(self, text: str, limit: int) -> str:
        """Its start and its end, where the question often is."""
        ids = self.encode([text])[0]
        if len(ids) <= limit:
            return text
        return f"{self.decode(ids[: limit // 2])} … {self.decode(ids[-limit // 2 :])}"

    def _rendered(self, turns: list[str], reply: str | None = None) -> str:
        turns = [""] * (1 - len(turns) % 2) + turns  # Many templates need the user to begin.
        messages = [
            {"role": "assistant" if number % 2 else "user", "content": self._defused(turn)}
            for number, turn in enumerate(turns + ([reply] if reply else []))
        ]
        return self.pretrained.apply_chat_template(
            self._system + messages,
            tokenize=False,
            add_generation_prompt=not reply,
            enable_thinking=False,
        )

    def _end_of_turn(self, controls: set[int]) -> int:
        ending = self._rendered(["?"], reply="THE REPLY").rpartition("THE REPLY")[2]
        return next(
            filter(controls.__contains__, self._ids([ending])[0]), self.pretrained.eos_token_id
        )

    def _defused(self, text: str) -> str:
        """A zero-width space, which `decode` drops, breaks the spelling of a control token."""
        return self._control.sub("\\g<0>\u200b", text)

    def _ids(self, texts: list[str]) -> Sequences:
        ids = self.pretrained(texts, add_special_tokens=False)["input_ids"] if texts else []
        return Sequences.of(ids)
