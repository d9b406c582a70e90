"""An approved answer among very many, through `reat serve`."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path

import numpy as np

from onmt_reat.corpus.folder import PreparedFolder
from onmt_reat.responding.approved import Approved
from onmt_reat.workflows.bench.clients import latency, running
from onmt_reat.workflows.bench.measure import Figure, Row
from onmt_reat.workflows.export import write_answers_alone
from onmt_reat.workflows.prepare_settings import PrepareSettings

log = logging.getLogger(__name__)

_WORDS = (
    "how do I change cancel return pay for my order parcel invoice account password card booking "
    "refund address plan when will the a new late broken missing arrive today please can you"
)
_MESSAGES, _WARM_UPS = 60, 10


class _Unread(Approved):
    """An exact search costs the same for any vectors, and real ones would take an hour to make."""

    size = 0

    def encode(self, texts: Sequence[str]) -> np.ndarray:
        vectors = np.random.default_rng(0).standard_normal((len(texts), self.size), np.float32)
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def answers(count: int, encoder: str | None, scratch: Path) -> Iterator[Row]:
    """The messages are encoded as usual."""
    random, model = np.random.default_rng(0), scratch / "answers"
    texts = [" ".join(random.choice(_WORDS.split(), 9)) for _ in range(count + _MESSAGES)]
    pairs = [(text, f"Answer {number}.") for number, text in enumerate(texts[:count])]
    log.info(f"Storing {count:,} approved answers")
    model.mkdir()
    write_answers_alone(model, asdict(PrepareSettings(mask=False)))
    folder = PreparedFolder.open(model)
    real, unread = Approved(folder), _Unread(folder)
    real.add(pairs[:1], encoder)
    unread.size = real.encode(texts[:1]).shape[1]
    unread.add(pairs)
    with running(["reat", "serve", model], {}) as server:
        asked = {"drafts": False, "n": 3}
        requests = [{"messages": [text], **asked} for text in texts[count:]]
        found = latency("REAT", server, "/v1/replies", requests, _WARM_UPS)
    yield Row(f"An approved answer among {count:,}, median", "ms", found)
    yield Row("Server start-up with them", "s", Figure("REAT", server.start_up_seconds))
