"""Blanks for the details that a conversation does not hold, in what a model reads and says."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from onmt_reat.corpus.folder import PreparedFolder
from onmt_reat.corpus.sequences import UNK
from onmt_reat.corpus.tokenizers import SPECIAL_TOKENS
from onmt_reat.models.architecture import Architecture
from onmt_reat.models.texts import Prompt, Response


class Blanks:
    def __init__(self, folder: PreparedFolder, terms: Iterable[str]) -> None:
        from onmt_reat.corpus.details import Blanker  # Its dictionaries are slow to load.

        self.has_recogniser, recogniser = folder.has_recogniser, None
        if self.has_recogniser:
            from onmt_reat.models.pretrained.names import recogniser_of  # Slow to import.

            recogniser = recogniser_of(folder)
        kept = [*terms, *folder.settings["keep_contacts"], SPECIAL_TOKENS[UNK]]
        self._blanker = Blanker(kept, recogniser)

    @classmethod
    def of(cls, architecture: Architecture, folder: PreparedFolder) -> "Blanks | None":
        """Those that a model was trained with."""
        return cls(folder, architecture.reat_terms) if architecture.reat_blanks else None

    def beyond(self, known: Sequence[str], text: str) -> str:
        """With a blank for each detail that none of the known texts holds."""
        return self._blanker.blank(text, known)

    def in_text(self, text: str, prompt: Prompt) -> str:
        return self.beyond(prompt.turns, text)

    def in_prompt(self, prompt: Prompt, also_known: Sequence[str] = ()) -> Prompt:
        known = (*prompt.turns, *also_known)
        candidates = tuple(self.beyond(known, text) for text in prompt.candidates)
        return Prompt(prompt.turns, candidates, prompt.matched_messages)

    def in_response(self, response: Response, prompt: Prompt) -> Response:
        """Its ids stay, for their count, but are no longer any tokenizer's if the text changed."""
        text = self.in_text(response.text, prompt)
        return response if text == response.text else replace(response, text=text, tokenizer=None)
