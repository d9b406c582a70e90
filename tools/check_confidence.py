"""Quality against coverage on `test`, for a model that chooses among several replies.

Usage: python tools/check_confidence.py CHECKPOINT MESSAGES_OF_ANOTHER_DOMAIN
"""

import sys
from pathlib import Path

import numpy as np

from onmt_reat import Responder
from onmt_reat.corpus.files import read_lines
from onmt_reat.corpus.history import SEPARATOR
from onmt_reat.evaluation.coverage import quality_by_coverage
from onmt_reat.evaluation.resemblance import Resemblance
from onmt_reat.workflows.evaluate import held_out_testbed

MESSAGES = 2000


def main(model: str, other_domain: str) -> None:
    responder = Responder.load(model)
    folder, random = responder.folder, np.random.default_rng(1)
    messages = folder.messages("test")
    rows = random.permutation(len(messages))[:MESSAGES]
    messages = [messages[row] for row in rows]
    foreign = list(dict.fromkeys(read_lines(Path(other_domain), None)))
    foreign = [foreign[row] for row in random.permutation(len(foreign))[:MESSAGES]]
    answers = responder.reply([message.split(SEPARATOR) for message in messages], explained=False)
    confidence = np.array([answer.confidence for answer in answers])
    abroad = np.array([answer.confidence for answer in responder.reply(foreign, explained=False)])
    resemblance = Resemblance.of(folder.pairs("test"))
    hits = np.array([resemblance(row, [a.text])[0] for row, a in zip(rows, answers, strict=True)])
    relevance = held_out_testbed(folder, messages, None).relevance([a.text for a in answers])
    print("| Least confidence | Answered | Mean confidence | Hits | Relevance | Answered abroad |")
    print("|---|---|---|---|---|---|")
    for row in quality_by_coverage(confidence, mean=confidence, hits=hits, relevance=relevance):
        least, answered, *means = row.values()
        shown = " | ".join(f"{mean:.3f}" for mean in means)
        print(f"| {least:.3f} | {answered:.0%} | {shown} | {(abroad >= least).mean():.0%} |")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(*sys.argv[1:])
