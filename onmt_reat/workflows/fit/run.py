"""The order of `reat fit`'s stages. Each is one that researchers run by hand."""

import json
import logging
import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

import psutil

from onmt_reat.corpus.cleaning import read_clean
from onmt_reat.corpus.conversations import Pair
from onmt_reat.corpus.folder import ENCODER_FOLDER, PreparedFolder
from onmt_reat.corpus.reading import Source
from onmt_reat.errors import ReatError
from onmt_reat.models.checkpoint import Checkpoint
from onmt_reat.models.pretrained import hub
from onmt_reat.plugin.train import options_of
from onmt_reat.responding.matching import MULTILINGUAL_ENCODER
from onmt_reat.storage.atomic import write_lines
from onmt_reat.storage.commits import discard_staging, staged_for, start_staging
from onmt_reat.storage.digests import digest_value
from onmt_reat.storage.formats import CHECKPOINT
from onmt_reat.storage.outputs import output_folder
from onmt_reat.storage.tensors import save_tensors
from onmt_reat.training.processes import Processes
from onmt_reat.training.run import add_choosing_of, train
from onmt_reat.training.trainer import OutOfTime
from onmt_reat.workflows.commands import flags, recipe
from onmt_reat.workflows.export import write_export
from onmt_reat.workflows.fit import plan
from onmt_reat.workflows.fit.corpus import corpus_of, drawn, is_english
from onmt_reat.workflows.fit.names import add_recogniser, fetch_recogniser
from onmt_reat.workflows.fit.report import NOTHING_NEW, OTHER_LANGUAGE, Report
from onmt_reat.workflows.indexing import index_held_out, not_indexed, take_over
from onmt_reat.workflows.prepare import prepare
from onmt_reat.workflows.prepare_settings import PrepareSettings

if TYPE_CHECKING:
    from onmt_reat.workflows.fit.answers import Team

log = logging.getLogger(__name__)

# Word2Vec is for the paper's model, which `fit` does not train.
PREPARING = PrepareSettings(candidates=3, embedding_size=0)


@dataclass(frozen=True)
class FitSettings:
    out: Path
    minutes: float
    backbone: str | None
    encoder: str | None
    earlier: Path | None  # The model to go on from.
    blanks: bool
    terms: Sequence[str]
    recogniser: str | None = None


def fit(
    sources: Sequence[Source], preparing: PrepareSettings, settings: FitSettings, team: "Team"
) -> list[str]:
    """Returns the lines of the report. A stopped run goes on from its folder beside `out`."""
    out, inputs = settings.out.resolve(), [path for source in sources for path in source.paths]
    with output_folder(out, inputs + team.inputs, replace=team.in_place) as staging:
        run = _Run(out.with_name(f"{out.name}.fitting"), preparing, settings)
        run.prepare(sources, team)
        model = run.train()
        report = run.report(model)
        write_export(model, run.data, staging)
        team.finish(staging)
    discard_staging(run.work)
    return [*report.samples, *report.verdict, f"The model is ready. Try: reat serve {settings.out}"]


class _Run:
    def __init__(self, work: Path, preparing: PrepareSettings, settings: FitSettings) -> None:
        self.work, self.data = work, work / "data"
        self.preparing, self.settings = preparing, settings
        self.seconds = 60 * settings.minutes
        self.deadline = time.monotonic() + self.seconds
        self.earlier: PreparedFolder | None = None
        self.recogniser: str | None = None
        self.least_overlap = plan.LEAST_OVERLAP
        self.drafted_before = False
        self.drafts_beyond_english = bool(settings.backbone)  # Our own backbones do not.
        if settings.earlier:
            self._go_on_from(Checkpoint(settings.earlier))

    def _go_on_from(self, checkpoint: Checkpoint) -> None:
        architecture, folder = checkpoint.architecture, checkpoint.open_data()
        if (
            "generator" not in checkpoint.header.get("parts_in_folders", ())
            or not folder.settings["encoder"]
        ):
            raise ReatError(f"--from needs a model that `reat fit` made, not {checkpoint.path}")
        if self.settings.backbone or self.settings.encoder:
            raise ReatError("--from brings its own backbone and encoder")
        self.earlier, self.least_overlap = folder, architecture.reat_least_overlap
        self.drafted_before = not checkpoint.header.get("serves_retrieval")
        # Before this was stored, the report decided.
        self.drafts_beyond_english = checkpoint.header.get("drafts_beyond_english", True)
        # Its index and its removals are in the form that these settings give.
        self.preparing = PrepareSettings(**folder.settings)
        self.settings = replace(
            self.settings,
            backbone=architecture.reat_backbone,
            encoder=str(folder.path / ENCODER_FOLDER),
            blanks=architecture.reat_blanks and self.settings.blanks,
            terms=[*architecture.reat_terms, *self.settings.terms],
        )

    def prepare(self, sources: Sequence[Source], team: "Team") -> None:
        settings = self.settings
        conversations = team.with_feedback(read_clean(sources, asdict(self.preparing)))
        pairs = list(chain(*drawn(conversations, sum(map(len, conversations)), 1)))
        request = [asdict(self.preparing), list(map(str, asdict(settings).values()))]
        purpose = digest_value([pairs, request, self.earlier and self.earlier.manifest])
        self.english, self.costs = is_english(pairs), plan.Costs.measure(pairs)
        self.knows_language = self.english or self.drafts_beyond_english
        backbone, encoder = self._download(pairs)
        if staged_for(self.work) == purpose:
            log.info(f"Going on from {self.work}")
        else:
            start_staging(self.work, purpose)
        seconds = self.seconds * (1 if self.knows_language else plan.RETRIEVAL_ALONE)
        planned = self._planned(
            "retrieval",
            backbone=backbone,
            pairs=self.costs.most_pairs(encoder, seconds),
            steps=0 if self.earlier else self.costs.encoder_steps(encoder, seconds),
        )
        self.backbone = planned["backbone"]
        self._announce("Indexing")
        preparing = replace(self.preparing, encoder=encoder, ranker_steps=planned["steps"])
        corpus, preparing = corpus_of(drawn(conversations, planned["pairs"], 1), preparing)
        if self.earlier:
            preparing = replace(preparing, context=self.preparing.context)
        prepare({"train": sources}, self.data, preparing, corpus=corpus)
        folder = PreparedFolder.open(self.data)
        if self.recogniser:
            add_recogniser(self.recogniser, folder, conversations)
        self.pair_count = len(corpus.splits["train"])
        recall = folder.manifest["recall_at_1_of_10"]
        if (
            self.pair_count >= plan.SMALL_HISTORY
            and recall
            and recall["ranker"] >= plan.WEAK_RECALL
        ):
            self.least_overlap = 0.0
        if self.least_overlap:
            self.costs = replace(self.costs, candidates=0)

    def _download(self, pairs: list[Pair]) -> tuple[str, str]:
        """Before any long work, and off the clock."""
        started, settings = time.monotonic(), self.settings
        backbone = settings.backbone or self.costs.default_backbone(
            self.seconds * self.english, psutil.virtual_memory().available
        )
        encoder = settings.encoder or (plan.ENCODER if self.english else MULTILINGUAL_ENCODER)
        log.info(f"The generator starts from {backbone}, and the encoder from {encoder}")
        if not self.knows_language:
            log.warning(OTHER_LANGUAGE)
        hub.check_chat_model(backbone)
        hub.check_memory(backbone, plan.BYTES_FOR_A_WEIGHT - 2, "name a smaller --backbone")
        hub.local_folder(encoder)
        if settings.blanks:
            self.recogniser = fetch_recogniser(settings.recogniser, self.earlier, pairs)
        self.deadline += time.monotonic() - started
        return backbone, encoder

    def train(self) -> Path:
        settings, costs, backbone = self.settings, self.costs, self.backbone
        self.weights = weights = hub.layer_weight_count(backbone)
        ending = costs.ending(weights, self.seconds)
        left = self.deadline - time.monotonic() - ending
        steps = costs.training_steps(weights, self.pair_count, left * self.knows_language)
        options = self._planned("generator", train_steps=steps)
        self._announce(f"Training for {options['train_steps']:,} steps of {plan.BATCH_SIZE} pairs")
        options |= {
            "config": recipe("fit"),
            "reat_data": self.data,
            "save_model": self.work / "model",
            "reat_backbone": backbone,
            "reat_blanks": settings.blanks,
            "reat_least_overlap": self.least_overlap,
            "learning_rate": plan.learning_rate(weights),
            "accum_count": plan.BATCH_SIZE,
        }
        opt = options_of(*flags(options))
        opt.reat_terms = list(settings.terms)  # A term may look like an option.
        try:
            train(opt, Processes(), self.deadline - ending)
        except OutOfTime as stop:
            log.info("The time for training is up")
            add_choosing_of(opt, stop.checkpoint, self.work / "model_stopped.safetensors")
            return self.work / "model_stopped.safetensors"
        return self.work / "model_best.safetensors"

    def report(self, model: Path) -> Report:
        """Then the held-out pairs join the index, with those of the earlier model."""
        self._announce("Comparing the generator with retrieval")
        folder, checkpoint = PreparedFolder.open(self.data), Checkpoint(model)
        held_out = folder.pairs("test") + folder.pairs("valid")
        if self.earlier:
            take_over(folder, self.earlier)
            held_out = not_indexed(held_out, self.earlier)
        deadline = self.deadline - 1.5 * self.costs.loading(self.weights)
        if not self.knows_language:
            report = Report(False, [OTHER_LANGUAGE])
        elif not held_out:
            report = Report(self.drafted_before, [NOTHING_NEW])
        else:
            count = self.costs.reported(self.weights, self.seconds)
            report = Report.of(model, held_out, count, deadline)
        verdict = {
            "serves_retrieval": not report.generator_wins,
            "repeats_from_overlap": plan.REPEATING_OVERLAP,
            "drafts_beyond_english": self.drafts_beyond_english,
            "report": report.verdict,
        }
        save_tensors(model, CHECKPOINT, checkpoint.tensors(), checkpoint.header | verdict)
        index_held_out(PreparedFolder.open(self.data))
        return report

    def _planned(self, stage: str, **fresh: Any) -> dict[str, Any]:
        """A stopped run keeps its plan, or it could not go on from its files."""
        path = self.work / f"{stage}.json"
        if not path.exists():
            write_lines(path, [json.dumps(fresh)])
        return json.loads(path.read_bytes())

    def _announce(self, stage: str) -> None:
        log.info(f"{stage}; {max(0, self.deadline - time.monotonic()) / 60:.1f} minutes left")
