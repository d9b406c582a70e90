"""A made-up team's approved answers."""

import csv

from onmt_reat import SearchSettings

import toy

SHIPPING = "Shipping costs $7.\nIt is free over $50, at <shop@example.com>."
HOURS = "We open at 9:30 in Leeds."
FAQ = [
    ("How much does shipping cost?", SHIPPING),
    ("What is the delivery fee?", SHIPPING),
    ("Which hours are you open?", HOURS),
    ("Reset my password", "Choose Forgot password."),
]
OTHERS = [
    "my parcel is broken again today yes please no thanks shall I cancel refund resend order",
    "who won world cup volcanoes erupt recipe lasagne Dear team hope well have been customer",
    "for years and moved house last spring quick question about prices",
]
TEXTS = [*OTHERS, *(text for pair in FAQ + toy.small_talk() for text in pair)]


def write_csv(path, pairs):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([("question", "answer"), *pairs])
    return path


def shown(responder, message, count=1):
    (answer,) = responder.reply([message], SearchSettings(n_best=count))
    assert (answer.quiet is None) == bool(answer.replies)
    return [(reply.kind, reply.text) for reply in answer.replies]


def holds(folder, text):
    return any(text.encode() in path.read_bytes() for path in folder.rglob("*") if path.is_file())
