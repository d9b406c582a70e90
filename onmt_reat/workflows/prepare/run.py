"""The order of `reat prepare`'s work, and what happens to a folder that is already there.

The stages write to a staging folder beside the real one, which is committed when all are done.
Its manifest lists the finished files, so a run that was stopped goes on from there.
"""

import logging
from contextlib import ExitStack
from dataclasses import asdict, replace
from itertools import chain
from pathlib import Path
from typing import Any

from onmt_reat.corpus.folder import UNCHECKED_FILES, PreparedFolder, candidates_file, locked
from onmt_reat.corpus.history import Kinship
from onmt_reat.corpus.masking import check_regions
from onmt_reat.corpus.splitting import SPLITS
from onmt_reat.errors import ReatError
from onmt_reat.retrieval.edits import Edits
from onmt_reat.retrieval.lucene import java_classes
from onmt_reat.storage.commits import commit, staged_for, start_staging
from onmt_reat.storage.digests import digest_value
from onmt_reat.storage.locks import exclusive
from onmt_reat.storage.outputs import check_output, check_output_folder, staging_path
from onmt_reat.storage.ownership import MANIFEST_FILE, listed_names
from onmt_reat.workflows.prepare.candidates import (
    Shard,
    check_no_shard_runs,
    find_candidates,
    merge_candidates,
    running,
)
from onmt_reat.workflows.prepare.corpus import Corpus, Sources, carried_edits
from onmt_reat.workflows.prepare.stages import Stages, apply_edits
from onmt_reat.workflows.prepare_settings import PrepareSettings

log = logging.getLogger(__name__)


def prepare(
    sources: Sources,
    out: Path,
    settings: PrepareSettings,
    overwrite: bool = False,
    shard: Shard | None = None,
    corpus: Corpus | None = None,
) -> None:
    """With `shard`, stop after that share of the candidates; a last run without it merges them.

    `corpus` is what was read from the sources, if that has been done.
    """
    out = out.resolve()
    inputs = [path for found in chain(*sources.values()) for path in found.paths]
    check_regions(settings.phone_regions)
    check_output(out)
    if not overwrite and (old := _prepared(out)):
        settings = replace(settings, masking_rules=old.settings["masking_rules"])
    if settings.encoder:
        from onmt_reat.models.pretrained.hub import local_folder  # Slow to import.

        local_folder(settings.encoder)  # A wrong name should stop the run before the slow stages.
    corpus = corpus or Corpus.read(sources, settings)
    request = {"settings": asdict(settings), "pairs": corpus.digest}
    with ExitStack() as locks:
        locks.enter_context(exclusive(out, wait=shard is not None))
        if old := _prepared(out):
            locks.enter_context(locked(out, wait=shard is not None))
            old = PreparedFolder.open(out)  # As it is now that no one can change it.
        if old and not overwrite:
            _check_up_to_date(old, request)
            return
        check_output_folder(out, inputs, listed_names)
        java_classes()  # A broken JVM should stop the run before the slow stages.
        edits = carried_edits(old, sources, settings) if old else Edits()
        staging = _open_staging(staging_path(out), request, edits)
        kinship = Kinship(corpus.conversations) if settings.context else None
        Stages(staging, corpus.without_removed(edits), settings, old).run()
        del corpus
        if shard is not None:
            with running(staging, shard):
                locks.close()  # The other shards may start.
                find_candidates(staging, shard, kinship)
            log.info("This shard is done. When all are, merge them by the command without --shard")
            return
        check_no_shard_runs(staging.path)
        find_candidates(staging, Shard(1, 1), kinship)
        merge_candidates(staging)
        apply_edits(staging, edits)
        commit(staging.path, out, obsolete=check_output_folder(out, inputs, listed_names))
    log.info(f"Prepared {out}")


def _prepared(path: Path) -> PreparedFolder | None:
    return PreparedFolder.open(path) if (path / MANIFEST_FILE).exists() else None


def _check_up_to_date(folder: PreparedFolder, request: dict[str, Any]) -> None:
    if digest_value({key: folder.manifest[key] for key in request}) != digest_value(request):
        raise ReatError(
            f"{folder.path} was prepared from other pairs or settings, and models trained on it "
            "need it: choose another --out, or give --overwrite"
        )
    for name in folder.manifest["files"]:
        folder.checked(name)
    for split in SPLITS:
        (folder.path / candidates_file(split)).stat()
    if folder.settings["mask"] and folder.settings["masking_rules"] < PrepareSettings.masking_rules:
        log.warning(
            f"{folder.path} was left as it is. It holds these pairs, but masked by older rules, "
            "which miss more private details. For the current ones, give --overwrite and retrain"
        )
    else:
        log.info(f"{folder.path} is already prepared from these pairs and settings")


def _open_staging(path: Path, request: dict[str, Any], edits: Edits) -> PreparedFolder:
    purpose = digest_value([request, edits.added, sorted(edits.removed)])
    if staged_for(path) == purpose and (path / MANIFEST_FILE).exists():
        log.info(f"Going on from {path}")
        return PreparedFolder.open(path)
    check_no_shard_runs(path)
    start_staging(path, purpose)
    staging = PreparedFolder(path, {**request, "files": {}, "unchecked_files": UNCHECKED_FILES})
    staging.save_manifest()
    return staging
