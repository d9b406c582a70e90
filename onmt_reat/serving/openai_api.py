"""OpenAI's chat completions. The model answers the last user message."""

import json
import time
import uuid
from collections.abc import Iterator
from typing import Any

import regex
from fastapi import APIRouter, HTTPException, Request
from fastapi.responses import JSONResponse, Response
from pydantic import BaseModel, Field, PositiveInt

from onmt_reat.responding.results import Answer, Reply
from onmt_reat.serving.service import Service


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
    include_usage: bool = False


class ChatRequest(BaseModel):
    """Other fields, such as `temperature`, are ignored: the server's options set the search."""

    messages: list[ChatMessage] = Field(min_length=1)
    n: PositiveInt | None = None
    max_tokens: PositiveInt | None = None
    max_completion_tokens: PositiveInt | None = None
    stream: bool | None = False
    stream_options: StreamOptions | None = None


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
        limit = request.max_completion_tokens or request.max_tokens
        (answer,) = await service.reply(client, [_turns(request.messages)], request.n or 1, limit)
        common = {
            "id": f"chatcmpl-{uuid.uuid4().hex}",
            "created": int(time.time()),
            "model": service.name,
        }
        if not request.stream:
            choices = [
                _choice(index, reply, message={"role": "assistant", "content": reply.text})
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
        raise HTTPException(400, "messages must hold one with the role `user`")
    if any(part.type != "text" for part in spoken[-1].parts):
        raise HTTPException(400, "the last user message must be text")
    return [" ".join(part.text for part in message.parts) for message in spoken]


def _choice(index: int, ended: Reply | None, **content: object) -> dict[str, object]:
    reason = ended and ("stop" if ended.finished else "length")
    return {"index": index, **content, "finish_reason": reason}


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
