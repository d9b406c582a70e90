"""Reads files of questions and answers into a model's approved answers."""

import logging
from collections.abc import Sequence
from dataclasses import replace

from onmt_reat.corpus.conversations import Sided
from onmt_reat.corpus.folder import PreparedFolder
from onmt_reat.corpus.formats.log import Account
from onmt_reat.corpus.masking import Masker
from onmt_reat.corpus.reading import Source
from onmt_reat.errors import ReatError
from onmt_reat.responding.approved import Approved, checked

log = logging.getLogger(__name__)


def read_answers(sources: Sequence[Source], masker: Masker) -> list[tuple[str, str]]:
    found: list[tuple[str, str]] = []
    for source in sources:
        account, pairs = Account(), []
        verbatim = replace(source, options=replace(source.options, verbatim=True))
        for record in verbatim.stream(account):
            # In a conversation, a list of messages would be turns. Here, each is a question.
            others = record.opening if isinstance(record, Sided) and len(record) == 1 else ()
            pairs += [(question, record[0].response) for question in others]
            pairs += record
        try:
            found += checked(pairs, masker)
        except ReatError as error:
            raise error.about(source.path) from None
        log.info(f"{source.path}: {'; '.join(account.layouts)}")
        for reason, count in (+account.left_out).items():
            log.info(f"  left out: {reason}: {count:,}")
    return found


def add_answers(
    folder: PreparedFolder, pairs: Sequence[tuple[str, str]], encoder: str | None
) -> None:
    approved = Approved(folder)
    added = approved.add(pairs, encoder)
    log.info(f"Approved answers: {len(added):,} given, {len(approved.list()):,} in all")
