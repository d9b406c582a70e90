"""What the endpoints share."""

from dataclasses import dataclass, replace
from typing import Annotated

from fastapi import HTTPException
from pydantic import StringConstraints

from onmt_reat.decoding.results import Answer
from onmt_reat.decoding.settings import SearchSettings
from onmt_reat.serving.batcher import AnswerFailed, Batcher, QueueFull

MOST_MESSAGES = 64
MOST_CHARACTERS = 10_000

Text = Annotated[str, StringConstraints(max_length=MOST_CHARACTERS)]


@dataclass(frozen=True)
class Service:
    name: str
    batcher: Batcher
    settings: SearchSettings
    shows_matched_messages: bool

    async def reply(
        self,
        messages: list[str],
        count: int | None = None,
        most_tokens: int | None = None,
        explained: bool = False,
    ) -> list[Answer]:
        settings = self.settings
        if count is not None and count > settings.beam_size:
            raise HTTPException(
                400, f"n must be at most the server's beam size, {settings.beam_size}"
            )
        longest = min(settings.max_length, most_tokens or settings.max_length)
        settings = replace(
            settings,
            n_best=count or settings.n_best,
            max_length=longest,
            min_length=min(settings.min_length, longest),
        )
        try:
            return await self.batcher.reply(messages, settings, explained)
        except QueueFull:
            raise HTTPException(503, "the queue is full: try again shortly") from None
        except AnswerFailed:
            raise HTTPException(500, "the model failed to answer") from None
