"""Choosing among several replies, against beam 5 on the same trained model."""

import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from onmt_reat.corpus.folder import PreparedFolder
from onmt_reat.corpus.history import SEPARATOR
from onmt_reat.errors import ReatError
from onmt_reat.responding.responder import Responder
from onmt_reat.search.settings import SearchSettings
from onmt_reat.workflows.bench.measure import Figure, Row

_SEARCHES = {"choosing": SearchSettings(), "beam 5": SearchSettings(beam_size=5)}


def choosing(model: Path, folder: PreparedFolder, count: int) -> Iterator[Row]:
    responder = Responder.load(model, folder.path)
    if not responder.model.choosing:
        raise ReatError(f"{model} was not trained with -reat_choose true")
    messages = [message.split(SEPARATOR) for message in folder.messages("test")[:count]]
    for settings in _SEARCHES.values():
        responder.warm_up(settings)
    for size in (1, 64):
        times: dict[str, list[float]] = {name: [] for name in _SEARCHES}
        for number, start in enumerate(range(0, len(messages), size)):
            # The second to answer finds Lucene's caches warm, so they take turns.
            for name in list(_SEARCHES)[:: (-1) ** number]:
                started = time.perf_counter()
                responder.answer(messages[start : start + size], _SEARCHES[name])
                times[name].append(1000 * (time.perf_counter() - started))
        figures = (Figure(name, median(found)) for name, found in times.items())
        yield Row(f"Replies with retrieval, {size} at a time", "ms", *figures)
