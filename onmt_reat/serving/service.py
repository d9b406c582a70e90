"""What the endpoints share."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain

from fastapi import HTTPException, Request

from onmt_reat.corpus.history import Message, recent_turns
from onmt_reat.responding.responder import Responder
from onmt_reat.responding.results import Answer
from onmt_reat.search.settings import SearchSettings
from onmt_reat.serving.batcher import AnswerFailed, Batcher
from onmt_reat.serving.guard import BadParameter
from onmt_reat.serving.shortening import answers_to_ends

MOST_MESSAGES = 64
MOST_CHARACTERS = 20_000  # In all the messages of a request.


@dataclass(frozen=True)
class Service:
    name: str
    responder: Responder
    batcher: Batcher
    look_ups: Batcher  # For all that needs no draft, and so should wait for none.
    settings: SearchSettings
    shows_matched_messages: bool

    @property
    def context(self) -> int:
        """The earlier turns that the model reads."""
        return self.responder.folder.context

    def _turns_of(self, messages: Sequence[Message]) -> list[list[str]]:
        """Those that are read, which must be within the limit."""
        turns = [recent_turns(message, self.context) for message in messages]
        if sum(map(len, chain(*turns))) > MOST_CHARACTERS:
            raise BadParameter(
                "messages", f"the messages are over {MOST_CHARACTERS:,} characters in all"
            )
        return turns

    async def reply(
        self,
        client: Request,
        messages: Sequence[Message],
        count: int | None = None,
        most_tokens: int | None = None,
        explained: bool = False,
        shorten: bool = False,
        drafts: bool = True,
    ) -> list[Answer]:
        settings, turns = self.settings, self._turns_of(messages)
        if count is not None and count > settings.width:
            raise BadParameter("n", f"n must be at most the server's beam size, {settings.width}")
        longest = min(settings.max_length, most_tokens or settings.max_length)
        settings = replace(
            settings,
            n_best=count or settings.n_best,
            max_length=longest,
            min_length=min(settings.min_length, longest),
        )
        batcher = self.batcher if drafts else self.look_ups
        ask = partial(batcher.reply, settings=settings, explained=explained)
        # Silence is usual without drafts, and no reason to read less than they will.
        asking = answers_to_ends(turns, ask, insists=drafts) if shorten else ask(turns)
        answering = asyncio.create_task(asking)
        await client.body()  # After that, all that the client can still do is leave.
        leaving = asyncio.ensure_future(client.receive())
        leaving.add_done_callback(lambda _: answering.cancel())
        try:
            await asyncio.wait([answering])
            if answering.cancelled():
                raise HTTPException(499, "the client left")
            return answering.result()
        except AnswerFailed:
            raise HTTPException(500, "the model failed to answer") from None
        finally:
            leaving.cancel()
