"""Gathers what `reat evaluate` needs from files and from a prepared folder."""

import logging
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from onmt_reat.corpus.conversations import Pair
from onmt_reat.corpus.files import align, read_lines, typed_lines
from onmt_reat.corpus.folder import PreparedFolder
from onmt_reat.corpus.history import SEPARATOR
from onmt_reat.corpus.splitting import first_places, responses_by_message
from onmt_reat.corpus.text import normalise
from onmt_reat.errors import ReatError
from onmt_reat.evaluation.judge import (
    CorpusJudge,
    PretrainedJudge,
    RelevanceTest,
    ReplyJudge,
    cosines,
)
from onmt_reat.evaluation.scoring import TestSet
from onmt_reat.retrieval.candidates import CandidateFile
from onmt_reat.storage.atomic import stored_lines

if TYPE_CHECKING:
    from onmt_reat.evaluation.coherence import CoherenceTest

log = logging.getLogger(__name__)


class NotHeldOutError(ReatError):
    """Some messages are in neither `valid` nor `test`."""


@dataclass(frozen=True)
class EvaluationInputs:
    hyp: Path
    src: Path | None = None
    data: Path | None = None
    ref: Path | None = None
    train: Path | None = None
    against: Path | None = None
    judge: str | None = None
    coherence: bool = False
    encoding: str | None = None


def evaluate(inputs: EvaluationInputs) -> dict[str, Any]:
    if (inputs.data or inputs.judge or inputs.coherence) and not inputs.src:
        raise ReatError("--data, --judge and --coherence need the messages: give --src")
    if inputs.judge and not (inputs.data or inputs.ref):
        raise ReatError("--judge needs human replies to compare with: give --data or --ref")
    folder = PreparedFolder.open(inputs.data) if inputs.data else None

    def read(path: Path) -> list[str]:
        if folder is None:
            return read_lines(path, inputs.encoding)
        clean = folder.stored_line if path == inputs.src else folder.masker.clean
        return read_lines(path, inputs.encoding, clean)

    paths = (inputs.hyp, inputs.src, inputs.ref, inputs.against)
    lines = {path: read(path) for path in paths if path}
    align(list(lines.items()))
    replies = lines[inputs.hyp]
    # Without the messages, each line is taken to answer a different one.
    keys = lines[inputs.src] if inputs.src else [str(n) for n in range(len(replies))]
    places = first_places(keys)
    if not places:
        raise ReatError(f"{inputs.src or inputs.hyp} is empty")
    messages = [keys[place] for place in places]
    references = candidates = training = relevance = None
    if folder:
        with suppress(NotHeldOutError) if inputs.ref else nullcontext():
            references, candidates = held_out(folder, messages)
        training = list(stored_lines(folder.checked("train.tgt")))
    if inputs.ref:
        own = responses_by_message(map(Pair, keys, lines[inputs.ref]))
        references = [own[message] for message in messages]
    if inputs.train:
        training = read(inputs.train)
    baseline = lines[inputs.against] if inputs.against else None
    if references and (inputs.judge or folder):
        relevance = _relevance_test(inputs.judge, folder, messages, references)

    shown = messages if inputs.src else None
    coherence = _coherence_test(inputs, folder, places) if inputs.coherence else None
    test_set = TestSet(len(places), shown, references, candidates, training, relevance, coherence)
    return test_set.report([replies[p] for p in places], baseline and [baseline[p] for p in places])


def held_out_test_set(folder: PreparedFolder, messages: list[str], judge: str | None) -> TestSet:
    """All that a prepared folder knows about distinct messages of its `valid` and `test`."""
    references, candidates = held_out(folder, messages)
    relevance = _relevance_test(judge, folder, messages, references) if references else None
    training = list(stored_lines(folder.checked("train.tgt")))
    return TestSet(len(messages), messages, references, candidates, training, relevance)


def chosen_judge(data: Path | None, model: str | None) -> ReplyJudge:
    """A sentence encoder, a corpus's own judge or, given neither, the judge of coherence."""
    if model:
        return partial(cosines, PretrainedJudge(model))
    if data:
        return partial(cosines, CorpusJudge.of(PreparedFolder.open(data)))
    from onmt_reat.evaluation.coherence import CoherenceJudge  # transformers is slow to import.

    return CoherenceJudge()


def held_out(
    folder: PreparedFolder, messages: list[str], advice: str = "give their references with --ref"
) -> tuple[list[list[str]], list[list[str]]]:
    """The references and the candidates of messages that are in `valid` or `test`."""
    references: dict[str, list[str]] = {}
    candidates = {}
    for split in ("valid", "test"):
        own = responses_by_message(folder.pairs(split))
        if asked := [message for message in messages if message in own]:
            found = CandidateFile.of(folder, split).retrieve(asked)
            references |= own
            for message, of_message in zip(asked, found, strict=True):
                candidates[message] = [candidate.response for candidate in of_message]
    if missing := [message for message in messages if message not in references]:
        raise NotHeldOutError(
            f"{len(missing):,} of the messages, such as {missing[0][:60]!r}, are not in the valid "
            f"or test split of {folder.path}: {advice}"
        )
    return [references[m] for m in messages], [candidates[m] for m in messages]


def _coherence_test(
    inputs: EvaluationInputs, folder: PreparedFolder | None, places: list[int]
) -> "CoherenceTest":
    """It reads every turn of `--src`, whatever the context of `--data`."""
    from onmt_reat.evaluation.coherence import CoherenceJudge, CoherenceTest

    assert inputs.src
    clean = folder.masker.clean if folder else normalise
    lines = list(typed_lines(inputs.src, inputs.encoding))
    conversations = [list(map(clean, lines[place].split(SEPARATOR))) for place in places]
    return CoherenceTest(CoherenceJudge(), conversations)


def _relevance_test(
    name: str | None,
    folder: PreparedFolder | None,
    messages: list[str],
    references: list[list[str]],
) -> RelevanceTest | None:
    judge = CorpusJudge.of(folder) if folder and not name else PretrainedJudge(str(name))
    test = RelevanceTest(judge, messages, references)
    if not test.possible:
        log.info("Relevance is left out: it needs ten messages with different references")
    return test if test.possible else None
