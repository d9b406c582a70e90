"""Chooses between the two kinds of retrieval, by how a folder was prepared.

The encoder's files are imported only when needed, as transformers is slow to load.
"""

from collections.abc import Sequence
from pathlib import Path

from onmt_reat.corpus.conversations import Pair
from onmt_reat.corpus.folder import PreparedFolder
from onmt_reat.corpus.history import last_turn
from onmt_reat.retrieval.index import Index
from onmt_reat.retrieval.retriever import LuceneRetriever, Retriever


def open_retriever(folder: PreparedFolder) -> Retriever:
    index = folder.checked(folder.index_name)
    if not folder.settings["encoder"]:
        return LuceneRetriever.at(folder, index)
    from onmt_reat.retrieval.hybrid import HybridRetriever

    return HybridRetriever.at(folder, index)


def write_index(path: Path, pairs: Sequence[Pair], folder: PreparedFolder, *earlier: Path) -> None:
    """With `folder`'s encoder, if any. The vectors of `earlier` indexes are used again."""
    if not folder.settings["encoder"]:
        return Index.build(path, pairs)
    from onmt_reat.retrieval.semantic import Vectors, load_encoder

    Index.build(path, pairs, last_turn)  # The encoder reads the earlier turns, and far better.
    return Vectors(load_encoder(folder), *earlier).save(path)
