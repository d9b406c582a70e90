"""Fit the weights of the coherence judge to the tuning half of GRADE's ratings.

Usage: python tools/fit_coherence.py RATINGS.json
"""

import sys
from pathlib import Path

from sklearn.linear_model import LinearRegression

from onmt_reat.evaluation.agreement import read_rated_replies
from onmt_reat.evaluation.coherence import FREE_FILLER, CoherenceJudge, Features, plain_pair
from onmt_reat.evaluation.filler import filler_share


def main(path: str) -> None:
    tuning = [one for one in read_rated_replies(Path(path)) if not one.held_out]
    rated = [(plain_pair(one.turns, one.reply), one.rating) for one in tuning]
    # Echoes are marked down by a fixed rule, whatever people made of them.
    pairs, ratings = zip(
        *(one for one in rated if filler_share(*one[0]) <= FREE_FILLER), strict=True
    )
    fitted = LinearRegression().fit(CoherenceJudge().features(pairs), ratings)
    print(f"WEIGHTS = {Features(*fitted.coef_.round(3).tolist())}")
    print(f"INTERCEPT = {fitted.intercept_:.3f}")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(sys.argv[1])
