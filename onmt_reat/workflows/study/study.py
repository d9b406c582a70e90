"""The order of the study's stages, and its results."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from onmt_reat.corpus.folder import PreparedFolder
from onmt_reat.errors import ReatError
from onmt_reat.evaluation.coverage import quality_by_coverage
from onmt_reat.evaluation.scoring import TestSet
from onmt_reat.models.checkpoint import Checkpoint
from onmt_reat.storage.atomic import write_lines
from onmt_reat.storage.digests import digest_path, digest_value
from onmt_reat.storage.formats import STUDY
from onmt_reat.storage.outputs import WorkingFolder, working_folder
from onmt_reat.storage.ownership import record, recorded_names
from onmt_reat.workflows.evaluate import held_out_test_set
from onmt_reat.workflows.prepare import add_prototypes
from onmt_reat.workflows.study.held_out import candidate_use, table4
from onmt_reat.workflows.study.plots import CURVE_TITLES
from onmt_reat.workflows.study.report import write_reports
from onmt_reat.workflows.study.runs import Runs
from onmt_reat.workflows.study.systems import BASELINES, COMPARED, SYSTEMS, TEMPERATURES
from onmt_reat.workflows.study.variants import runs_on, test_set_of

log = logging.getLogger(__name__)

SHOWN_MESSAGES = 20
_FILES = ("results.json", "messages.txt", "report.md", "report.html")


@dataclass(frozen=True)
class StudySettings:
    data: Path
    out: Path
    recipe: Path
    systems: Sequence[str]
    variants: Sequence[Path]
    seeds: Sequence[int]
    split: str
    most_messages: int
    length_penalty: str
    alpha: float
    max_length: int | None
    judge: str | None
    gpu: bool


def run_study(settings: StudySettings) -> None:
    """Rows of earlier runs in the same folder, with other systems or seeds, stay in the report."""
    folder = PreparedFolder.open(settings.data)
    recipe_digest = digest_path(settings.recipe)
    messages = folder.messages(settings.split)
    drawn = np.random.default_rng(1).permutation(len(messages))[: settings.most_messages]
    messages = [messages[row] for row in drawn]
    results_folder = settings.out / settings.split
    with working_folder(settings.out, [settings.recipe]) as out:
        _record_older_files(settings.out, settings.split)
        for name in _FILES:  # Now, and not after hours of training.
            out.claim(f"{settings.split}/{name}")
        for path in settings.variants:
            out.claim(f"variants/{path.resolve().name}/{settings.split}.messages.txt")
        test_set = held_out_test_set(folder, messages, settings.judge)
        penalty = {"length_penalty": settings.length_penalty, "alpha": settings.alpha}
        search = {"beam_size": 5, **penalty}
        if settings.max_length:  # Stored studies without it must keep their conditions.
            search["max_length"] = settings.max_length
        conditions = {
            "split": settings.split,
            "recipe": f"{settings.recipe.name} ({recipe_digest[:8]})",
            "search": search,
            "signature": test_set.signature,
        }
        results = _earlier_results(results_folder / "results.json", conditions)
        write_lines(results_folder / "messages.txt", messages)
        if "edit" in settings.systems:
            add_prototypes(folder)
        runs = Runs(
            folder,
            settings.out,
            settings.recipe,
            settings.split,
            results_folder / "messages.txt",
            settings.gpu,
            penalty,
        )
        variants = {path.resolve().name: runs_on(path, runs) for path in settings.variants}
        if len(variants) < len(settings.variants):
            raise ReatError("--variants are known by their folders' names, so those must differ")
        study = _Study(runs, variants, test_set, results, out)
        study.run(settings.systems, settings.seeds)
    log.info(f"The report is {results_folder / 'report.html'}")


def _record_older_files(out: Path, split: str) -> None:
    """Earlier releases kept no record of a study's files. Its results prove which they are."""
    results = STUDY.found_at(out / split / "results.json")
    if results and f"{split}/results.json" not in recorded_names(out):
        names = [f"{split}/{name}" for name in (*_FILES, *(f"{r}.txt" for r in results["rows"]))]
        variants = out.glob(f"variants/*/{split}.messages.txt")
        record(out, [*names, *(path.relative_to(out).as_posix() for path in variants)])


def _earlier_results(path: Path, conditions: dict[str, Any]) -> dict[str, Any]:
    if not path.exists():
        return {"conditions": conditions, "rows": {}, "table4": {}}
    results = STUDY.loads(path.read_bytes(), path)
    for name, value in conditions.items():
        if results["conditions"][name] != value:
            raise ReatError(
                f"{path} has another {name} ({results['conditions'][name]}): choose another --out"
            )
    return results


@dataclass
class _Study:
    runs: Runs
    variants: dict[str, Runs]
    test_set: TestSet
    results: dict[str, Any]
    out: WorkingFolder

    @cached_property
    def _variant_test_sets(self) -> dict[str, TestSet]:
        return {name: test_set_of(runs, self.test_set) for name, runs in self.variants.items()}

    def run(self, systems: Sequence[str], seeds: Sequence[int]) -> None:
        messages, references, candidates = (
            self.test_set.messages,
            self.test_set.references,
            self.test_set.candidates,
        )
        assert messages and references and candidates
        shown = zip(messages[:SHOWN_MESSAGES], candidates, strict=False)
        self.results["examples"] = [{"message": m, "candidates": found} for m, found in shown]
        self.results["choosing"] = self.runs.way_of_choosing
        self._add_row("human", None, [found[0] for found in references])
        if "rtr" in systems:
            self._add_row("rtr", None, [found[0] if found else "" for found in candidates])
        for seed in seeds:
            self._run_seed([name for name in SYSTEMS if name in systems and name != "rtr"], seed)
            write_reports(self.runs.out / self.runs.split, self.results)  # A study takes hours.

    def _run_seed(self, systems: list[str], seed: int) -> None:
        search = self.results["conditions"]["search"]
        choosing = {"choosing": self.results["choosing"]}
        models = {name: self.runs.model(name, seed) for name in systems}
        replies = {
            name: self.runs.choices(model, seed)[0]
            if SYSTEMS[name].chooses_for
            else self.runs.replies(model, search)
            for name, model in models.items()
        }

        def controls(*own: str | None) -> dict[str, list[str]]:
            return {name: replies[name] for name in (*BASELINES, *own) if name and name in replies}

        for name, model in models.items():
            system, facts = SYSTEMS[name], _best_checkpoint(model)
            if system.chooses_for:
                facts |= {"chooses_for": system.chooses_for} | choosing
            else:
                facts["curves"] = _curves(model.with_name(f"seed{seed}_tensorboard"))
                facts["candidate_use"] = self._candidate_use(f"{name}.seed{seed}", model)
            others = controls(system.starts_from, system.chooses_for, *system.ablations)
            others.pop(name, None)
            self._add_row(name, seed, replies[name], facts, others)
        for name, runs in self.variants.items():
            model = runs.model("best", seed)
            texts = runs.choices(model, seed)[0]
            own = replace(self, test_set=self._variant_test_sets[name])
            facts = _best_checkpoint(model) | choosing
            own._add_row(f"best.{name}", seed, texts, facts, controls("best"))
        best, relevance = self.results["rows"].get(f"best.seed{seed}"), self.test_set.relevance
        if "best" in models and relevance and "coverage" not in best:
            texts, confidence = self.runs.choices(models["best"], seed)
            best["coverage"] = quality_by_coverage(confidence, relevance=relevance(texts))
        if "likelihood" in models:
            for temperature in TEMPERATURES:
                sampling = {"beam_size": 1, "random_sampling_topk": -1, "seed": seed}
                texts = self.runs.replies(
                    models["likelihood"], sampling | {"random_sampling_temp": temperature}
                )
                self._add_row(f"sampled_{temperature}", seed, texts, {"temperature": temperature})
        if "al" in models:
            blind, reading = (self.runs.discriminator(reads, seed) for reads in (False, True))
            self.results["table4"][str(seed)] = table4(blind, reading, self.runs)
        self._save()

    def _candidate_use(self, row: str, model: Path) -> dict[str, object]:
        stored = self.results["rows"].get(row, {}).get("candidate_use", {})
        digest = digest_path(model)
        if stored.get("digest") == digest:
            return stored
        return candidate_use(model, self.runs) | {"digest": digest}

    def _add_row(
        self,
        system: str,
        seed: int | None,
        replies: list[str],
        facts: dict[str, object] | None = None,
        baselines: dict[str, list[str]] | None = None,
    ) -> None:
        name = system if seed is None else f"{system}.seed{seed}"
        row = self.results["rows"].get(name)
        if row is None or row["digest"] != digest_value(replies):
            row = {"system": system, "seed": seed, "digest": digest_value(replies), "against": {}}
            row["needs_scoring"] = True
        if row.pop("needs_scoring", False):
            log.info(f"Scoring {name}")
            row |= {"scores": self.test_set.report(replies), "examples": replies[:SHOWN_MESSAGES]}
            if system == "human":  # These replies are among the references.
                del row["scores"]["bleu"], row["scores"]["chrf"]
        for baseline, texts in (baselines or {}).items():
            if row["against"].get(baseline, {}).get("digest") != digest_value(texts):
                tests = self.test_set.compare(replies, texts, COMPARED)
                row["against"][baseline] = tests | {"digest": digest_value(texts)}
        write_lines(self._claim(f"{name}.txt"), replies)
        self.results["rows"][name] = row | (facts or {})
        self._save()

    def _save(self) -> None:
        write_lines(self._claim("results.json"), [STUDY.dumps(self.results)])

    def _claim(self, name: str) -> Path:
        return self.out.claim(f"{self.runs.split}/{name}")


def _best_checkpoint(model: Path) -> dict[str, object]:
    header = Checkpoint(model).header
    facts = {"best_step": header["step"], "best_phase": header["phase"]}
    return facts | {"collapsed_by": header.get("collapsed_by")}


def _curves(events: Path) -> dict[str, list[tuple[int, float]]]:
    recorded = EventAccumulator(str(events), size_guidance={"scalars": 0}).Reload()
    # A resumed run logs some steps twice.
    return {
        tag: sorted({point.step: point.value for point in recorded.Scalars(tag)}.items())
        for tag in CURVE_TITLES
        if tag in recorded.Tags()["scalars"]
    }
