"""Talk to a trained model in the terminal."""

import sys
from argparse import ArgumentParser, Namespace
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING

from onmt_reat.cli import answering

if TYPE_CHECKING:
    from onmt_reat.responding.results import Reply


def add_arguments(parser: ArgumentParser) -> None:
    answering.add_answering(parser)
    parser.add_argument("--candidates", action="store_true", help="show them with every reply")


def run(arguments: Namespace) -> None:
    responder, settings = answering.load(arguments)
    sources = ["There is no reply yet."]
    history: deque[str] = deque(maxlen=responder.folder.context)
    for line in _typed_lines():
        if line.strip() == "/quit":
            return
        if line.strip() == "/new":
            history.clear()
            continue
        if line.strip() != "/candidates":
            (answer,) = responder.reply([[*history, line]], settings, explained=False)
            history += filter(None, (answer.message, answer.text))
            print(*map(_marked, answer.replies), sep="\n", flush=True)
            if answer.quiet:
                print(f"  (no suggestion: {answer.quiet})", file=sys.stderr)
            if answer.was_cut:
                print("  (only the start of the message was read)", file=sys.stderr)
            sources = [
                f"{number}. {found.response}\n     in reply to: {found.matched_message}"
                for number, found in enumerate(answer.candidates, start=1)
            ] or ["There were no candidates."]
        if line.strip() == "/candidates" or arguments.candidates:
            print(*(f"  {source}" for source in sources), sep="\n", flush=True)


def _marked(reply: "Reply") -> str:
    return reply.text + "  (approved)" * (reply.kind == "approved")


def _typed_lines() -> Iterator[str]:
    if not sys.stdin.isatty():
        yield from sys.stdin
        return
    with suppress(ImportError):
        import readline  # noqa: F401 (gives input() line editing and a history)
    print("Type a message. /candidates shows what the last reply drew on.")
    print("/new starts another conversation, and /quit leaves.")
    with suppress(EOFError, KeyboardInterrupt):
        while True:
            yield input("> ")
    print()
