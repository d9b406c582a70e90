"""The same corpus, prepared in another way: with earlier turns, or with other candidates."""

from dataclasses import replace
from pathlib import Path

from onmt_reat.corpus.folder import PreparedFolder
from onmt_reat.corpus.history import last_turn
from onmt_reat.errors import ReatError
from onmt_reat.evaluation.scoring import TestSet
from onmt_reat.retrieval.candidates import CandidateFile
from onmt_reat.storage.atomic import stored_lines, write_lines
from onmt_reat.workflows.study.runs import Runs


def runs_on(path: Path, main: Runs) -> Runs:
    """They answer the study's messages, each with the earlier turns that it first had there."""
    folder = PreparedFolder.open(path)
    if main.folder.context:
        raise ReatError("with --variants, --data must be the folder without --context")
    stored_as = {last_turn(message): message for message in folder.messages(main.split)[::-1]}
    messages = list(stored_lines(main.messages))
    responses = {one.manifest["files"]["train.tgt"] for one in (folder, main.folder)}
    if len(responses) > 1 or not stored_as.keys() >= set(messages):
        raise ReatError(
            f"{path} has other pairs than {main.folder.path}: "
            "prepare both from the same TRAIN, --valid and --test"
        )
    out = main.out / "variants" / path.resolve().name
    write_lines(out / f"{main.split}.messages.txt", (stored_as[message] for message in messages))
    return replace(main, folder=folder, out=out, messages=out / f"{main.split}.messages.txt")


def test_set_of(variant: Runs, main: TestSet) -> TestSet:
    """The same references and judge. Echoes and copies are of what this model read."""
    messages = list(stored_lines(variant.messages))
    found = CandidateFile.of(variant.folder, variant.split).retrieve(messages)
    candidates = [[candidate.response for candidate in own] for own in found]
    return replace(main, messages=messages, candidates=candidates)
