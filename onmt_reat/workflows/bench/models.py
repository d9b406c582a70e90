"""Training and decoding, against stock OpenNMT-py, through `onmt_train` and `onmt_translate`."""

import json
import logging
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from onmt_reat.corpus.folder import PreparedFolder, candidates_file
from onmt_reat.hardware import cpu_has
from onmt_reat.storage.atomic import write_lines
from onmt_reat.workflows.bench import peer
from onmt_reat.workflows.bench.measure import Figure, Finished, Row, run
from onmt_reat.workflows.bench.serving import CLIENTS, load_test, running
from onmt_reat.workflows.bench.soak import soak
from onmt_reat.workflows.commands import flags, recipe

log = logging.getLogger(__name__)

PAPER_PAIRS = 1_932_258
_REPORT = re.compile(r"^\[(\S+ \S+) INFO\] Step +(\d+)/(?:.*sents: +(\d+))?", re.MULTILINE)
_TOKEN_RATE = re.compile(r"Tokens per second: ([\d.]+)")
_TRANSLATION_TIME = re.compile(r"Total translation time \(s\): ([\d.]+)")


class _Peer(NamedTuple):
    """One setting of the stock model."""

    input_feed: int
    precision: str  # Unless told, it decodes in fp32, whatever it was trained in.

    def __str__(self) -> str:
        return f"input_feed {self.input_feed}, {self.precision}"


@dataclass
class ModelBench:
    folder: PreparedFolder
    scratch: Path
    gpu: bool
    steps: int  # Timed batches; a fifth as many go before them as a warm-up.
    messages: int
    embedding_size: int
    hidden_size: int
    _trained: dict[str, Finished] = field(default_factory=dict)

    @property
    def _shared(self) -> dict[str, int]:
        warm_up = max(1, self.steps // 5)
        return {
            "word_vec_size": self.embedding_size,
            "hidden_size": self.hidden_size,
            "src_seq_length_trunc": 100,
            "tgt_seq_length_trunc": 50,
            "batch_size": 64,
            "seed": 1,
            "report_every": warm_up,
            "train_steps": warm_up + self.steps,
            **({"gpu_ranks": 0} if self.gpu else {}),
        }

    @property
    def _precisions(self) -> list[str]:
        """The fastest first."""
        lowers = self.gpu or cpu_has("avx512_bf16")
        return ["bf16", "fp32"] if lowers else ["fp32"]

    def _train_ours(self, name: str, options: Mapping[str, object]) -> Finished:
        log.info(f"Training REAT: {name}")
        own = {
            "config": recipe("reat"),
            "reat_data": self.folder.path,
            "save_model": self.scratch / name,
            "reat_discriminator_steps": 0,
            "reat_adversarial_rounds": 0,
            "reat_valid_messages": 1,
        }
        return run("onmt_train", *flags({**self._shared, **own, **options}))

    def _ours_trained(self, precision: str) -> Finished:
        if precision not in self._trained:
            self._trained[precision] = self._train_ours(precision, {"model_dtype": precision})
        return self._trained[precision]

    @property
    def _inference_precisions(self) -> list[str]:
        return ["int8"] * (cpu_has("avx512_vnni") and not self.gpu) + self._precisions

    @cached_property
    def _peers_trained(self) -> dict[_Peer, Finished]:
        """Each stock setting that might be the fastest."""
        config = peer.write_config(self.folder, self.scratch, self._shared)
        trained = {}
        precisions = ("fp16", "fp32") if self.gpu else ("fp32",)
        for setting in (_Peer(feed, precision) for precision in precisions for feed in (0, 1)):
            log.info(f"Training stock OpenNMT-py: {setting}")
            own = {
                "config": config,
                "save_model": self.scratch / str(setting),
                "input_feed": setting.input_feed,
                "model_dtype": setting.precision,
                "dropout": 0.2,
                "learning_rate": 0.001,
                # On a CPU, loader processes would only take cores from the model.
                "num_workers": 2 if self.gpu else 0,
            }
            trained[setting] = run(peer.scripts() / "onmt_train", *flags(self._shared | own))
        return trained

    @property
    def _our_model(self) -> Path:
        self._ours_trained(self._precisions[0])
        return self.scratch / f"{self._precisions[0]}_best.safetensors"

    def describe(self) -> str:
        return (
            f"Vocabulary {len(self.folder.tokenizer):,} (the paper's is 30,000), embeddings "
            f"{self.embedding_size}, {self.hidden_size} units, replies of {self._reply_length} "
            f"tokens, {len(self.folder.tokenised('train').messages):,} indexed messages"
        )

    def training(self) -> Iterator[Row]:
        rates = [_training_rate(str(one), done, 64) for one, done in self._peers_trained.items()]
        for name in self._precisions:
            done = self._ours_trained(name)
            yield Row(
                "Likelihood training", "pairs/s", _training_rate(name, done, 64), _best(rates)
            )
        if self.gpu:
            rates = []
            for size in (512, 2048):
                name = f"bf16, batch {size}"
                done = self._train_ours(name, {"model_dtype": "bf16", "batch_size": size})
                rates.append(_training_rate(name, done, size))
            best = _best(rates)
            epoch = Figure(best.system, PAPER_PAIRS / best.value, best.peak_mb)
            yield Row("An epoch of 1.9M pairs, from the rate", "s", epoch)

    def adversarial(self) -> Iterator[Row]:
        rounds, figures = max(1, self.steps // 40), []
        for precision in self._precisions:
            options = {"model_dtype": precision, "train_from": self._our_model, "train_steps": 0}
            options |= {"config": recipe("reat_equation5")}  # The paper's round, of 30 batches.
            options |= {"reat_adversarial_rounds": 1 + rounds, "report_every": 30}
            done = self._train_ours(f"adversarial, {precision}", options)
            figures.append(Figure(precision, _timed_reports(done)[0] / rounds, done.peak_mb))
        yield Row("One adversarial round", "s", *figures)

    def decoding(self) -> Iterator[Row]:
        sizes = (64, 256, 1024) if self.gpu else (32, 128)
        peers = [
            self._rate(f"{one}, batch {size}", self._translate_peer(one, self.messages, size))
            for one in self._peers_trained
            for size in sizes
        ]
        lookup = {"reat_candidates": self.folder.path / candidates_file("test")}
        for precision in self._inference_precisions:
            ours = [
                self._rate(
                    f"{precision}, batch {size}",
                    self._translate_ours(
                        self.messages, {**lookup, "precision": precision, "batch_size": size}
                    ),
                )
                for size in sizes
            ]
            yield Row("Beam 5, given candidates", "messages/s", _best(ours), _best(peers))
        retrieving = self._rate("defaults", self._translate_ours(self.messages, {}))
        yield Row("Beam 5, with retrieval", "messages/s", retrieving, _best(peers))

    def startup(self) -> Iterator[Row]:
        yield Row("reat --help", "s", _quickest("REAT", [run("reat", "--help") for _ in range(3)]))
        setting = next(iter(self._peers_trained))
        stock = _quickest(str(setting), [self._translate_peer(setting, 1, 1) for _ in range(3)])
        one_record = self.scratch / "one.jsonl"
        with (self.folder.path / candidates_file("test")).open("rb") as records:
            one_record.write_bytes(next(records))
        for work, options in (
            ("given candidates", {"reat_candidates": one_record}),
            ("with retrieval", {}),
        ):
            ours = _quickest("defaults", [self._translate_ours(1, options) for _ in range(3)])
            yield Row(f"First reply, {work}", "s", ours, stock)

    def serving(self) -> Iterator[Row]:
        count, limit = self.messages // 2, self._shared["src_seq_length_trunc"]
        device = 0 if self.gpu else -1
        tokenised = list(self.folder.tokenised("test").messages)[:count]
        peers = []
        for setting in self._peers_trained:
            log.info(f"Serving stock OpenNMT-py: {setting}")
            search = self._search | {"gpu": device, "precision": setting.precision}
            model = {"model": self._peer_model(setting).name, "opt": search}
            config = {
                "models_root": str(self.scratch),
                "models": [{"id": 0, "load": True, **model}],
            }
            write_lines(self.scratch / "server.json", [json.dumps(config)])
            stock = [peer.scripts() / "onmt_server", "--ip", "127.0.0.1"]
            stock += ["-m", self.scratch / "server.json"]
            with running(stock, peer.ENVIRONMENT) as server:
                peers.append(
                    load_test(str(setting), server, [peer.as_line(ids, limit) for ids in tokenised])
                )
        quickest = min((served.latency for served in peers), key=lambda figure: figure.value)
        for precision in dict.fromkeys([self._inference_precisions[0], "fp32"]):
            log.info(f"Serving REAT: {precision}")
            options = ["--gpu", device, "--precision", precision, *self._serve_lengths]
            with running(["reat", "serve", self._our_model, *options], {}) as server:
                ours = load_test(precision, server, self.folder.messages("test")[:count])
            yield Row("Server with retrieval, one client's median", "ms", ours.latency, quickest)
            best = _best([served.rate for served in peers])
            yield Row(f"Server with retrieval, {CLIENTS} clients", "replies/s", ours.rate, best)

    def soaking(self, seconds: float) -> Iterator[Row]:
        messages = self.folder.messages("test")
        found = soak(self._our_model, self.scratch, messages, seconds, *self._serve_lengths)
        for name in ("answered", "malformed and refused", "index updates", "failed", "crossed"):
            yield Row(f"Soak of {seconds:g} s", "count", Figure(name, found.outcomes[name]))
        for number, size in enumerate(found.resident_mb, start=1):
            yield Row("Soak, resident memory", "MB", Figure(f"after update {number}", size))

    @property
    def _serve_lengths(self) -> list[object]:
        return ["--min-length", self._reply_length, "--max-length", self._reply_length]

    @cached_property
    def _reply_length(self) -> int:
        """Models this briefly trained stop anywhere, so both write the mean length of a reply."""
        return round(self.folder.tokenised("test").responses.lengths.mean()) + 1

    @property
    def _search(self) -> dict[str, object]:
        lengths = dict.fromkeys(["min_length", "max_length"], self._reply_length)
        return {**lengths, "max_length_ratio": 0, "beam_size": 5}

    def _peer_model(self, setting: _Peer) -> Path:
        return self.scratch / f"{setting}_step_{self._shared['train_steps']}.pt"

    def _translate(self, program: str | Path, options: Mapping[str, object]) -> Finished:
        fixed = self._search
        fixed |= {"output": self.scratch / "replies.txt", "gpu": 0 if self.gpu else -1}
        arguments = flags({**fixed, **options})
        return run(program, "-report_time", *arguments, environment=peer.ENVIRONMENT)

    def _translate_ours(self, count: int, options: Mapping[str, object]) -> Finished:
        write_lines(self.scratch / "messages.txt", self.folder.messages("test")[:count])
        source = {"model": self._our_model, "src": self.scratch / "messages.txt"}
        return self._translate("onmt_translate", {**source, **options})

    def _translate_peer(self, setting: _Peer, count: int, batch_size: int) -> Finished:
        messages = list(self.folder.tokenised("test").messages)[:count]
        limit = self._shared["src_seq_length_trunc"]
        options = {
            "model": self._peer_model(setting),
            "src": peer.write_tokens(self.scratch / "peer.messages", messages, limit),
            "batch_size": batch_size,
            "precision": setting.precision,
        }
        return self._translate(peer.scripts() / "onmt_translate", options)

    def _rate(self, system: str, done: Finished) -> Figure:
        """Both commands time themselves, from when the model is loaded to the last reply."""
        count = min(self.messages, len(self.folder.messages("test")))
        (seconds,) = map(float, _TRANSLATION_TIME.findall(done.output))
        if rate := _TOKEN_RATE.search(done.output):  # The peer rounds its time to a tenth.
            seconds = len((self.scratch / "replies.txt").read_bytes().split()) / float(rate[1])
        log.info(f"  {system}: {count / seconds:.1f} messages/s")
        return Figure(system, count / seconds, done.peak_mb)


def _timed_reports(done: Finished) -> tuple[float, int, int]:
    """Seconds, steps and pairs between the first progress line and the last."""
    first, *rest = _REPORT.findall(done.output)
    start, end = (datetime.strptime(line[0], "%Y-%m-%d %H:%M:%S,%f") for line in (first, rest[-1]))
    pairs = sum(int(sentences or 0) for _, _, sentences in rest)
    return (end - start).total_seconds(), int(rest[-1][1]) - int(first[1]), pairs


def _training_rate(system: str, done: Finished, batch_size: int) -> Figure:
    """The stock batcher drops pairs, so its own count is used. Our batches are full."""
    seconds, steps, counted_pairs = _timed_reports(done)
    rate = (counted_pairs or steps * batch_size) / seconds
    log.info(f"  {system}: {rate:.1f} pairs/s")
    return Figure(system, rate, done.peak_mb)


def _best(rates: list[Figure]) -> Figure:
    return max(rates, key=lambda figure: figure.value)


def _quickest(system: str, runs: list[Finished]) -> Figure:
    return Figure(system, min(done.seconds for done in runs))
