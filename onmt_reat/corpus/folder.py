"""The prepared folder: where each file is, and proof that it belongs there."""

from collections.abc import Callable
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
from onmt_reat.storage.atomic import stored_lines, write_lines
from onmt_reat.storage.digests import digest_path, digest_value
from onmt_reat.storage.formats import EMBEDDINGS, MANIFEST
from onmt_reat.storage.tensors import TensorFile

MANIFEST_FILE = "manifest.json"
VOCABULARY_FILE = "vocab.txt"
EMBEDDINGS_FILE = "embeddings.safetensors"
RANKER_FILE = "ranker.safetensors"
JUDGE_FILE = "judge.safetensors"
PROTOTYPES_FILE = "train.prototypes.jsonl"
INDEX_FOLDER = "index"


def tokens_file(split: str) -> str:
    return f"{split}.tokens.safetensors"


def candidates_file(split: str) -> str:
    return f"{split}.candidates.jsonl"


@dataclass(frozen=True)
class PreparedFolder:
    path: Path
    manifest: dict[str, Any]

    @classmethod
    def open(cls, path: Path) -> "PreparedFolder":
        manifest = path / MANIFEST_FILE
        if not manifest.is_file():
            raise ReatError(
                f"{path} is not a prepared folder: make one with `reat prepare`, "
                "or name one with -reat_data"
            )
        return cls(path, MANIFEST.loads(manifest.read_bytes(), manifest))

    @property
    def settings(self) -> dict[str, Any]:
        return self.manifest["settings"]

    @property
    def context(self) -> int:
        """How many earlier turns a message comes with, at most."""
        return self.settings["context"]

    @property
    def identity(self) -> str:
        """What a model must share with this folder: the training pairs and the tokenizer."""
        names = ("train.src", "train.tgt", self._tokenizer_class.file_name)
        return digest_value([self.manifest["files"][name] for name in names])

    @property
    def fingerprint(self) -> dict[str, Any]:
        """What a checkpoint stores, to know this folder by."""
        return {"identity": self.identity}

    def mismatch(self, fingerprint: dict[str, Any]) -> str | None:
        """Why a model that stored `fingerprint` does not belong to this folder, if it does not."""
        if fingerprint["identity"] != self.identity:
            return "the training pairs or the tokenizer differ"
        return None

    @property
    def file_names(self) -> set[str]:
        # Any retriever may rewrite the candidates, so the manifest has no digest of them.
        return {
            MANIFEST_FILE,
            JUDGE_FILE,
            PROTOTYPES_FILE,
            *self.manifest["files"],
            *map(candidates_file, SPLITS),
        }

    @property
    def index_name(self) -> str:
        """`index`, or `index.N` after the Nth change."""
        return next(name for name in self.manifest["files"] if Path(name).stem == INDEX_FOLDER)

    def save_manifest(self) -> None:
        write_lines(self.path / MANIFEST_FILE, [MANIFEST.dumps(self.manifest)])

    def checked(self, name: str) -> Path:
        """The path of a file, once its content is known to be what `prepare` wrote."""
        path = self.path / name
        if digest_path(path) != self.manifest["files"][name]:
            raise ReatError(
                f"{path} does not match {MANIFEST_FILE}: it was changed, or is from another corpus"
            )
        return path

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

    def tokenised(self, split: str) -> TokenisedPairs:
        self.checked(f"{split}.tgt")  # An edit to the readable pairs must not pass unnoticed.
        return TokenisedPairs.load(self.checked(tokens_file(split)))

    def embeddings(self) -> torch.Tensor:
        return TensorFile(self.checked(EMBEDDINGS_FILE), EMBEDDINGS).tensors()["vectors"]
