"""The same corpus, prepared in another way: with earlier turns, or with other candidates."""

from dataclasses import replace
from pathlib import Path

from onmt_reat.corpus.folder import PreparedFolder
from onmt_reat.corpus.history import last_turn
from onmt_reat.errors import ReatError
from onmt_reat.storage.atomic import stored_lines, write_lines
from onmt_reat.workflows.study.runs import Runs


def runs_on(path: Path, main: Runs) -> Runs:
    """They answer the study's messages, each with the earlier turns that it first had there."""
    folder = PreparedFolder.open(path)
    own = folder.messages(main.split)
    stored_as = {last_turn(message): message for message in reversed(own)} | {m: m for m in own}
    messages = list(stored_lines(main.messages))
    if missing := [message for message in messages if message not in stored_as]:
        raise ReatError(
            f"{len(missing):,} of the study's messages, such as {missing[0][:60]!r}, are not in "
            f"the {main.split} split of {path}: prepare both with the same --valid and --test"
        )
    out = main.out / "variants" / path.resolve().name
    write_lines(out / f"{main.split}.messages.txt", (stored_as[message] for message in messages))
    return replace(main, folder=folder, out=out, messages=out / f"{main.split}.messages.txt")
