"""What `reat fit` does with approved answers and feedback."""

import logging
from collections.abc import Sequence
from dataclasses import asdict, replace
from itertools import chain
from pathlib import Path
from typing import Any

from onmt_reat.corpus.conversations import Conversation, Pair
from onmt_reat.corpus.folder import PreparedFolder, locked
from onmt_reat.corpus.masking import Masker
from onmt_reat.corpus.reading import Source
from onmt_reat.errors import ReatError
from onmt_reat.models.checkpoint import open_model
from onmt_reat.responding.approved import Approved, default_encoder
from onmt_reat.responding.feedback import Feedback
from onmt_reat.retrieval.edits import Edits
from onmt_reat.storage.outputs import output_folder
from onmt_reat.storage.team import TeamStore
from onmt_reat.workflows.answers import add_answers, read_answers
from onmt_reat.workflows.export import write_answers_alone, write_export
from onmt_reat.workflows.fit.corpus import FEWEST_PAIRS
from onmt_reat.workflows.fit.run import FitSettings, fit
from onmt_reat.workflows.indexing import index_pairs, take_over
from onmt_reat.workflows.prepare_settings import PrepareSettings

log = logging.getLogger(__name__)

_MASKING = ("mask", "phone_regions", "keep_contacts", "masking_rules")


def fit_for_team(
    sources: Sequence[Source],
    answers: Sequence[Source],
    preparing: PrepareSettings,
    settings: FitSettings,
) -> list[str]:
    """Returns the lines of the report. With answers and no conversations, nothing is trained."""
    if not (sources or answers or settings.earlier):
        raise ReatError("give files of conversations, --answers or --from")
    if settings.recogniser and not (sources and settings.blanks):
        raise ReatError("--recogniser needs files of conversations, and blanks")
    team = Team(answers, preparing, settings)
    earlier, sent = team.earlier, team.sent()
    if not (sources or answers or sent):
        raise ReatError(f"{settings.earlier} has no sent reply to learn from: give a FILE")
    if sources or (not answers and len(sent) >= FEWEST_PAIRS):
        team.download()
        if earlier and not earlier.has_index:  # There are no weights to go on from.
            settings = replace(settings, earlier=None)
            preparing = replace(preparing, **{name: earlier.settings[name] for name in _MASKING})
        return fit(sources, preparing, replace(settings, **team.suggesting), team)

    if not answers:
        log.info(f"{len(sent)} sent replies are too few to train on: {FEWEST_PAIRS} are needed")
    if earlier and team.in_place:
        team.add_without_training(earlier)
    else:
        with output_folder(settings.out, team.inputs) as staging:
            if earlier and settings.earlier:
                write_export(settings.earlier, earlier.path, staging)
            else:
                write_answers_alone(staging, asdict(preparing))
            team.add_without_training(PreparedFolder.open(staging))
    return [f"The model is ready. Try: reat serve {settings.out}"]


class Team:
    """What a team has added to the earlier model, and the answers that it gives now."""

    def __init__(
        self, answers: Sequence[Source], preparing: PrepareSettings, settings: FitSettings
    ) -> None:
        self.earlier = open_model(settings.earlier)[1] if settings.earlier else None
        self.in_place = bool(self.earlier and self.earlier.path == settings.out.resolve())
        self.inputs = [path for source in answers for path in source.paths]
        masker = self.earlier.masker if self.earlier else Masker.of(asdict(preparing))
        self._answers, self._encoder = read_answers(answers, masker), settings.encoder
        if self.earlier and Approved(self.earlier).has_encoder and settings.encoder:
            self._encoder = None  # It is for the history alone.
        before = self.earlier.manifest.get("suggesting", {}) if self.earlier else {}
        self.suggesting: dict[str, Any] = {
            "blanks": settings.blanks and before.get("blanks", True),
            "terms": list(dict.fromkeys([*before.get("terms", ()), *settings.terms])),
        }

    def sent(self) -> list[Pair]:
        return Feedback(self.earlier).pairs() if self.earlier else []

    def download(self) -> None:
        """A hub that is out of reach should stop the run before its long work."""
        from onmt_reat.models.pretrained import hub

        if self._answers and not (self._encoder or self.earlier):
            hub.local_folder(default_encoder([question for question, _ in self._answers]))

    def with_feedback(self, conversations: list[Conversation]) -> list[Conversation]:
        """Without what was removed from the earlier model."""
        if self.earlier is None:
            return conversations
        known = set(chain(*conversations))
        if sent := [[pair] for pair in self.sent() if pair not in known]:
            log.info(f"Learning from {len(sent):,} replies that agents sent")
        allowed = map(Edits.of(self.earlier).allowed, conversations + sent)
        return [pairs for pairs in allowed if pairs]

    def finish(self, staging: Path) -> None:
        """A model that is replaced in place keeps its team folder, which a server may be using."""
        folder, earlier = PreparedFolder.open(staging), self.earlier
        if earlier and not earlier.has_index and Edits.of(earlier):
            take_over(folder, earlier)
            folder = PreparedFolder.open(staging)
        if earlier and not self.in_place:
            TeamStore(earlier.path).copy_to(staging)
        self._add_answers(earlier if earlier and self.in_place else folder)
        self._save_options(folder)

    def add_without_training(self, folder: PreparedFolder) -> None:
        self._add_answers(folder)
        if folder.has_index and (sent := self.sent()):
            index_pairs(folder, sent)
        self._save_options(folder)

    def _add_answers(self, folder: PreparedFolder) -> None:
        if self._answers:
            add_answers(folder, self._answers, self._encoder)

    def _save_options(self, folder: PreparedFolder) -> None:
        with locked(folder.path, wait=True):
            manifest = PreparedFolder.open(folder.path).manifest | {"suggesting": self.suggesting}
            PreparedFolder(folder.path, manifest).save_manifest()
