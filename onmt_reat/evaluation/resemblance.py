"""Whether a reply says what the person said. It needs no model, so decoding may be fitted to it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array
from sklearn.feature_extraction.text import TfidfVectorizer

from onmt_reat.corpus.conversations import Pair
from onmt_reat.corpus.splitting import responses_by_message
from onmt_reat.corpus.text import words
from onmt_reat.retrieval.recall import CHOICES


@dataclass(frozen=True)
class Resemblance:
    """A document is all the responses to one message."""

    tf_idf: TfidfVectorizer
    documents: csr_array

    @classmethod
    def of(cls, pairs: Sequence[Pair]) -> "Resemblance":
        texts = [" ".join(found) for found in responses_by_message(pairs).values()]
        tf_idf = TfidfVectorizer(analyzer=_terms, smooth_idf=False).fit(texts)
        tf_idf.idf_ = tf_idf.idf_ - 1  # A word that is in every document tells nothing.
        return cls(tf_idf, tf_idf.transform(texts))

    def __call__(self, message: int, replies: Sequence[str]) -> np.ndarray:
        """The chance that each reply is nearer to this message's document than to nine others."""
        cosines = (self.tf_idf.transform(replies) @ self.documents.T).toarray()
        beaten = (cosines < cosines[:, [message]]).sum(1) / max(1, cosines.shape[1] - 1)
        return beaten ** (CHOICES - 1)


def _terms(text: str) -> list[str]:
    return words(text.casefold())
