"""Spearman's correlation between a judge and the human coherence ratings of GRADE.

Usage: python tools/check_judge.py RATINGS.json (PREPARED_FOLDER | SENTENCE_TRANSFORMERS_MODEL)

The ratings were collected by Huang et al. (2020). The judge reads a context's last turn only.
"""

import json
import sys
from pathlib import Path

import numpy as np
from scipy.stats import spearmanr

from onmt_reat.corpus.folder import MANIFEST_FILE, PreparedFolder
from onmt_reat.corpus.text import normalise
from onmt_reat.evaluation.judge import CorpusJudge, Judge, PretrainedJudge


def main(ratings: str, name: str) -> None:
    records = json.loads(Path(ratings).read_bytes())
    is_folder = (Path(name) / MANIFEST_FILE).exists()
    judge: Judge = (
        CorpusJudge.of(PreparedFolder.open(Path(name))) if is_folder else PretrainedJudge(name)
    )
    messages = judge.encode([normalise(r["Context"].split("|||")[-1]) for r in records], False)
    replies = judge.encode([normalise(record["Response"]) for record in records], True)
    human = [np.mean(json.loads(record["HumanScores"])) for record in records]
    found = spearmanr((messages * replies).sum(1), human)
    print(
        f"Spearman {found.statistic:.3f}, p = {found.pvalue:.1g}, over {len(records):,} responses"
    )


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(*sys.argv[1:])
