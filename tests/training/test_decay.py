import math
from argparse import Namespace
from types import SimpleNamespace

import pytest

from onmt_reat.training import run


@pytest.mark.parametrize(
    ("deadline", "now", "step", "expected"),
    [
        (math.inf, 900, 1, 0.5),
        (math.inf, 900, 6, 0.5),
        (200, 110, 6, 0.5),
        (200, 105, 1, 0.5),
        (200, 180, 6, 0.22),
        (200, 300, 6, 0),
        (50, 101, 1, 0),
    ],
)
def test_the_rate_falls_by_steps_or_by_time_whichever_is_further_on(
    monkeypatch, deadline, now, step, expected
):
    monkeypatch.setattr(run, "time", SimpleNamespace(monotonic=iter([100, now]).__next__))
    opt = Namespace(decay_method="linear", warmup_steps=2, train_steps=10)
    assert run._decay(opt, deadline)(step) == pytest.approx(expected)
