"""The prepared folder: where each file is, and proof that it belongs there."""

import os
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import torch

from onmt_reat.corpus.conversations import Pair
from onmt_reat.corpus.history import SEPARATOR, Message, recent_turns, turns_in_line
from onmt_reat.corpus.lexicon import Lexicon
from onmt_reat.corpus.masking import Masker
from onmt_reat.corpus.splitting import SPLITS
from onmt_reat.corpus.tokenised import TokenisedPairs
from onmt_reat.corpus.tokenizers import TOKENIZERS, Tokenizer
from onmt_reat.errors import ReatError
from onmt_reat.storage.atomic import replacing, stored_lines, write_lines
from onmt_reat.storage.commits import finish_commit
from onmt_reat.storage.digests import digest_path, digest_value
from onmt_reat.storage.formats import EMBEDDINGS, MANIFEST
from onmt_reat.storage.locks import exclusive
from onmt_reat.storage.ownership import MANIFEST_FILE
from onmt_reat.storage.tensors import TensorFile

VOCABULARY_FILE = "vocab.txt"
EMBEDDINGS_FILE = "embeddings.safetensors"
RANKER_FILE = "ranker.safetensors"
ENCODER_FOLDER = "encoder"
RECOGNISER_FOLDER = "recogniser"
JUDGE_FILE = "judge.safetensors"
PROTOTYPES_FILE = "train.prototypes.jsonl"
INDEX_FOLDER = "index"


def tokens_file(split: str) -> str:
    return f"{split}.tokens.safetensors"


def candidates_file(split: str) -> str:
    return f"{split}.candidates.jsonl"


# The manifest has no digest of these: any retriever may rewrite the candidates, and the rest are
# made on request.
UNCHECKED_FILES = [*map(candidates_file, SPLITS), PROTOTYPES_FILE, JUDGE_FILE]


@contextmanager
def locked(path: Path, wait: bool = False) -> Iterator[None]:
    """Keeps every other run from changing the folder, or from copying it halfway through."""
    with ExitStack() as stack:
        if os.access(path, os.W_OK):  # Else it does not exist yet, or can only be read.
            stack.enter_context(exclusive(path / INDEX_FOLDER, wait))
        yield


@dataclass(frozen=True)
class PreparedFolder:
    path: Path
    manifest: dict[str, Any]

    @classmethod
    def open(cls, path: Path) -> "PreparedFolder":
        with suppress(PermissionError):  # A reader that may not write leaves it to the writer.
            finish_commit(path)
        manifest = path / MANIFEST_FILE
        if not manifest.is_file():
            raise ReatError(
                f"{path} is not a prepared folder: make one with `reat prepare`, "
                "or name one with -reat_data"
            )
        return cls(path, MANIFEST.loads(manifest.read_bytes(), manifest))

    @classmethod
    def without_index(cls, path: Path, settings: dict[str, Any]) -> "PreparedFolder":
        """Make the folder of a model that has approved answers alone."""
        folder = cls(path, {"settings": settings, "files": {}, "unchecked_files": []})
        folder.save_manifest()
        return folder

    @property
    def settings(self) -> dict[str, Any]:
        return self.manifest["settings"]

    @property
    def context(self) -> int:
        """How many earlier turns a message comes with, at most."""
        return self.settings["context"]

    @property
    def identity(self) -> str:
        """A digest of the tokenizer and the training pairs as first prepared.

        It outlasts removals and additions, so that the folder's models do.
        """
        return self.manifest["identity"]

    @property
    def revision(self) -> str:
        """A digest of the pairs of all splits as they are now. A removal changes it."""
        names = [f"{split}.{side}" for split in SPLITS for side in ("src", "tgt")]
        return digest_value([self.manifest["files"].get(name) for name in names])

    @property
    def fingerprint(self) -> dict[str, Any]:
        """What a checkpoint stores, to know this folder by."""
        return {"identity": self.identity, "ranker": self.manifest["files"][self.ranker_name]}

    def mismatch(self, fingerprint: dict[str, Any]) -> str | None:
        """Why a model that stored `fingerprint` does not belong to this folder, if it does not."""
        if fingerprint["identity"] != self.identity:
            return "the training pairs or the tokenizer differ"
        # Earlier releases stored no ranker, and there is no telling which one they had.
        if fingerprint.get("ranker") not in (None, self.fingerprint["ranker"]):
            return "the ranker differs"
        return None

    @property
    def has_pairs(self) -> bool:
        """An export has only the index."""
        return "train.src" in self.manifest["files"] and (self.path / "train.src").exists()

    @property
    def has_index(self) -> bool:
        """A model of approved answers alone has none."""
        return bool(self.manifest["files"])

    @property
    def has_recogniser(self) -> bool:
        """Of names. `reat fit` adds one for a history without capitals."""
        return RECOGNISER_FOLDER in self.manifest["files"]

    @property
    def ranker_name(self) -> str:
        return ENCODER_FOLDER if self.settings["encoder"] else RANKER_FILE

    @property
    def index_name(self) -> str:
        """`index`, or `index.N` after the Nth change."""
        return next(name for name in self.manifest["files"] if Path(name).stem == INDEX_FOLDER)

    def save_manifest(self) -> None:
        write_lines(self.path / MANIFEST_FILE, [MANIFEST.dumps(self.manifest)])

    def list_files(self, *names: str) -> None:
        """Put the digests of these finished files in the manifest, and save it."""
        self.manifest["files"].update({name: digest_path(self.path / name) for name in names})
        self.save_manifest()

    def is_intact(self, name: str) -> bool:
        path = self.path / name
        return path.exists() and digest_path(path) == self.manifest["files"].get(name)

    def checked(self, name: str) -> Path:
        """The path of a file, once its content is known to be what `prepare` wrote."""
        path = self.path / name
        if name not in self.manifest["files"]:
            raise ReatError(f"{self.path} has no {name}: an export holds only what answering needs")
        if digest_path(path) != self.manifest["files"][name]:
            raise ReatError(
                f"{path} does not match {MANIFEST_FILE}: it was changed, or is from another corpus"
            )
        return path

    def copy_to(self, destination: Path, *names: str) -> None:
        """Copy files or subfolders. They can be changed there, even if they are read-only here."""
        for source in map(self.checked, names):
            for path in source.rglob("*") if source.is_dir() else [source]:
                if path.is_file():
                    with replacing(destination / path.relative_to(self.path)) as scratch:
                        shutil.copyfile(path, scratch)

    @property
    def _tokenizer_class(self) -> type[Tokenizer]:
        return TOKENIZERS[self.settings["tokenizer"]]

    @cached_property
    def tokenizer(self) -> Tokenizer:
        return self._tokenizer_class(self.checked(self._tokenizer_class.file_name))

    @cached_property
    def masker(self) -> Masker:
        return Masker.of(self.settings)

    @cached_property
    def lexicon(self) -> Lexicon:
        return Lexicon.of(list(stored_lines(self.checked("train.tgt"))))

    def stored_form(self, message: Message, clean: Callable[[str], str] | None = None) -> str:
        """Normalised and masked, with as many earlier turns as were prepared.

        `clean` is a cached form of the masker's, for texts that recur.
        """
        cleaned = list(map(clean or self.masker.clean, recent_turns(message, self.context)))
        return SEPARATOR.join(recent_turns(cleaned, self.context))  # Cleaning can blank a turn.

    def stored_line(self, line: str, clean: Callable[[str], str] | None = None) -> str:
        """The same for a line of a file."""
        return self.stored_form(turns_in_line(line, self.context), clean)

    def messages(self, split: str) -> list[str]:
        """The distinct messages."""
        return list(dict.fromkeys(stored_lines(self.checked(f"{split}.src"))))

    def pairs(self, split: str) -> list[Pair]:
        sides = (stored_lines(self.checked(f"{split}.{side}")) for side in ("src", "tgt"))
        return list(map(Pair, *sides))

    def save_pairs(self, split: str, pairs: Sequence[Pair]) -> None:
        write_lines(self.path / f"{split}.src", (pair.message for pair in pairs))
        write_lines(self.path / f"{split}.tgt", (pair.response for pair in pairs))
        self.list_files(f"{split}.src", f"{split}.tgt")

    def save_tokens(self, split: str, pairs: Sequence[Pair], tokenizer: Tokenizer) -> None:
        TokenisedPairs.of(pairs, tokenizer).save(self.path / tokens_file(split))
        self.list_files(tokens_file(split))

    def tokenised(self, split: str) -> TokenisedPairs:
        self.checked(f"{split}.tgt")  # An edit to the readable pairs must not pass unnoticed.
        return TokenisedPairs.load(self.checked(tokens_file(split)))

    def embeddings(self) -> torch.Tensor:
        return TensorFile(self.checked(EMBEDDINGS_FILE), EMBEDDINGS).tensors()["vectors"]
