"""The short form of `reat bench --only soak`."""

from onmt_reat.workflows.bench.soak import soak

import toy


def test_no_failed_request_and_no_crossed_reply_while_the_index_changes(model, data, tmp_path):
    found = soak(model, tmp_path, toy.lines(data / "train.src"), 6)
    assert set(found.outcomes) == {"answered", "malformed and refused", "index updates"}
    assert found.outcomes["index updates"] == 2
    assert found.resident_mb[1] <= 1.2 * found.resident_mb[0]
