"""`onmt_translate` for REAT.

The stock path is not used: it drops blank lines, reads `￨` as a feature separator, cuts files
of unequal length to the shorter, and empties the output file before it has loaded the model.
"""

import logging
import time
from argparse import Namespace
from collections.abc import Iterator, Sequence
from dataclasses import fields
from pathlib import Path
from statistics import fmean

import torch
from onmt.utils.parse import ArgumentParser

from onmt_reat.bounds import POSITIVE_COUNT, SHARE, encoding
from onmt_reat.corpus.files import align, read_lines
from onmt_reat.corpus.history import turns_in_line
from onmt_reat.errors import ReatError
from onmt_reat.hardware import PRECISIONS, reuse_freed_memory
from onmt_reat.plugin.options import Options, start_logging
from onmt_reat.plugin.routing import Given, meant_model
from onmt_reat.responding.responder import Responder
from onmt_reat.responding.results import Answer
from onmt_reat.search.decoding import BATCH_SIZE
from onmt_reat.search.settings import SearchSettings
from onmt_reat.storage.atomic import write_lines
from onmt_reat.storage.outputs import check_output, output_file

log = logging.getLogger(__name__)

_SEARCH_OPTIONS = [setting.name for setting in fields(SearchSettings)]
_SEARCH_OPTIONS.remove("min_confidence")  # It is not one of OpenNMT's.
_OTHER_OPTIONS = ("models", "src", "tgt", "output", "gpu", "verbose", "with_score", "report_time")
_MESSAGES_AT_A_TIME = 8192


def main(parser: ArgumentParser, argv: Sequence[str], given: Given) -> None:
    options = Options(parser, (*_SEARCH_OPTIONS, *_OTHER_OPTIONS))
    options.fix({"batch_type": "sents", "coverage_penalty": "none", "world_size": 1})
    options.adjust("beam_size", default=None, type=POSITIVE_COUNT)
    options.adjust("batch_size", default=BATCH_SIZE, type=POSITIVE_COUNT)
    options.adjust("precision", default="auto", choices=["auto", "int8", *PRECISIONS])
    options.adjust("max_length_ratio", default=0.0)  # "Why?" may need a long reply.
    options.add("reat_data", type=Path, metavar="DIR", help="Default: the model's own folder.")
    options.add("reat_candidates", type=Path, metavar="FILE", help="Look candidates up here.")
    options.add("reat_min_confidence", type=SHARE, default=0.0, help="Below it, a blank line.")
    options.add("reat_with_confidence", action="store_true", help="Add it as a last column.")
    options.add("reat_blanks", action="store_true", help="For details that the message lacks.")
    options.add("reat_terms", nargs="+", default=[], metavar="TEXT", help="Never blanked.")
    options.add("reat_encoding", type=encoding, help="Of -src and -tgt. Default: UTF-8.")
    opt = options.parse(argv, given)
    if len(opt.models) > 1:
        raise ReatError("-model takes one REAT model: ensembles do not apply")
    if meant := meant_model(Path(opt.models[0])):
        raise ReatError(f"there is no model {opt.models[0]}; did you mean {meant}?")
    inputs = [opt.src, opt.tgt, opt.reat_candidates, opt.config, *opt.models]
    if opt.log_file:
        check_output(Path(opt.log_file), inputs)
    with output_file(Path(opt.output), [*inputs, opt.log_file]):
        start_logging(opt)
        reuse_freed_memory()
        translate(opt)


def translate(opt: Namespace) -> None:
    opt.ignore_when_blocking = tuple(opt.ignore_when_blocking)
    stock = {name: getattr(opt, name) for name in _SEARCH_OPTIONS}
    settings = SearchSettings(**stock, min_confidence=opt.reat_min_confidence)
    messages = read_lines(Path(opt.src), opt.reat_encoding, clean=str)  # Tabs may part turns.
    references = read_lines(Path(opt.tgt), opt.reat_encoding) if opt.tgt else None
    if references is not None:
        align([(opt.src, messages), (opt.tgt, references)])
    loading = (opt.reat_data, opt.reat_candidates, opt.precision, opt.gpu)
    responder = Responder.load(opt.models[0], *loading, terms=opt.reat_terms)
    limit = responder.checkpoint.architecture.src_seq_length_trunc
    started = time.perf_counter()
    answers: list[Answer] = []

    def lines() -> Iterator[str]:
        for start in range(0, len(messages), _MESSAGES_AT_A_TIME):
            part = slice(start, start + _MESSAGES_AT_A_TIME)
            gold = references and references[part]
            turns = [turns_in_line(line, responder.folder.context) for line in messages[part]]
            for answer in responder.answer(
                turns, settings, gold, opt.batch_size, start, blanks=opt.reat_blanks
            ):
                answers.append(answer)
                if opt.verbose:
                    log.info(_described(len(answers), answer, references))
                for reply in answer.padded(settings.n_best):
                    columns = [reply.text, *[reply.score] * opt.with_score]
                    columns += [reply.confidence or 0.0] * opt.reat_with_confidence
                    yield "\t".join(map(str, columns))

    write_lines(Path(opt.output), lines())
    _summarise(answers, limit)
    if opt.report_time:
        seconds = time.perf_counter() - started
        log.info(f"Total translation time (s): {seconds:.3f}")
        log.info(f"Messages per second: {len(answers) / seconds:.1f}")


def _described(number: int, answer: Answer, references: list[str] | None) -> str:
    lines = ["", f"SENT {number}: {answer.message}"]
    lines += [f"CANDIDATE: {candidate.response}" for candidate in answer.candidates]
    for reply in answer.replies:
        lines += [f"PRED {number}: {reply.text}", f"PRED SCORE: {reply.score:.4f}"]
        if reply.confidence is not None:
            lines += [f"CONFIDENCE: {reply.confidence:.3f}"]
    if references is not None:
        lines += [f"GOLD {number}: {references[number - 1]}"]
        lines += [f"GOLD SCORE: {answer.reference_score:.4f}"]
    return "\n".join(lines)


def _summarise(answers: list[Answer], limit: int) -> None:
    if cut := [number for number, answer in enumerate(answers, start=1) if answer.was_cut]:
        log.warning(
            f"{len(cut):,} of the messages were cut to the model's {limit} tokens, "
            f"the first on line {cut[0]}"
        )
    for name, scores in (
        ("PRED", [answer.score for answer in answers if answer.replies]),
        ("GOLD", [a.reference_score for a in answers if a.reference_score is not None]),
    ):
        if scores:
            mean = torch.tensor(fmean(scores), dtype=torch.float64)  # Overflows to inf quietly.
            perplexity = (-mean).exp()
            log.info(
                f"{name} SCORE: {mean:.4f}, {name} PPL: {perplexity:.2f} "
                f"NB SENTENCES: {len(scores)}"
            )
