"""`reat fit` gives a model a recogniser of names if its history has too few capitals."""

import logging
from collections.abc import Sequence

from onmt_reat.corpus.conversations import Conversation, Pair
from onmt_reat.corpus.details.recognition import everyday_words, needs_recogniser
from onmt_reat.corpus.folder import RECOGNISER_FOLDER, PreparedFolder
from onmt_reat.corpus.history import last_turn
from onmt_reat.errors import ReatError
from onmt_reat.models.pretrained.names import RECOGNISER, NameTagger, install
from onmt_reat.workflows.fit.corpus import is_english

log = logging.getLogger(__name__)


def fetch_recogniser(
    named: str | None, earlier: PreparedFolder | None, pairs: list[Pair]
) -> str | None:
    """The one to use, if any. It is loaded now, so that a wrong one stops the run early."""
    if named:
        NameTagger(named)
        return named
    if earlier and earlier.has_recogniser:
        return str(earlier.checked(RECOGNISER_FOLDER))
    if not needs_recogniser(pair.response for pair in pairs):
        return None
    if not is_english(pairs):
        log.warning("Replies lack capitals, so names may get no blank: name a --recogniser")
        return None
    log.info(f"Replies lack capitals, so {RECOGNISER} will find their names")
    try:
        NameTagger(RECOGNISER)
    except ReatError as error:
        raise ReatError(f"{error}; or give --recogniser FOLDER, or --no-blanks") from None
    return RECOGNISER


def add_recogniser(name: str, folder: PreparedFolder, history: Sequence[Conversation]) -> None:
    if not folder.has_recogniser:  # Else a stopped run is going on.
        texts = (" ".join(f"{last_turn(asked)} {reply}" for asked, reply in own) for own in history)
        install(name, folder, everyday_words(texts))
