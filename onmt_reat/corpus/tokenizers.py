"""Text to token ids and back: SentencePiece, or whole words as in the paper."""

import io
import math
import random
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from itertools import chain, pairwise
from pathlib import Path
from typing import ClassVar

import numpy as np
import regex
import sentencepiece

from onmt_reat.corpus.history import SEPARATOR
from onmt_reat.corpus.sequences import BOS, EOS, PAD, UNK, Sequences
from onmt_reat.corpus.shared_words import GAP, without_rare_words
from onmt_reat.corpus.text import normalise, spelt_words, words
from onmt_reat.errors import ReatError
from onmt_reat.storage.atomic import replacing, stored_lines, write_lines

SPECIAL_TOKENS = ["<unk>", "<blank>", "<s>", "</s>"]


class Tokenizer(ABC):
    """Text that spells a special token is encoded as plain text."""

    file_name: ClassVar[str]
    default_size: ClassVar[int]
    tokens: list[str]
    end = EOS
    unknown = [UNK]
    unwritable: list[int]  # Tokens that no reply may hold.
    invisible: list[int]  # Tokens that do not, alone, make a reply non-empty.

    @abstractmethod
    def __init__(self, path: Path) -> None: ...

    @classmethod
    @abstractmethod
    def train(cls, texts: Sequence[str], size: int, path: Path) -> None:
        """Learn at most `size` tokens, and store them at `path`."""

    @classmethod
    def train_on_shared_words(
        cls, conversations: Sequence[Sequence[str]], size: int, path: Path
    ) -> None:
        """`train`, but on no word that only a conversation or two hold, such as a name."""
        texts, rare = without_rare_words(cls._sample(conversations))
        cls.train([*texts, *cls._needed_to_spell(rare)], size, path)

    @classmethod
    def _sample(cls, conversations: Sequence[Sequence[str]]) -> Sequence[Sequence[str]]:
        return conversations

    @classmethod
    def _needed_to_spell(cls, rare_words: set[str]) -> list[str]:
        return []

    @abstractmethod
    def decode(self, ids: Sequence[int]) -> str: ...

    @abstractmethod
    def canonical(self, ids: Sequence[int]) -> list[int]:
        """The ids that the text of these generated ids would get if a person had typed it."""

    @abstractmethod
    def _encode(self, texts: list[str]) -> list[list[int]]: ...

    def word_starts(self, ids: Sequence[int]) -> list[bool]:
        """For display: whether each token starts a word."""
        return [True] * len(ids)

    def joints(self, ids: Sequence[int]) -> set[tuple[int, int]]:
        """The pairs of tokens that meet within a run of letters."""
        return set()

    @cached_property
    def numeric(self) -> np.ndarray:
        """True for each token with a numeral, and for lone bytes, which could spell one."""
        return np.array([t.startswith("<0x") or any(map(str.isnumeric, t)) for t in self.tokens])

    def encode(self, texts: Sequence[str]) -> Sequences:
        chunk = 20_000  # Python lists of ids are ten times the size of the arrays.
        return Sequences.joined(
            Sequences.of(self._encode_turns(list(texts[start : start + chunk])))
            for start in range(0, len(texts), chunk)
        )

    def _encode_turns(self, texts: list[str]) -> list[list[int]]:
        """Newest first, so that a length limit cuts the oldest. The start token parts them."""
        if not any(SEPARATOR in text for text in texts):
            return self._encode(texts)
        turns = [text.split(SEPARATOR)[::-1] for text in texts]
        encoded = iter(self._encode(list(chain(*turns))))
        return [[token for _ in own for token in (BOS, *next(encoded))][1:] for own in turns]

    def __len__(self) -> int:
        return len(self.tokens)


class SubwordTokenizer(Tokenizer):
    """SentencePiece BPE. A character outside the vocabulary becomes its UTF-8 bytes."""

    file_name = "tokenizer.model"
    default_size = 8_000
    _RESERVED = len(SPECIAL_TOKENS) + 256
    _MOST_TRAINING_TEXTS = 500_000
    _MOST_CHARACTERS = 4_192 // 4  # SentencePiece's limit is in bytes.
    # Two pieces of one word: after a bare space, letter to letter, or within a character's bytes.
    _JOINED = regex.compile(r"▁ |\S*[\w'--\p{Han}] [\w'--\p{Han}]|\S+ <0x[89AB]", regex.V1)

    def __init__(self, path: Path) -> None:
        self._model = sentencepiece.SentencePieceProcessor(model_proto=path.read_bytes())
        self.tokens = self._model.id_to_piece(list(range(self._model.get_piece_size())))
        self.unwritable = [UNK, PAD, BOS]
        self.invisible = [*range(self._RESERVED), self._model.piece_to_id("▁")]

    @classmethod
    def _sample(cls, conversations: Sequence[Sequence[str]]) -> Sequence[Sequence[str]]:
        share = cls._MOST_TRAINING_TEXTS / sum(map(len, conversations))
        if share >= 1:
            return conversations
        return random.Random(0).sample(conversations, math.ceil(share * len(conversations)))

    @classmethod
    def _needed_to_spell(cls, rare_words: set[str]) -> list[str]:
        """Single letters tell nothing about anyone, and spare a rare word its bytes."""
        return sorted({letter for word in rare_words for letter in word if spelt_words(letter)})

    @classmethod
    def train(cls, texts: Sequence[str], size: int, path: Path) -> None:
        # SentencePiece skips a text that is long or holds its own mark, and fails on none at all.
        texts = [
            text[start : start + cls._MOST_CHARACTERS].replace("\u2585", GAP)
            for text in texts
            for start in range(0, len(text), cls._MOST_CHARACTERS)
        ] + ["."]
        # Characters get at most half of the room, so that Chinese has space for words too.
        characters = Counter("".join(texts).replace(GAP, ""))
        common = characters.most_common(max(0, size - cls._RESERVED) // 2)
        coverage = sum(count for _, count in common) / characters.total()
        model = io.BytesIO()
        try:
            sentencepiece.SentencePieceTrainer.train(
                sentence_iterator=iter(texts),
                model_writer=model,
                model_type="bpe",
                vocab_size=size,
                hard_vocab_limit=False,
                character_coverage=max(coverage, 0.98),  # SentencePiece's lowest.
                byte_fallback=True,
                normalization_rule_name="identity",
                pretokenization_delimiter=GAP,
                unk_id=UNK,
                pad_id=PAD,
                bos_id=BOS,
                eos_id=EOS,
                pad_piece=SPECIAL_TOKENS[PAD],
                minloglevel=2,
            )
        except (RuntimeError, ValueError) as error:
            if "smaller than required_chars" not in str(error):
                raise
            raise ReatError(
                f"--vocab-size {size} is too small for this corpus's characters: "
                f"{cls._RESERVED + len(characters) + 1} would hold them all"
            ) from None
        with replacing(path) as scratch:
            scratch.write_bytes(model.getvalue())

    def _encode(self, texts: list[str]) -> list[list[int]]:
        return self._model.encode(texts)

    def decode(self, ids: Sequence[int]) -> str:
        # Generated bytes can spell a line break, or half a character.
        text = self._model.decode([token for token in ids if token > EOS])
        return normalise(text.replace("\ufffd", ""))

    def canonical(self, ids: Sequence[int]) -> list[int]:
        return self._model.encode(self.decode(ids))

    def word_starts(self, ids: Sequence[int]) -> list[bool]:
        pieces = [self.tokens[token] for token in ids]
        return [True][: len(ids)] + [
            not self._JOINED.match(f"{before} {piece}") for before, piece in pairwise(pieces)
        ]

    def joints(self, ids: Sequence[int]) -> set[tuple[int, int]]:
        opens, closes = self._letter_at_each_end
        return {(left, right) for left, right in pairwise(ids) if closes[left] and opens[right]}

    @cached_property
    def _letter_at_each_end(self) -> list[list[bool]]:
        return [[bool(spelt_words(token[end])) for token in self.tokens] for end in (0, -1)]


class WordTokenizer(Tokenizer):
    """The most frequent words. Any other word is `<unk>`."""

    file_name = "tokenizer.words"
    default_size = 30_000
    _NEEDLESS_SPACE = regex.compile(
        r" (?=[.,!?;:%)\]])|(?<=[(\[$]) "
        r"|(?<=[\p{Han}\u3001-\u303f\uff01-\uff60]) (?=[\p{Han}\u3001-\u303f\uff01-\uff60])"
    )

    def __init__(self, path: Path) -> None:
        self.tokens = list(stored_lines(path))
        self.unwritable = [PAD, BOS]
        self.invisible = [PAD, BOS, EOS]
        self._ids = {token: number for number, token in enumerate(self.tokens)}

    @classmethod
    def train(cls, texts: Sequence[str], size: int, path: Path) -> None:
        counts = Counter(word for text in texts for word in words(text))
        write_lines(path, SPECIAL_TOKENS + [word for word, _ in counts.most_common(size)])

    def _encode(self, texts: list[str]) -> list[list[int]]:
        return [[self._ids.get(word, UNK) for word in words(text)] for text in texts]

    def decode(self, ids: Sequence[int]) -> str:
        spaced = " ".join(self.tokens[token] for token in self.canonical(ids))
        return self._NEEDLESS_SPACE.sub("", spaced)

    def canonical(self, ids: Sequence[int]) -> list[int]:
        return [token for token in ids if token not in self.invisible]


TOKENIZERS: dict[str, type[Tokenizer]] = {
    "sentencepiece": SubwordTokenizer,
    "word": WordTokenizer,
}
