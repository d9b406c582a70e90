"""Serve a trained model over HTTP, with a page of suggestions for agents."""

import os
import re
from argparse import ArgumentParser, ArgumentTypeError, Namespace

from onmt_reat.bounds import bounded
from onmt_reat.cli import answering
from onmt_reat.errors import ReatError


def origin(text: str) -> str:
    """As a browser spells it: in lower case, with no path and no default port."""
    found = re.fullmatch(r"(https?)://([a-z\d._-]+|\[[a-f\d:]+\])(:\d+)?/?", text.lower(), re.ASCII)
    if not found:
        raise ArgumentTypeError(
            f"must be one site with no path, such as https://desk.example.com, not {text}"
        )
    scheme, host, port = found.groups("")
    is_default = (scheme, port) in (("http", ":80"), ("https", ":443"))
    return f"{scheme}://{host}{'' if is_default else port}"


def add_arguments(parser: ArgumentParser) -> None:
    answering.add_answering(parser)
    add = parser.add_argument
    add("--host", default="127.0.0.1", help="any but loopback needs a key in REAT_API_KEY")
    add("--port", type=bounded(int, 0, 65535), default=8000, metavar="N", help="default: 8000")
    add(
        "--queue",
        type=bounded(int, 64),
        default=512,
        metavar="N",
        help="most waiting messages (default: 512)",
    )
    add(
        "--allow-origin",
        dest="origins",
        type=origin,
        action="append",
        default=[],
        metavar="URL",
        help="a site that may call the API and frame the page; may be repeated",
    )
    add("--show-matched-messages", action="store_true", help="reveal what other people asked")


def run(arguments: Namespace) -> None:
    from concurrent.futures import ThreadPoolExecutor
    from functools import partial

    import torch

    from onmt_reat.serving.app import listen, serve
    from onmt_reat.serving.batcher import Batcher
    from onmt_reat.serving.guard import is_loopback
    from onmt_reat.serving.service import Service

    # Not an option, because every user of a machine can read a command line.
    api_key = os.environ.get("REAT_API_KEY", "").strip() or None
    if api_key is None and not is_loopback(arguments.host):
        raise ReatError(f"--host {arguments.host} is not loopback: set an API key in REAT_API_KEY")
    with (
        listen(arguments.host, arguments.port) as listener,
        # The model runs on one thread from the start: oneDNN's kernels are cached by thread.
        ThreadPoolExecutor(1) as thread,
        # A second team of OpenMP threads would make both teams sleep between operations.
        ThreadPoolExecutor(1, initializer=torch.set_num_threads, initargs=(1,)) as beside,
    ):
        responder, settings = thread.submit(answering.load, arguments).result()
        thread.submit(responder.warm_up, settings).result()
        name = arguments.model.resolve().name.removesuffix(".safetensors")
        batchers = (
            Batcher(responder.reply, arguments.queue, thread),
            Batcher(partial(responder.reply, drafts=False), arguments.queue, beside),
        )
        service = Service(name, responder, *batchers, settings, arguments.show_matched_messages)
        serve(service, listener, api_key, arguments.origins)
