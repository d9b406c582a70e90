"""A trained model's perplexity and reply metrics on `valid`, in each precision.

Usage: python tools/compare_precisions.py CHECKPOINT
"""

import sys

import numpy as np

from onmt_reat import Responder, SearchSettings
from onmt_reat.corpus.folder import candidates_file
from onmt_reat.corpus.splitting import responses_by_message
from onmt_reat.evaluation.metrics import Replies
from onmt_reat.evaluation.significance import estimate

MESSAGES = 1000


def main(model: str) -> None:
    folder = Responder.load(model).folder
    own = list(responses_by_message(folder.pairs("valid")).items())
    drawn = np.random.default_rng(1).permutation(len(own))[:MESSAGES]
    messages, references = zip(*(own[row] for row in drawn), strict=True)
    gold = [found[0] for found in references]
    tokens = (folder.tokenizer.encode(gold).lengths + 1).sum()
    print("| Precision | Perplexity | Dist-2 | chrF | Replies as in fp32 |\n|---|---|---|---|---|")
    exact = None
    for precision in ("fp32", "bf16", "int8"):
        responder = Responder.load(model, None, folder.path / candidates_file("valid"), precision)
        answers = responder.answer(messages, SearchSettings(), gold)
        texts = np.array([answer.text for answer in answers], dtype=object)
        exact = texts if exact is None else exact
        perplexity = np.exp(-sum(answer.reference_score for answer in answers) / tokens)
        dist2 = estimate(Replies(texts).distinct(2), len(texts))
        chrf = estimate(Replies(list(texts)).chrf(references), len(texts))
        print(
            f"| {precision} | {perplexity:.3f} | {'{:.3f} ({:.3f} to {:.3f})'.format(*dist2)} | "
            f"{'{:.1f} ({:.1f} to {:.1f})'.format(*chrf)} | {(texts == exact).mean():.0%} |"
        )


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(sys.argv[1])
