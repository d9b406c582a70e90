"""A pretrained token classifier that tells names, and its place in a model's folder."""

import shutil
import threading
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path

import numpy as np
import torch
from transformers import AutoModelForTokenClassification

from onmt_reat.corpus.details.known import CACHED_TEXTS
from onmt_reat.corpus.details.recognition import Recogniser
from onmt_reat.corpus.folder import RECOGNISER_FOLDER, PreparedFolder
from onmt_reat.errors import ReatError
from onmt_reat.models.pretrained import hub
from onmt_reat.storage.atomic import stored_lines, write_lines

RECOGNISER = "dslim/bert-base-NER-uncased"
_EVERYDAY_FILE = "everyday.txt"
_NO_NAME = "O"
_TOKENS_IN_A_WINDOW, _OVERLAP = 128, 16

_loaded: dict[str, Recogniser] = {}  # The last one, by its digest: a model's parts share it.


class NameTagger:
    def __init__(self, name: str) -> None:
        self._name = name
        self._network, self._tokenizer = hub.load(AutoModelForTokenClassification, name)
        labels = {label: number for number, label in self._network.config.id2label.items()}
        if _NO_NAME not in labels:
            raise ReatError(f"{name} is no recogniser of names: it has no label `{_NO_NAME}`")
        self._no_name = labels[_NO_NAME]
        self._lock = threading.Lock()  # A tokenizer serves one thread at a time.
        self._chances = lru_cache(maxsize=CACHED_TEXTS)(self._tag)

    def __reduce__(self) -> tuple[type, tuple[str]]:
        return type(self), (self._name,)

    def __call__(self, text: str) -> list[float]:
        """For each character, the chance that it is in a name."""
        with self._lock:
            return self._chances(text).tolist()

    @torch.no_grad()
    @torch.autocast("cpu", enabled=False)  # Training must get the blanks that serving does.
    def _tag(self, text: str) -> np.ndarray:
        windows = self._tokenizer(
            text,
            max_length=_TOKENS_IN_A_WINDOW,
            stride=_OVERLAP,
            truncation=True,
            return_overflowing_tokens=True,
            return_offsets_mapping=True,
            split_special_tokens=True,
        )
        chances = np.zeros(len(text), np.float32)
        for ids, spans in zip(windows["input_ids"], windows["offset_mapping"], strict=True):
            labels = self._network(torch.tensor([ids])).logits[0].softmax(-1)
            for (start, end), other in zip(spans, labels[:, self._no_name].tolist(), strict=True):
                chances[start:end] = chances[start:end].clip(min=1 - other)
        return chances

    def save(self, folder: Path) -> None:
        """In half precision, after which it is of no more use here."""
        hub.save(self._network.half(), self._tokenizer, folder, self._name)


def install(name: str, folder: PreparedFolder, everyday: Iterable[str]) -> None:
    """`name` may be an earlier model's recogniser, whose everyday words are then kept."""
    path, earlier = folder.path / RECOGNISER_FOLDER, hub.local_folder(name) / _EVERYDAY_FILE
    shutil.rmtree(path, ignore_errors=True)  # A stopped run may have left a part.
    NameTagger(name).save(path)
    kept = stored_lines(earlier) if earlier.exists() else ()
    write_lines(path / _EVERYDAY_FILE, sorted({*everyday, *kept}))
    folder.list_files(RECOGNISER_FOLDER)


def recogniser_of(folder: PreparedFolder) -> Recogniser:
    digest = folder.manifest["files"][RECOGNISER_FOLDER]
    if (found := _loaded.get(digest)) is None:
        path = folder.checked(RECOGNISER_FOLDER)
        everyday = frozenset(stored_lines(path / _EVERYDAY_FILE))
        _loaded.clear()
        _loaded[digest] = found = Recogniser(NameTagger(str(path)), everyday)
    return found
