from collections import Counter

from hypothesis import given
from hypothesis import strategies as st

from onmt_reat.training.schedule import Schedule, Update

counts = st.integers(0, 7)
schedules = st.builds(Schedule, counts, counts, counts, counts, st.integers(1, 4))


def steps(schedule):
    return [schedule[number] for number in range(1, len(schedule) + 1)]


def test_the_order_of_algorithm_1():
    found = "".join(step.update.value[0] for step in steps(Schedule(3, 2, 2, 20, 10)))
    assert found == "lll" + "dd" + ("d" * 20 + "p" * 10) * 2


@given(schedules)
def test_each_kind_of_update_walks_through_its_batches(schedule):
    all_steps = steps(schedule)
    for update in Update:
        batches = [step.batch for step in all_steps if step.update is update]
        assert batches == list(range(len(batches)))
    for number in range(len(schedule) + 1):
        left = Counter(step.update for step in all_steps[number:])
        assert schedule.updates_after(number) == {update: left[update] for update in Update}


@given(schedules)
def test_negatives_are_never_from_an_older_generator(schedule):
    all_steps = steps(schedule)
    place = {s.batch: n for n, s in enumerate(all_steps) if s.update is Update.DISCRIMINATOR}
    for batch, number in place.items():
        together = schedule.frozen_generator_batches(number + 1)
        assert batch in together
        assert place[together[-1]] - place[together[0]] == len(together) - 1
