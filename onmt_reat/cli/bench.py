"""Time REAT against stock OpenNMT-py and other engines, on this machine."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from onmt_reat.bounds import POSITIVE_COUNT, bounded
from onmt_reat.errors import ReatError

_MODEL_PARTS = ["training", "adversarial", "decoding", "startup", "serving"]
_USUAL_PARTS = [*_MODEL_PARTS, "search", "reranking"]
_PARTS_OF_FIT = ["suggesting", "fitting", "answers"]
_PARTS = [*_USUAL_PARTS, "prepare", "soak", "choosing", *_PARTS_OF_FIT]


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--data", type=Path, default=Path("data"), metavar="DIR", help="default: data")
    add(
        "--only",
        nargs="+",
        choices=_PARTS,
        help=f"default: {' '.join(_USUAL_PARTS)}",
    )
    add("--model", type=Path, help="a trained model, for `choosing` or `suggesting`")
    add("--history", type=Path, metavar="FILE", help="unseen conversations, for `suggesting`")
    add("--gguf", type=Path, metavar="FILE", help="the model's generator, converted for llama.cpp")
    add("--backbone", metavar="NAME", help="the chat model to tune, for `fitting`")
    add("--encoder", metavar="NAME", help="for `answers` (default: that of `reat answers add`)")
    add("--gpu", action="store_true", help="train and decode on the first GPU")
    add("--json", action="store_true", help="print one JSON object in place of the table")
    for name, kind, default, meaning in (
        ("--steps", POSITIVE_COUNT, 80, "training batches to time"),
        (
            "--messages",
            POSITIVE_COUNT,
            512,
            "messages to decode; ten times as many are searched for",
        ),
        ("--suggestions", POSITIVE_COUNT, 20, "messages that one client asks about"),
        ("--answers", POSITIVE_COUNT, 100_000, "approved answers to search"),
        ("--soak-seconds", POSITIVE_COUNT, 600, "of load on the server"),
        ("--embedding-size", POSITIVE_COUNT, 300, "of both systems"),
        ("--hidden-size", POSITIVE_COUNT, 500, "of both systems"),
        ("--synthetic-messages", bounded(int, 100), 120_000, "of the larger corpus for prepare"),
    ):
        add(name, type=kind, default=default, metavar="N", help=f"{meaning} (default: {default})")


def run(arguments: Namespace) -> None:
    import json
    import tempfile
    from dataclasses import asdict

    from onmt_reat.corpus.folder import PreparedFolder
    from onmt_reat.hardware import choose_device, reuse_freed_memory
    from onmt_reat.workflows.bench import (
        answers,
        choosing,
        decoding,
        report,
        retrieval,
        scale,
        serving,
        suggesting,
        training,
    )
    from onmt_reat.workflows.bench.measure import Row
    from onmt_reat.workflows.bench.systems import Systems

    choose_device(0 if arguments.gpu else -1)
    parts = arguments.only or (_MODEL_PARTS if arguments.gpu else _USUAL_PARTS)
    if "choosing" in parts and not arguments.model:
        raise ReatError("the part `choosing` needs --model")
    if "suggesting" in parts and not (arguments.model and arguments.history):
        raise ReatError("the part `suggesting` needs --model and --history")
    if "fitting" in parts and not arguments.backbone:
        raise ReatError("the part `fitting` needs --backbone")
    machine = report.describe_machine(arguments.gpu)
    rows: list[Row] = []
    with tempfile.TemporaryDirectory() as scratch:
        # Commands go first: a child's peak memory is never less than this process's was.
        if "prepare" in parts:
            rows += scale.preparing(Path(scratch), arguments.synthetic_messages)
        if "suggesting" in parts:
            given = (arguments.history, arguments.suggestions, arguments.gguf)
            rows += suggesting.suggesting(arguments.model.resolve(), *given)
        if "fitting" in parts:
            from onmt_reat.workflows.bench.fitting import fitting  # Slow to import, and large.

            data = arguments.data.resolve()
            rows += fitting(data, arguments.backbone, arguments.steps, Path(scratch))
        if "answers" in parts:
            rows += answers.answers(arguments.answers, arguments.encoder, Path(scratch))
        if set(parts) - {"prepare", *_PARTS_OF_FIT}:
            folder = PreparedFolder.open(arguments.data.resolve())
            sizes = (
                arguments.steps,
                arguments.messages,
                arguments.embedding_size,
                arguments.hidden_size,
            )
            systems = Systems(folder, Path(scratch), arguments.gpu, *sizes)
            timers = (
                training.training,
                training.adversarial,
                decoding.decoding,
                decoding.startup,
                serving.serving,
            )
            rows += [row for timer in timers if timer.__name__ in parts for row in timer(systems)]
            if "soak" in parts:
                rows += serving.soaking(systems, arguments.soak_seconds)
            machine += f". {systems.describe()}"
            reuse_freed_memory()
            if "search" in parts:
                rows += retrieval.search(folder, 10 * arguments.messages)
                rows += retrieval.past_reply(folder, arguments.messages)
            if "reranking" in parts:
                rows += retrieval.reranking(folder, arguments.messages)
            if "choosing" in parts:
                rows += choosing.choosing(arguments.model, folder, arguments.messages)

    if arguments.json:
        results = [{**asdict(row), "speedup": row.speedup} for row in rows]
        print(json.dumps({"machine": machine, "results": results}, indent=1))
    else:
        print(f"{machine}\n\n{report.table(rows)}")
