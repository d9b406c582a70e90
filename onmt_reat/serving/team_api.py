"""What a team changes as it works: its approved answers, and what became of suggestions."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from fastapi import APIRouter, HTTPException
from prometheus_client.metrics_core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector
from pydantic import BaseModel, Field, field_validator

from onmt_reat.errors import ReatError
from onmt_reat.responding.approved import Approved, ApprovedAnswer
from onmt_reat.responding.feedback import WRITTEN, Feedback
from onmt_reat.serving.service import MOST_CHARACTERS, Service

MOST_QUESTIONS = 200  # In a request: customers wait while they are encoded.


class AnswerRequest(BaseModel, extra="forbid"):
    questions: list[str] = Field(min_length=1, max_length=MOST_QUESTIONS)
    answer: str

    @field_validator("questions")
    @classmethod
    def _within_limit(cls, questions: list[str]) -> list[str]:
        if sum(map(len, questions)) > MOST_CHARACTERS:
            raise ValueError(f"the questions are over {MOST_CHARACTERS:,} characters in all")
        return questions

    def add_to(self, approved: Approved, replacing: int | None = None) -> ApprovedAnswer:
        pairs = [(question, self.answer) for question in self.questions]
        return approved.add(pairs, replacing=replacing)[0]


class FeedbackRequest(BaseModel, extra="forbid"):
    turns: list[str] = Field(min_length=1, description="Oldest first, with the message last.")
    suggestion: str | None = Field(None, description="All but `written` need it, and its `kind`.")
    kind: Literal["approved", "past", "draft"] | None = None
    action: Literal["sent", "edited", "dismissed", "written"]
    sent: str | None = Field(None, description="What the customer got, if `edited` or `written`.")


@dataclass(frozen=True)
class Usage:
    counts: dict[str, int]
    shares: dict[str, float]

    @classmethod
    def of(cls, feedback: Feedback) -> "Usage":
        counts = feedback.counts()
        suggested = {action: count for action, count in counts.items() if action != WRITTEN}
        total = sum(suggested.values()) or 1
        return cls(counts, {action: count / total for action, count in suggested.items()})


@dataclass(eq=False)
class UsageCollector(Collector):
    feedback: Feedback

    def collect(self) -> Iterator[Metric]:
        try:
            usage = Usage.of(self.feedback)
        except ReatError:  # The other metrics matter most when something is damaged.
            return
        for name, meaning, values in (
            (
                "reat_feedback",
                "What agents did with suggestions, and their own replies",
                usage.counts,
            ),
            ("reat_feedback_share", "Each action's share of the suggestions", usage.shares),
        ):
            family = GaugeMetricFamily(name, meaning, labels=["action"])
            for action, value in values.items():
                family.add_metric([action], value)
            yield family


def routes(service: Service) -> APIRouter:
    """Those that are not `async` run no model, so they need not wait for its thread."""
    router = APIRouter(prefix="/v1", tags=["Team"])
    approved, feedback = service.responder.approved, service.responder.feedback

    def require(number: int) -> None:
        if all(answer.id != number for answer in approved.list()):
            raise HTTPException(404, "there is no such answer; someone may have removed it")

    @router.get("/answers")
    def answers() -> list[ApprovedAnswer]:
        return approved.list()

    @router.post("/answers")
    async def add_answer(request: AnswerRequest) -> ApprovedAnswer:
        """A question that had another answer now has this one."""
        return await service.batcher.call(lambda: request.add_to(approved))

    @router.put("/answers/{id}")
    async def replace_answer(id: int, request: AnswerRequest) -> ApprovedAnswer:
        """The answer that comes back may have a new id."""

        def replace() -> ApprovedAnswer:
            require(id)
            return request.add_to(approved, id)

        return await service.batcher.call(replace)

    @router.delete("/answers/{id}", status_code=204)
    def remove_answer(id: int) -> None:
        require(id)
        approved.remove([id])

    @router.get("/feedback")
    def usage() -> Usage:
        return Usage.of(feedback)

    @router.post("/feedback")
    def record(request: FeedbackRequest) -> Usage:
        feedback.record(**request.model_dump())
        return Usage.of(feedback)

    return router
