"""Reads the users' files into the pairs that the stages work on."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import chain

from onmt_reat.corpus.cleaning import read_clean
from onmt_reat.corpus.conversations import Conversation, Pair
from onmt_reat.corpus.folder import PreparedFolder
from onmt_reat.corpus.history import SEPARATOR, recent_turns
from onmt_reat.corpus.masking import Masker
from onmt_reat.corpus.reading import Source
from onmt_reat.corpus.splitting import build_splits, check_usable
from onmt_reat.errors import ReatError
from onmt_reat.retrieval.edits import Edits
from onmt_reat.storage.digests import digest_value
from onmt_reat.workflows.prepare_settings import PrepareSettings

log = logging.getLogger(__name__)

Sources = Mapping[str, Sequence[Source]]  # By split.
_MASKING_SETTINGS = ("mask", "masking_rules", "phone_regions", "keep_contacts")


@dataclass(frozen=True)
class Corpus:
    splits: dict[str, list[Pair]]
    conversations: list[Conversation]  # Those of TRAIN, from which other splits may be drawn.
    digest: str  # Of the splits as they were read, whatever was removed since.

    @classmethod
    def read(cls, sources: Sources, settings: PrepareSettings) -> "Corpus":
        given = {name: read_clean(files, asdict(settings)) for name, files in sources.items()}
        return cls.of(given, settings)

    @classmethod
    def of(cls, given: dict[str, list[Conversation]], settings: PrepareSettings) -> "Corpus":
        if settings.context:
            _check_dialogues(given["train"])
        splits = build_splits(given, settings.seed, whole=bool(settings.context))
        return cls(splits, given["train"], digest_value(splits))

    def without_removed(self, edits: Edits) -> "Corpus":
        kept = {name: edits.allowed(pairs) for name, pairs in self.splits.items()}
        check_usable(kept, ", without the replies that `reat index remove` removed")
        if count := sum(map(len, self.splits.values())) - sum(map(len, kept.values())):
            log.info(f"Left out {count:,} pairs whose reply was removed before")
        return replace(self, splits=kept)


def _check_dialogues(conversations: list[Conversation]) -> None:
    if not any(SEPARATOR in pair.message for pair in chain(*conversations)):
        raise ReatError("--context needs dialogues, but no training pair follows another")
    if len(conversations) < 2:
        raise ReatError("--context needs several conversations: candidates come from the others")


def carried_edits(old: PreparedFolder, sources: Sources, settings: PrepareSettings) -> Edits:
    """What was added to and removed from the old folder, in the form that the new one stores."""
    edits, new = Edits.of(old), asdict(settings)
    masker = Masker.of(new)
    remasked = any(digest_value(old.settings[n]) != digest_value(new[n]) for n in _MASKING_SETTINGS)
    if edits.removed and remasked:
        # A removal is known by a digest of its masked text, so find again what that text was.
        pairs = (pair for source in chain(*sources.values()) for pair in chain(*source.read()))
        said = {text for pair in pairs for text in pair}
        edits = edits.removing(masker.clean(t) for t in said if edits.bars(old.masker.clean(t)))

    def stored(pair: Pair) -> Pair:
        turns = recent_turns(pair.message.split(SEPARATOR), settings.context)
        return Pair(SEPARATOR.join(map(masker.clean, turns)), masker.clean(pair.response))

    return replace(edits, added=()).adding(map(stored, edits.added))
