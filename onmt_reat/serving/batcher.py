"""Answers waiting requests together, on one thread."""

import asyncio
import logging
import traceback
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from itertools import islice

from onmt_reat.corpus.history import Message
from onmt_reat.errors import ReatError
from onmt_reat.responding.results import Answer
from onmt_reat.search.settings import SearchSettings

log = logging.getLogger(__name__)

MESSAGES_IN_A_BATCH = 64

Respond = Callable[[Sequence[Message], SearchSettings, bool], list[Answer]]


class QueueFull(Exception):
    pass


class AnswerFailed(Exception):
    pass


@dataclass(eq=False)
class _Job:
    messages: Sequence[Message]
    kind: tuple[SearchSettings, bool]  # Jobs can share a batch only if this is the same.
    result: asyncio.Future[list[Answer]]


class Batcher:
    """A lone request never waits for company: a batch is whatever came in during the last one."""

    def __init__(self, respond: Respond, capacity: int, thread: Executor) -> None:
        self._respond = respond
        self._capacity = capacity
        self._jobs: deque[_Job] = deque()
        self._thread = thread
        self._worker: asyncio.Task[None] | None = None
        self.pending = 0  # Messages that are waiting or being answered.
        self.batches = 0
        self.failure: str | None = None  # Why the last batch failed, if it did.

    async def reply(
        self, messages: Sequence[Message], settings: SearchSettings, explained: bool = False
    ) -> list[Answer]:
        if self.pending + len(messages) > self._capacity:
            raise QueueFull
        job = _Job(messages, (settings, explained), asyncio.get_running_loop().create_future())
        self._jobs.append(job)
        self.pending += len(messages)
        if self._worker is None or self._worker.done():
            self._worker = asyncio.create_task(self._work())
        try:
            return await job.result
        finally:
            if job in self._jobs:  # Its client left before its turn came.
                self._jobs.remove(job)
                self.pending -= len(messages)

    async def call[T](self, function: Callable[[], T]) -> T:
        """Other work for its thread. It runs between batches, and counts as a message."""
        if self.pending >= self._capacity:
            raise QueueFull
        self.pending += 1
        try:
            return await asyncio.get_running_loop().run_in_executor(self._thread, function)
        finally:
            self.pending -= 1

    async def _work(self) -> None:
        while self._jobs:
            batch = self._take_batch()
            messages = [message for job in batch for message in job.messages]
            self.batches += 1
            found = await asyncio.get_running_loop().run_in_executor(
                self._thread, self._answer, messages, *batch[0].kind
            )
            answers = iter(found or ())
            for job in batch:
                own = list(islice(answers, len(job.messages)))
                if job.result.cancelled():
                    continue
                if found is None:
                    job.result.set_exception(AnswerFailed())
                else:
                    job.result.set_result(own)
            self.pending -= len(messages)

    def _answer(
        self, messages: Sequence[Message], settings: SearchSettings, explained: bool
    ) -> list[Answer] | None:
        try:
            found, self.failure = self._respond(messages, settings, explained), None
        except (ReatError, OSError) as error:  # These speak of files.
            found, self.failure = None, str(error)
        except Exception as error:  # Its text could quote a message, so only its place is kept.
            place = traceback.extract_tb(error.__traceback__)[-1]
            found, self.failure = None, f"{type(error).__name__} at {place.filename}:{place.lineno}"
        if self.failure:
            log.error(f"A batch of {len(messages)} messages failed: {self.failure}")
        return found

    def _take_batch(self) -> list[_Job]:
        """The oldest job, and as many of its kind as fit."""
        batch = [self._jobs.popleft()]
        room = MESSAGES_IN_A_BATCH - len(batch[0].messages)
        for _ in range(len(self._jobs)):
            job = self._jobs.popleft()
            if job.kind == batch[0].kind and len(job.messages) <= room:
                batch.append(job)
                room -= len(job.messages)
            else:
                self._jobs.append(job)
        return batch
