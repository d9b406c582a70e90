"""OpenAI's chat completions. The model answers the last user message."""

import json
import time
import uuid
from collections.abc import Iterator
from dataclasses import replace
from typing import Annotated, Any

import regex
from fastapi import APIRouter, HTTPException, Request
from fastapi.responses import JSONResponse, Response
from pydantic import BaseModel, Field, PositiveInt

from onmt_reat.responding.results import Answer, Reply
from onmt_reat.serving.guard import BadParameter
from onmt_reat.serving.service import Service

# Fields that ask for more than plain text, each with the values that do not.
_PLAIN_TEXT_ONLY: dict[str, tuple[object, ...]] = {
    "response_format": ({"type": "text"},),
    "tool_choice": ("none", "auto"),
    "function_call": ("none", "auto"),
    "logprobs": (False,),
    "top_logprobs": (0,),
    "modalities": (["text"],),
    "audio": (),
    "web_search_options": (),
}


class ContentPart(BaseModel):
    type: str
    text: str = ""


class ChatMessage(BaseModel):
    role: str
    content: str | list[ContentPart] | None = None

    @property
    def parts(self) -> list[ContentPart]:
        if isinstance(self.content, list):
            return self.content
        return [ContentPart.model_construct(type="text", text=self.content or "")]


class StreamOptions(BaseModel):
    include_usage: bool | None = None


class ChatRequest(BaseModel, extra="allow"):
    """Other fields, such as `temperature`, are ignored: the server's options set the search."""

    messages: list[ChatMessage] = Field(min_length=1)
    n: PositiveInt | None = None
    max_tokens: PositiveInt | None = None
    max_completion_tokens: PositiveInt | None = None
    stream: bool | None = False
    stream_options: StreamOptions | None = None
    stop: str | Annotated[list[str], Field(max_length=4)] | None = None

    def refuse_what_cannot_be_honoured(self) -> None:
        for name, allowed in _PLAIN_TEXT_ONLY.items():
            if (self.model_extra or {}).get(name) not in (None, *allowed):
                raise BadParameter(name, f"{name} is not supported: this model writes plain text")

    def stopped(self, reply: Reply) -> Reply:
        """The reply up to its first stop sequence."""
        sequences = [self.stop] if isinstance(self.stop, str) else self.stop or []
        starts = [reply.text.index(stop) for stop in sequences if stop and stop in reply.text]
        return replace(reply, text=reply.text[: min(starts)], finished=True) if starts else reply


def routes(service: Service) -> APIRouter:
    router = APIRouter(prefix="/v1", tags=["OpenAI"])
    model = {"id": service.name, "object": "model", "created": int(time.time()), "owned_by": "reat"}

    @router.get("/models")
    async def models() -> dict[str, Any]:
        return {"object": "list", "data": [model]}

    @router.get("/models/{name}")
    async def one_model(name: str) -> dict[str, Any]:
        if name != service.name:
            raise HTTPException(404, "there is no such model")
        return model

    @router.post("/chat/completions")
    async def chat_completions(request: ChatRequest, client: Request) -> Response:
        request.refuse_what_cannot_be_honoured()
        limit = request.max_completion_tokens or request.max_tokens
        turns = [_turns(request.messages)]
        (answer,) = await service.reply(client, turns, request.n or 1, limit, shorten=True)
        answer = replace(answer, replies=list(map(request.stopped, answer.replies)))
        common = {
            "id": f"chatcmpl-{uuid.uuid4().hex}",
            "created": int(time.time()),
            "model": service.name,
        }
        if not request.stream:
            choices = [
                _choice(
                    index,
                    reply,
                    message={"role": "assistant", "content": reply.text, "refusal": None},
                )
                for index, reply in enumerate(answer.padded(1))
            ]
            return JSONResponse(
                {**common, "object": "chat.completion", "choices": choices, "usage": _usage(answer)}
            )
        chunks: list[dict[str, Any]] = [{"choices": [choice]} for choice in _deltas(answer)]
        if request.stream_options and request.stream_options.include_usage:
            chunks.append({"choices": [], "usage": _usage(answer)})
        events = [
            json.dumps({**common, "object": "chat.completion.chunk", **chunk}) for chunk in chunks
        ]
        # Beam search knows no word for sure until it ends, so the events are sent together.
        body = "".join(f"data: {event}\n\n" for event in (*events, "[DONE]"))
        return Response(body, media_type="text/event-stream")

    return router


def _turns(messages: list[ChatMessage]) -> list[str]:
    """What the user and the assistant said, up to the last user message."""
    spoken = [message for message in messages if message.role in ("user", "assistant")]
    while spoken and spoken[-1].role != "user":
        spoken.pop()
    if not spoken:
        raise BadParameter("messages", "messages must hold one with the role `user`")
    if any(part.type != "text" for part in spoken[-1].parts):
        raise BadParameter("messages", "the last user message must be text")
    return [" ".join(part.text for part in message.parts) for message in spoken]


def _choice(index: int, ended: Reply | None, **content: object) -> dict[str, object]:
    reason = ended and ("stop" if ended.finished else "length")
    return {"index": index, **content, "logprobs": None, "finish_reason": reason}


def _deltas(answer: Answer) -> Iterator[dict[str, object]]:
    for index, reply in enumerate(answer.padded(1)):
        yield _choice(index, None, delta={"role": "assistant", "content": ""})
        for word in regex.findall(r" ?[^ ]+", reply.text):
            yield _choice(index, None, delta={"content": word})
        yield _choice(index, reply, delta={})


def _usage(answer: Answer) -> dict[str, int]:
    written = sum(reply.tokens for reply in answer.replies)
    read = answer.message_tokens
    return {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written}
