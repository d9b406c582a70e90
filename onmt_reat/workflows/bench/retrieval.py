"""Search and re-ranking. Neither has a command of its own, so they are timed in this process."""

import logging
import time
from collections.abc import Callable, Iterator
from importlib.util import find_spec
from statistics import median

import numpy as np
import torch

from onmt_reat.corpus.folder import PreparedFolder
from onmt_reat.errors import ReatError
from onmt_reat.hardware import CPU, PRECISIONS, cpu_has
from onmt_reat.models.inputs import Padded
from onmt_reat.models.matching import score_groups
from onmt_reat.models.ranker import MAX_TOKENS, Features
from onmt_reat.retrieval import lucene
from onmt_reat.retrieval.index import LUCENE_FOLDER
from onmt_reat.retrieval.opening import open_retriever
from onmt_reat.retrieval.retriever import LuceneRetriever
from onmt_reat.workflows.bench.measure import Figure, Row

log = logging.getLogger(__name__)


def _timed[Result](work: Callable[[list[str]], Result], texts: list[str]) -> tuple[float, Result]:
    """Texts a second, after a warm-up for the JVM's and Numba's compilers."""
    work(texts[:3000])
    started = time.perf_counter()
    result = work(texts)
    return len(texts) / (time.perf_counter() - started), result


def search(folder: PreparedFolder, count: int) -> Iterator[Row]:
    path, size = folder.checked(folder.index_name) / LUCENE_FOLDER, folder.settings["documents"]
    queries = folder.messages("test")[:count]
    searcher, stock = lucene.Searcher(path), lucene.pyserini_searcher(path)
    plain_rate, expected = _timed(
        lambda texts: [
            [int(hit.docid) for hit in stock.search(lucene.terms(t), size)] for t in texts
        ],
        queries,
    )
    rate, found = _timed(lambda texts: searcher.search(texts, size), queries)
    if [[hit.document for hit in hits] for hits in found] != expected:
        raise ReatError("the search's hits differ from Pyserini's")
    plain = Figure("Pyserini loop", plain_rate)
    yield Row("Lucene search, identical hits", "queries/s", Figure("REAT", rate), plain)
    if find_spec("bm25s") and find_spec("numba"):
        bm25s = Figure("bm25s, Numba", _bm25s_rate(folder.messages("train"), queries, size))
        yield Row("Search, against bm25s", "queries/s", Figure("REAT", rate), bm25s)
    else:
        log.info("bm25s is left out: `pip install bm25s numba` adds it")


def past_reply(folder: PreparedFolder, count: int) -> Iterator[Row]:
    """One message at a time, searched for and ranked by the folder's own kind of retrieval."""
    retriever, messages, seconds = open_retriever(folder), folder.messages("test")[:count], []
    retriever.retrieve(messages)  # A warm-up.
    for message in messages:
        started = time.perf_counter()
        retriever.retrieve([message])
        seconds.append(time.perf_counter() - started)
    work = f"A past reply among {len(folder.tokenised('train')):,}, median"
    yield Row(work, "ms", Figure("REAT", 1000 * median(seconds)))


def _bm25s_rate(documents: list[str], queries: list[str], size: int) -> float:
    import bm25s

    def tokens(texts: list[str]) -> list[list[str]]:
        return [lucene.terms(text).split() for text in texts]

    index = bm25s.BM25(k1=lucene.BM25_K1, b=lucene.BM25_B, backend="numba")
    index.index(tokens(documents), show_progress=False)
    options = {"k": size, "n_threads": torch.get_num_threads(), "show_progress": False}
    return _timed(lambda texts: index.retrieve(tokens(texts), **options), queries)[0]


@torch.inference_mode()
def reranking(folder: PreparedFolder, count: int) -> Iterator[Row]:
    """Many training messages at once, as in `prepare`, against a sample of them one by one."""
    retriever = LuceneRetriever.at(folder, folder.checked(folder.index_name))
    messages = retriever.index.messages[: 16 * count]
    found = retriever.index.search(messages, retriever.document_count, training=True)
    pools = [
        [text for d in documents for text in retriever.index.responses(d)] for documents in found
    ]

    def features(texts: list[str]) -> Features:
        encoded = retriever.tokenizer.encode(texts)
        return retriever.ranker.encode(Padded.of(encoded, np.arange(len(texts)), MAX_TOKENS, CPU))

    sample = range(0, len(messages), max(1, len(messages) // count))
    started = time.perf_counter()
    for row in (row for row in sample if pools[row]):
        score_groups(retriever.ranker, [(features([messages[row]]), features(pools[row]))])
    plain = sum(len(pools[row]) for row in sample) / (time.perf_counter() - started)

    for name in ("bf16", "fp32") if cpu_has("avx512_bf16") else ("fp32",):
        retriever.ranker.embeddings.precision = PRECISIONS[name]
        started = time.perf_counter()
        retriever.rerank(messages, found, training=True)
        rate = sum(map(len, pools)) / (time.perf_counter() - started)
        yield Row(
            "Re-ranking", "pairs/s", Figure(name, rate), Figure("message by message, fp32", plain)
        )
