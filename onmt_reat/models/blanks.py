"""Blanks for the details that a conversation does not hold, in what a model reads and says."""

from collections.abc import Iterable
from dataclasses import replace

from onmt_reat.corpus.folder import PreparedFolder
from onmt_reat.models.architecture import Architecture
from onmt_reat.models.texts import Prompt, Response


class Blanks:
    def __init__(self, terms: Iterable[str]) -> None:
        from onmt_reat.corpus.details import Blanker  # Its dictionaries are slow to load.

        self._blanker = Blanker(terms)

    @classmethod
    def of(cls, architecture: Architecture, folder: PreparedFolder) -> "Blanks | None":
        """Those that a model was trained with."""
        terms = (*architecture.reat_terms, *folder.settings["keep_contacts"])
        return cls(terms) if architecture.reat_blanks else None

    def in_text(self, text: str, prompt: Prompt) -> str:
        return self._blanker.blank(text, prompt.turns)

    def in_prompt(self, prompt: Prompt) -> Prompt:
        candidates = tuple(self.in_text(text, prompt) for text in prompt.candidates)
        return Prompt(prompt.turns, candidates, prompt.matched_messages)

    def in_response(self, response: Response, prompt: Prompt) -> Response:
        """Its ids stay, for their count, but are no longer any tokenizer's if the text changed."""
        text = self.in_text(response.text, prompt)
        return response if text == response.text else replace(response, text=text, tokenizer=None)
