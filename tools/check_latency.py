"""The time of choosing among several replies, against beam 5 on the same model.

Usage: python tools/check_latency.py CHECKPOINT
"""

import sys
import time
from statistics import median

from onmt_reat import Responder, SearchSettings
from onmt_reat.corpus.history import SEPARATOR
from onmt_reat.hardware import reuse_freed_memory

SEARCHES = {"choosing": SearchSettings(), "beam 5": SearchSettings(beam_size=5)}
BATCHES = {1: 200, 64: 8}  # How many of each size.


def main(model: str) -> None:
    reuse_freed_memory()
    responder = Responder.load(model)
    messages = [message.split(SEPARATOR) for message in responder.folder.messages("test")]
    for settings in SEARCHES.values():
        responder.warm_up(settings)
    for size, count in BATCHES.items():
        seconds: dict[str, list[float]] = {name: [] for name in SEARCHES}
        for number in range(count):
            # The second to answer finds Lucene's caches warm, so they take turns.
            for name in list(SEARCHES)[:: (-1) ** number]:
                started = time.perf_counter()
                responder.reply(messages[number * size :][:size], SEARCHES[name], explained=False)
                seconds[name].append(time.perf_counter() - started)
        choosing, beam = (1000 * median(times) for times in seconds.values())
        print(f"{size} at a time: {choosing:.0f} ms against {beam:.0f}, {choosing / beam:.1f}x")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(sys.argv[1])
