"""Writes, for `reat ratings export`, a model's first suggestions and their two controls."""

import random
from argparse import ArgumentParser
from itertools import batched, chain
from pathlib import Path

from onmt_reat import Responder
from onmt_reat.corpus.cleaning import read_clean
from onmt_reat.corpus.conversations import Pair
from onmt_reat.corpus.history import SEPARATOR
from onmt_reat.corpus.reading import Source
from onmt_reat.hardware import reuse_freed_memory


def drawn(responder: Responder, path: Path, count: int) -> list[Pair]:
    """Pairs with distinct messages, each with the earlier turns that the model reads."""
    pairs = dict(chain(*read_clean([Source(path)], responder.folder.settings)))
    return [Pair(message, pairs[message]) for message in random.Random(1).sample([*pairs], count)]


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("conversations", type=Path, help="that the model has not seen")
    parser.add_argument("--messages", type=int, default=200)
    parser.add_argument("--precision", default="auto")
    parser.add_argument("--out", type=Path, required=True, help="a new folder")
    arguments = parser.parse_args()
    arguments.out.mkdir()
    reuse_freed_memory()
    responder = Responder.load(arguments.model, precision=arguments.precision)
    pairs = drawn(responder, arguments.conversations, arguments.messages)
    answers = [
        answer
        for batch in batched(pairs, 100)
        for answer in responder.reply([m.split(SEPARATOR) for m, _ in batch], explained=False)
    ]
    # Retrieval gets the same blanks, and is never quiet.
    stored = [message for message, _ in pairs]
    found = responder.drafter.retriever.retrieve(stored)
    prompts = map(responder.model.prompt, stored, found)
    for name, lines in {
        "messages": stored,
        "model": [answer.text for answer in answers],
        "retrieval": [(*prompt.candidates, "")[0] for prompt in prompts],
        "human": [response for _, response in pairs],
    }.items():
        (arguments.out / f"{name}.txt").write_text("".join(f"{line}\n" for line in lines), "utf-8")


if __name__ == "__main__":
    main()
