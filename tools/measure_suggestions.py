"""Measure approved answers, the topic gate and blanks, for docs/suggestions.md.

INTENTS is a folder of CLINC150 as `text<TAB>intent`, in {questions,valid,test}.tsv.gz.
DIALOGUES is a folder of conversations as OpenAI `messages`, in {train,valid,test}.jsonl.gz.
"""

import csv
import gzip
import json
import random
import re
import tempfile
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator, Sequence
from itertools import chain, product
from pathlib import Path
from typing import Any

import numpy as np
import torch

from onmt_reat.corpus.conversations import Pair
from onmt_reat.corpus.details import Blanker
from onmt_reat.corpus.details.known import Known
from onmt_reat.corpus.details.lexicon import FUNCTION_WORDS
from onmt_reat.corpus.details.recognition import Recogniser, everyday_words
from onmt_reat.corpus.history import SEPARATOR
from onmt_reat.models.pretrained.encoder import SentenceEncoder
from onmt_reat.models.pretrained.names import RECOGNISER, NameTagger
from onmt_reat.responding.matching import ENCODER, Encode, Matcher, Scale, parts, unrelated_cosine
from onmt_reat.responding.topics import Topics

UNFIT = "oos"
# For each reply: its conversation, its turn, and the spans of its held and its lacking details.
LABELS = Path(__file__).with_name("detail_labels.jsonl")
TUTORIAL = Path(__file__).parents[1] / "examples" / "tickets.csv"
SMALL_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
SHORT_LISTS = 30
UNLABELLED_REPLIES = 400


def intents(folder: Path, split: str) -> list[list[str]]:
    with gzip.open(folder / f"{split}.tsv.gz", "rt", encoding="utf-8") as file:
        return [line.rstrip("\n").split("\t") for line in file]


def dialogues(folder: Path, split: str) -> list[list[str]]:
    with gzip.open(folder / f"{split}.jsonl.gz", "rt", encoding="utf-8") as file:
        records = (json.loads(line)["messages"] for line in file)
        return [[turn["content"] for turn in own if turn["role"] != "system"] for own in records]


def cached(name: str, folder: Path, int8: bool = False) -> Encode:
    path = folder / f"{Path(name).name}{'.int8' * int8}.npz"
    known = dict(zip(*np.load(path).values(), strict=True)) if path.exists() else {}

    @torch.no_grad()
    def encode(texts: Sequence[str]) -> np.ndarray:
        if new := [text for text in dict.fromkeys(texts) if text not in known]:
            encoder = SentenceEncoder(name).quantised() if int8 else SentenceEncoder(name)
            known.update(zip(new, encoder(new).numpy(), strict=True))
            np.savez(path, texts=list(known), vectors=list(known.values()))
        return np.array([known[text] for text in texts])

    return encode


def share(flags: Sequence[bool] | np.ndarray) -> str:
    return f"{np.mean(flags):.1%} of {len(flags):,}"


def answers(arguments: Namespace) -> None:
    encode = cached(arguments.encoder, arguments.cache, int8=True)
    scale = Scale(arguments.encoder, unrelated_cosine(encode))
    questions: dict[str, list[str]] = {}
    for text, intent in intents(arguments.intents, "questions"):
        questions.setdefault(intent, []).append(text)
    rows = intents(arguments.intents, arguments.split)
    fit = [row for row in rows if row[1] != UNFIT][arguments.every - 1 :: arguments.every]
    unfit = [text for text, intent in rows if intent == UNFIT]
    encode([*(text for text, _ in fit), *unfit, *(q for own in questions.values() for q in own)])

    texts, truth = [*(text for text, _ in fit), *unfit], [name for _, name in fit]
    labels = np.array(truth + [UNFIT] * len(unfit))

    def firsts(names: list[str], count: int) -> tuple[np.ndarray, ...]:
        """For each text: whether it has an answer, got one, got the right one, and how surely."""
        asked = [questions[name][:count] for name in names]
        found = Matcher(asked, list(map(encode, asked)), scale).match(texts, encode)
        given = np.array([names[own[0].answer] if own else "" for own in found])
        sure = np.array([own[0].confidence or 1.0 if own else 0.0 for own in found])
        return np.isin(labels, names), given != "", given == labels, sure

    draw = random.Random(0)
    short = [draw.sample(list(questions), 20) for _ in range(SHORT_LISTS)]
    for lists, count in product(([list(questions)], short), (5, 1)):
        listed, got, right, sure = map(
            np.hstack, zip(*(firsts(n, count) for n in lists), strict=True)
        )
        oos = np.tile(labels == UNFIT, len(lists))
        print(f"{len(lists[0])} answers, {count} each: right {share(right[listed])}")
        print(f"  none for oos {share(~got[oos])}")
        if (others := ~listed & ~oos).any():
            print(f"  none for unlisted intents {share(~got[others])}")
        elif 0 < (least := np.quantile(sure[oos], 0.8)) < 1:
            kept = share((right & (sure > least))[listed])
            print(f"  right {kept} at a least confidence of {least:.2f}, which quiets 80% of oos")


def exchanges(conversations: list[list[str]]) -> Iterator[tuple[list[str], str]]:
    return ((own[:place], own[place]) for own in conversations for place in range(1, len(own), 2))


def topics_of(history: list[list[str]], encode: Encode | None) -> Topics:
    pairs = [Pair(SEPARATOR.join(turns[-7:]), reply) for turns, reply in exchanges(history)]
    return Topics(pairs, encode=encode)


def topics(arguments: Namespace) -> None:
    unfit = [text for text, name in intents(arguments.intents, arguments.split) if name == UNFIT]
    own = [turns for turns, _ in exchanges(dialogues(arguments.dialogues, arguments.split))]
    history = dialogues(arguments.dialogues, "train")
    encode = cached(SMALL_ENCODER, arguments.cache)
    tickets: dict[str, list[str]] = {}
    for row in csv.DictReader(TUTORIAL.read_text("utf-8").splitlines()):
        tickets.setdefault(row["ticket_id"], []).append(row["text"])
    shop = list(tickets.values())
    asked = [*unfit, *(turns[-1] for turns in own), *chain(*shop)]
    encode([part for text in asked for part in parts(text)])  # At once is far quicker.
    for title, encoder in (("by words", None), ("and by meaning", encode)):
        covers = topics_of(shop, encoder).covers
        unseen = (topics_of([c for c in shop if c != one], encoder).covers(one[:1]) for one in shop)
        print(
            f"The tutorial, {title}: quiet on oos {share([not covers([t]) for t in unfit])}, "
            f"first messages passed, each left out in turn {share(list(unseen))}"
        )
    for count in (30, 100, 1000, len(history)):
        covers = topics_of(history[:count], encode).covers
        print(
            f"{count} conversations: quiet on oos {share([not covers([t]) for t in unfit])}, "
            f"own passed {share(list(map(covers, own)))}, "
            f"with no earlier turns {share([covers(turns[-1:]) for turns in own])}"
        )


def blanks(arguments: Namespace) -> None:
    history = dialogues(arguments.dialogues, "train")[: arguments.history]
    trained = Recogniser(NameTagger(RECOGNISER), everyday_words(map(" ".join, history)))
    conversations = dialogues(arguments.dialogues, arguments.split)
    for title, case, blanker in (
        ("as written", str, Blanker()),
        ("lower case, no recogniser", str.lower, Blanker()),
        ("lower case", str.lower, Blanker((), trained)),
        ("first capitals alone", as_on_a_phone, Blanker((), trained)),
    ):
        kept, leaked, partly, changed = [], [], [], []
        for number, place, held, lacking in labels(conversations, arguments.split):
            *turns, reply = map(case, conversations[number][: place + 1])
            shown = blanker.blank(reply, turns)
            kept += [reply[start:end] in shown for start, end in held]
            leaked += [reply[start:end] in shown for start, end in lacking]
            left = telling_words(shown) - telling_words(" ".join(turns))
            partly += [bool(left & telling_words(reply[start:end])) for start, end in lacking]
            changed += [shown != reply] * (not held and not lacking)
        print(
            f"{title}: held and kept {share(kept)}, lacking and shown {share(leaked)}, "
            f"a word of it shown {share(partly)}, no detail and yet a blank {share(changed)}"
        )


def as_on_a_phone(text: str) -> str:
    return re.sub(r"(?:^|[.!?] )\w", lambda start: start[0].upper(), text.lower())


def telling_words(text: str) -> set[str]:
    return set(re.findall(r"\w+", re.sub(r"\[\w+\]", " ", text).lower())) - FUNCTION_WORDS


def labels(conversations: list[list[str]], split: str) -> list[Any]:
    """Validation has none, so there the details that are found with capitals stand in."""
    if split == "test":
        return list(map(json.loads, LABELS.read_text("utf-8").splitlines()))
    places = [(n, p) for n, own in enumerate(conversations) for p in range(1, len(own[:10]), 2)]
    found, blanker = [], Blanker()
    for number, place in random.Random(0).sample(places, UNLABELLED_REPLIES):
        *turns, reply = conversations[number][: place + 1]
        spans: dict[bool, list[tuple[int, int]]] = {True: [], False: []}
        for detail in blanker.details(reply):
            spans[Known(turns).holds(detail, reply[detail.start : detail.end])].append(detail[:2])
        found.append((number, place, spans[True], spans[False]))
    return found


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=["answers", "topics", "blanks"])
    parser.add_argument("intents", type=Path, metavar="INTENTS")
    parser.add_argument("dialogues", type=Path, metavar="DIALOGUES")
    parser.add_argument("--split", choices=["valid", "test"], default="valid")
    parser.add_argument("--encoder", default=ENCODER)
    parser.add_argument("--every", type=int, default=1, help="take every Nth message that fits")
    parser.add_argument("--history", type=int, default=1000, help="conversations, for `blanks`")
    parser.add_argument("--cache", type=Path, default=tempfile.gettempdir(), help="for vectors")
    arguments = parser.parse_args()
    {"answers": answers, "topics": topics, "blanks": blanks}[arguments.measure](arguments)


if __name__ == "__main__":
    main()
