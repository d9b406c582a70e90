"""Whether a reply says what the person said. It needs no model, so decoding may be fitted to it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from gensim.corpora import Dictionary
from gensim.models import TfidfModel
from gensim.similarities import SparseMatrixSimilarity

from onmt_reat.corpus.conversations import Pair
from onmt_reat.corpus.splitting import responses_by_message
from onmt_reat.corpus.text import words
from onmt_reat.retrieval.recall import CHOICES


@dataclass(frozen=True)
class Resemblance:
    """A document is all the responses to one message."""

    dictionary: Dictionary
    tf_idf: TfidfModel
    documents: SparseMatrixSimilarity

    @classmethod
    def of(cls, pairs: Sequence[Pair]) -> "Resemblance":
        texts = [_terms(" ".join(found)) for found in responses_by_message(pairs).values()]
        dictionary = Dictionary(texts)
        tf_idf = TfidfModel(dictionary=dictionary)
        vectors = [tf_idf[dictionary.doc2bow(text)] for text in texts]
        return cls(dictionary, tf_idf, SparseMatrixSimilarity(vectors, len(dictionary)))

    def __call__(self, message: int, replies: Sequence[str]) -> np.ndarray:
        """The chance that each reply is nearer to this message's document than to nine others."""
        vectors = [self.tf_idf[self.dictionary.doc2bow(_terms(reply))] for reply in replies]
        cosines = np.array([self.documents[vector] for vector in vectors])
        beaten = (cosines < cosines[:, [message]]).sum(1) / max(1, cosines.shape[1] - 1)
        return beaten ** (CHOICES - 1)


def _terms(text: str) -> list[str]:
    return words(text.casefold())
