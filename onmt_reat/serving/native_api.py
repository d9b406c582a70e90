"""REAT's own endpoint, with candidates and attention, and OpenNMT's `/translator/translate`."""

from dataclasses import replace
from typing import Annotated

from fastapi import APIRouter, Body, Request
from pydantic import AfterValidator, BaseModel, Field, PositiveInt

from onmt_reat.corpus.history import turns_in_line
from onmt_reat.responding.results import Answer, Reply
from onmt_reat.serving.service import MOST_CHARACTERS, MOST_MESSAGES, Service


class ReplyRequest(BaseModel, extra="forbid"):
    messages: list[str | list[str]] = Field(
        min_length=1,
        max_length=MOST_MESSAGES,
        description="Each is a message, or a conversation's turns with the message last.",
    )
    n: PositiveInt | None = Field(None, description="Replies to each message.")
    explain: bool = Field(
        True, description="Add the attention and the discriminator's probability."
    )
    shorten: bool = Field(
        False, description="Cut a long message down to its questions, its end and its start."
    )
    drafts: bool = Field(
        True, description="Without them, the approved answers and past replies come at once."
    )


class MatchRequest(BaseModel, extra="forbid"):
    message: str = Field(max_length=MOST_CHARACTERS)


class Source(BaseModel):
    """OpenNMT's `id` is ignored, as there is one model."""

    # It is sent back, and half of a surrogate pair has no UTF-8.
    src: Annotated[str, AfterValidator(lambda text: text.encode(errors="ignore").decode())]


class Translation(BaseModel):
    src: str
    tgt: str
    n_best: int
    pred_score: float


def routes(service: Service) -> APIRouter:
    router = APIRouter()

    @router.post("/v1/replies", tags=["REAT"])
    async def replies(request: ReplyRequest, client: Request) -> list[Answer]:
        answers = await service.reply(
            client,
            request.messages,
            request.n,
            explained=request.explain,
            shorten=request.shorten,
            drafts=request.drafts,
        )
        if service.shows_matched_messages:
            return answers
        # They are what other people asked, which the one who asks now has no need to see.
        return [
            replace(answer, candidates=[replace(c, matched_message="") for c in answer.candidates])
            for answer in answers
        ]

    @router.post("/v1/answers/match", tags=["REAT"])
    async def approved_answers(request: MatchRequest) -> list[Reply]:
        """Those that `/v1/replies` would put first, without the wait for its drafts."""
        responder, settings = service.responder, service.settings

        def match() -> list[Reply]:
            stored = [responder.folder.stored_form(request.message)]
            return responder.approved.replies(stored, settings.width, settings.min_confidence)[0]

        return await service.look_ups.call(match)

    @router.get("/translator/models", tags=["OpenNMT"])
    async def models() -> list[dict[str, object]]:
        return [{"model_id": 0, "models": [service.name], "loaded": True}]

    @router.post("/translator/translate", tags=["OpenNMT"])
    async def translate(
        sources: Annotated[list[Source], Body(min_length=1, max_length=MOST_MESSAGES)],
        client: Request,
    ) -> list[list[Translation]]:
        """A list for each rank up to the server's `--n-best`, with an item for each source."""
        turns = [turns_in_line(source.src, service.context) for source in sources]
        answers, count = await service.reply(client, turns), service.settings.n_best
        return [
            [
                Translation(src=source.src, tgt=reply.text, n_best=count, pred_score=reply.score)
                for source, reply in zip(sources, of_rank, strict=True)
            ]
            for of_rank in zip(*(answer.padded(count) for answer in answers), strict=True)
        ]

    return router
