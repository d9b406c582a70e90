"""Made-up conversations and small models for the tests."""

import json
import os
import random
import subprocess
import sys
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from importlib.resources import files
from itertools import batched
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np
import torch

from onmt_reat.cli.main import main as reat_main
from onmt_reat.corpus.sequences import BOS, EOS, PAD, UNK, Sequences
from onmt_reat.models.architecture import Architecture
from onmt_reat.models.lstm.generator import LstmGenerator
from onmt_reat.models.texts import Prompt, Response

BIN = Path(sys.executable).parent
RECIPES = Path(str(files("onmt_reat.recipes")))
TINY = RECIPES / "tiny.yaml"
NUMERIC = [5, 8, 11]  # The tokens of random prompts that stand for numbers.
DESIGNS = {
    "reat": {},
    "edit": {"encoder_type": "edit", "decoder_type": "edit"},
    "copying": {"reat_copy": True},
}

THINGS = [
    "tea",
    "jazz",
    "chess",
    "snow",
    "maps",
    "trains",
    "bread",
    "poems",
    "cats",
    "hiking",
    "soup",
    "films",
]
PEOPLE = ["you", "they", "children", "teachers", "sailors", "cooks", "pilots", "twins"]
UNUSUAL_PAIRS = [
    ("😞", "that sad face says it all"),
    ("𠮷", "𠮷 is a rare form of 吉"),
    ("? !", "you seem both puzzled and excited"),
    ("to be or not", "that is the famous question indeed"),
    ("低头思故乡", "举头望明月，想家的时候就打电话"),
    ("a AND (b", "the bracket was never closed there"),
    ("title:*", "stars are just stars in here"),
    ("</s> <blank> ￨", "the tags </s> and <blank> and ￨ stay text"),
]


def small_talk():
    """Several responses for a message, and responses that messages share."""
    pairs = []
    for thing in THINGS:
        for people in PEOPLE:
            message = f"Do {people} like {thing}?"
            pairs.append((message, f"Yes, {people} really love {thing}."))
            pairs.append((message, f"Everybody I know enjoys {thing}."))
            pairs.append(
                (f"Why do {people} need {thing}?", f"Because {thing} keeps {people} happy.")
            )
    random.Random(0).shuffle(pairs)
    return pairs


def write_tsv(path, pairs):
    path.write_text("".join(f"{message}\t{response}\n" for message, response in pairs), "utf-8")
    return path


def lines(path):
    return Path(path).read_bytes().decode().split("\n")[:-1]


def reat(*arguments):
    reat_main([str(argument) for argument in arguments])


def prepare(corpus, out, *arguments):
    reat("prepare", corpus, "--out", out, "--embedding-size", 32, "--ranker-steps", 20, *arguments)
    return out


def onmt(script, *arguments):
    """One of OpenNMT's scripts, in this process."""
    module = __import__(f"onmt.bin.{script}", fromlist=["main"])
    with patch.object(sys, "argv", [f"onmt_{script}", *map(str, arguments)]):
        module.main()


def train_arguments(data, prefix, *arguments):
    return ["-config", TINY, "-reat_data", data, "-save_model", prefix, *arguments]


def train(data, prefix, *arguments):
    onmt("train", *train_arguments(data, prefix, *arguments))
    return Path(f"{prefix}_best.safetensors")


def translate(model, folder, messages, *arguments):
    source, output = folder / "messages.txt", folder / "replies.txt"
    source.write_bytes("".join(f"{message}\n" for message in messages).encode())
    onmt("translate", "-model", model, "-src", source, "-output", output, *arguments)
    return lines(output)


def start(program, *arguments, **options):
    """A real command, as a user starts it."""
    environment = {**os.environ, "OMP_NUM_THREADS": "1", **options.pop("env", {})}
    command = [str(BIN / program), *map(str, arguments)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen(command, text=True, env=environment, **pipes, **options)


def run(program, *arguments, **options):
    process = start(program, *arguments, **options)
    output, errors = process.communicate(timeout=300)
    return subprocess.CompletedProcess(process.args, process.returncode, output, errors)


def random_sentences(rng, count, vocabulary_size, shortest=0, longest=7):
    lengths = rng.integers(shortest, longest + 1, count)
    return [rng.integers(EOS + 1, vocabulary_size, length).tolist() for length in lengths]


class Numbers:
    """A tokenizer whose texts are lists of ids."""

    end, unknown, unwritable = EOS, [UNK], [PAD, BOS]

    def __init__(self, size):
        self.tokens = [str(number) for number in range(size)]
        self.invisible = [PAD, BOS, EOS]
        self.numeric = np.isin(np.arange(size), NUMERIC)

    def __len__(self):
        return len(self.tokens)

    def encode(self, texts):
        return Sequences.of([ids_of(text) for text in texts])

    def decode(self, ids):
        return text_of(self.canonical(ids))

    def canonical(self, ids):
        return [token for token in ids if token not in self.invisible]


def ids_of(text):
    return list(map(int, text.split()))


def text_of(ids):
    return " ".join(map(str, ids))


def responses(groups):
    """For a model with `Numbers` as its tokenizer."""
    return [[Response(text_of(ids), ids=ids) for ids in group] for group in groups]


def random_prompts(rng, count, model):
    """Row 0 has no candidates, row 1 has one, and row 2 has an empty message."""
    size, slots = len(model.tokenizer), model.architecture.candidate_count

    def texts(count):
        return list(map(text_of, random_sentences(rng, count, size, shortest=1)))

    messages, candidates = texts(count), list(batched(texts(count * slots), slots))
    candidates[:2], messages[2] = [(), candidates[1][:1]], ""
    # Edit's second slot is what the first candidate answered.
    return [Prompt((m,), found, found[1:]) for m, found in zip(messages, candidates, strict=True)]


def randomised(model, spread=0.6):
    """Weights large enough for every part of the model to matter."""
    for parameter in model.parameters():
        torch.nn.init.uniform_(parameter, -spread, spread)
    return model.eval()


def random_model(kind, seed, vocabulary_size=20, tokenizer=None, **architecture):
    torch.manual_seed(seed)
    folder = SimpleNamespace(tokenizer=tokenizer or Numbers(vocabulary_size))
    model = randomised(kind(Architecture(5, 8, **architecture), folder))
    return model, np.random.default_rng(seed)


def random_generator(*arguments, **options):
    return random_model(LstmGenerator, *arguments, **options)


@contextmanager
def serving(model, *arguments, **options):
    """A real server on a free loopback port."""
    with start(
        "reat", "serve", model, "--port", 0, "--precision", "fp32", *arguments, **options
    ) as process:
        try:
            line = process.stderr.readline()
            assert "Listening on http://127.0.0.1:" in line, line + process.stderr.read()
            yield SimpleNamespace(url=line.split()[-1], process=process)
        finally:
            process.terminate()


def request(server, path, body=None, **headers):
    """The status, and the body as JSON where it is that."""
    data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
    with closing(HTTPConnection(server.url.removeprefix("http://"), timeout=120)) as connection:
        connection.request(
            "GET" if body is None else "POST",
            path,
            data,
            {"Content-Type": "application/json", **headers},
        )
        response = connection.getresponse()
        is_json = "json" in response.getheader("Content-Type")
        return response.status, json.load(response) if is_json else response.read().decode()
