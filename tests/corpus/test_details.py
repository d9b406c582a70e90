import pickle
import random
import subprocess
import sys
from datetime import date, timedelta

import cn2an
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from onmt_reat.corpus.details import Blanker

blank = Blanker().blank


@pytest.mark.parametrize(
    ("reply", "known", "kind", "other"),
    [
        ("2", "a table for two", "number", "a table for 12"),
        ("twenty-one", "21 of them", "number", "on May 21"),
        ("1,250", "one thousand two hundred and fifty", "number", "1.250"),
        ("4.5", "rated 4.50", "number", "rated 45"),
        ("$23", "twenty three bucks", "price", "it was $237"),
        ("$50", "send 50 to her", "price", "it was €50"),
        ("$2", "2 dollars", "price", "2 tickets"),
        ("€1.299,50", "1,299.50 euros", "price", "1,299 euros"),
        ("3:45 pm", "at 15:45", "time", "3:45 am"),
        ("15:45", "quarter to 4 in the afternoon", "time", "quarter past 4"),
        ("5:30 pm", "half past five", "time", "at 15:45"),
        ("6 PM", 'six o"clock in the evening', "time", "6 people"),
        ("7 pm", "can we come at 7?", "time", "morning 7"),
        ("12 pm", "around noon", "time", "at midnight"),
        ("March 3rd", "the 3rd of march", "date", "April 3rd or March 5th"),
        ("3 March 2025", "2025-03-03", "date", "3 March 2024"),
        ("Dec 24", "on 24/12/2025", "date", "24 guests in December"),
        ("next Friday", "friday next week", "date", "next Monday"),
        ("tomorrow", "Tomorrow, please", "date", "the day after tomorrow"),
        ("Ida Marsh", "i am ida marsh", "name", "Ida Brook"),
        ("Bank of Orkney", "the bank of orkney", "name", "my bank"),
        ("Zoë's Diner", "zoes diner", "name", "a diner"),
        ("New York", "flying to NYC", "name", "something new"),
        ("seattle", "Seattle", "name", "Portland"),
        ("mary brown", "Mary Brown", "name", "a brown coat"),
        ("12 Elm Street", "I live at 12 elm st", "address", "120 Elm Street"),
        ("example.org/a", "https://www.example.org/a", "address", "example.org/b"),
        ("AB-48213", "order ab48213", "code", "order AB-48214"),
        ("#48213", "order 48213", "code", "order 4821"),
    ],
)
def test_a_detail_stays_only_if_it_is_held_in_some_spelling(reply, known, kind, other):
    frame = "We have {}, as you asked."
    assert blank(frame.format(reply), ["Hello", known]) == frame.format(reply)
    assert blank(frame.format(reply), ["Hello", other]) == frame.format(f"[{kind}]")


@pytest.mark.parametrize(
    ("reply", "known", "blanked"),
    [
        ("一共230元", "两百三十块", "一共[price]"),
        ("下午三点半送到", "15:30可以吗", "[time]送到"),
        ("3月5日发货", "三月五号", "[date]发货"),
        ("周五有两个位子", "星期五，2位", "[date]有[number]个位子"),
        ("张伟在北京市", "我是张伟，住北京", "[name]在[name]"),
    ],
)
def test_chinese(reply, known, blanked):
    assert blank(reply, [known]) == reply
    assert blank(reply, ["你好"]) == blanked


@pytest.mark.parametrize(
    "reply",
    [
        *(
            "One moment, please.",
            "Which one would you like?",
            "Is it one way?",
            "That one is nice.",
        ),
        *(
            "Sure, I can fix the TV today.",
            "Great. Anything else? Have a good one!",
            "OK, I'm on it",
        ),
        *("May I have your name?", "First, wait a second.", "Italian or Mexican food?", ""),
        *("Ring [phone] or write to [email].", "the table is avaiable", "PLEASE TRY THAT AGAIN"),
        *(
            "谢谢，请稍等一下，我十分抱歉，千万别着急",
            "有一个问题，快一点",
            "gracias por esperar, ya lo miro",
        ),
    ],
)
def test_words_that_state_no_fact_stay(reply):
    assert blank(reply, []) == reply


@pytest.mark.parametrize(
    ("reply", "blanked"),
    [
        ("Try Museum of the Sea in Oslo.", "Try [name] in [name]."),
        ("Golden Fork and Spoon is open.", "[name] is open."),
        ("Ask for Dr. Ida J. Marsh.", "Ask for [name]."),
        ("Orvalda will ring you.", "[name] will ring you."),
        ("WE WILL SEE YOU IN LONDON VERY SOON", "WE WILL SEE YOU IN [name] VERY SOON"),
        ("hi mark, see you in london", "hi [name], see you in [name]"),
        ("It is at 12 Elm Road, Suite 4, Leeds 90210.", "It is at [address]."),
        ("I found one room at 9 a.m.", "I found [number] room at [time]."),
    ],
)
def test_a_whole_detail_is_one_blank(reply, blanked):
    assert blank(reply, []) == blanked


def test_a_blank_that_a_generator_capitalised_is_the_usual_one():
    assert blank("[Name] is at [ADDRESS].", []) == "[name] is at [address]."


def test_a_month_that_was_never_given_is_left_out():
    assert blank("Booked for March 22nd.", ["the 22nd, please"]) == "Booked for the 22nd."
    assert blank("Booked for March 22nd.", ["March 3rd", "no, the 22nd"]).endswith("March 22nd.")


def test_a_count_of_one_thing_holds_no_measure_of_another():
    assert blank("It has 3 stars.", ["three rooms"]) == "It has [number] stars."
    assert blank("For 3 days.", ["three more nights"]) == "For 3 days."
    assert blank("For 3 days.", ["How long?", "Three."]) == "For 3 days."


def test_two_peoples_names_do_not_hold_a_third():
    assert blank("It is for Alice Johnson.", ["Alice Kim", "Eric Johnson"]) == "It is for [name]."


def test_a_teams_terms_stay():
    blanker = pickle.loads(pickle.dumps(Blanker(["Acme Cloud", "Plan 9", "24/7", "海底捞"])))
    reply = "Ask ACME cloud 24/7 for Plan 9, or 在海底捞吃"
    assert blanker.blank(reply, []) == reply
    assert blanker.blank("Ask Ida for Plan 95.", []) == "Ask [name] for [name]."


def test_random_times_dates_and_sums_match_only_themselves():
    draw = random.Random(0)
    for _ in range(100):
        hour, minute = draw.randrange(24), draw.randrange(59)
        reply = f"At {hour % 12 or 12}:{minute:02} {'am' if hour < 12 else 'pm'}"
        assert blank(reply, [f"{hour:02}:{minute:02}"]) == reply
        assert blank(reply, [f"{hour:02}:{minute + 1:02}"]) == "At [time]"

        day = date(2024, 1, 1) + timedelta(draw.randrange(366))
        reply = f"On {day:%B} {day.day}"
        assert blank(reply, [day.isoformat()]) == reply
        assert blank(reply, [(day + timedelta(1)).isoformat()]) == "On [date]"

        amount = draw.randrange(1, 99_999)
        assert blank(f"¥{amount:,}", [f"{cn2an.an2cn(amount)}元"]) == f"¥{amount:,}"
        assert blank(f"¥{amount:,}", [f"¥{amount}7"]) == "[price]"


pieces = st.sampled_from(
    [
        *("March", "3rd", "the 5th", "Ida", "of", "one", "two", "$", "4.5", "pm", "at", "and"),
        *(
            "12 Elm St",
            "[name]",
            "Fork",
            ":",
            ".",
            ",",
            "十十三",
            "点",
            "月",
            "元",
            "张伟",
            "frİday",
        ),
    ]
)
texts = st.lists(pieces | st.text(max_size=3), max_size=7).map(" ".join)


@settings(deadline=None)
@given(texts, st.lists(texts, max_size=2))
def test_blanking_twice_changes_nothing_and_a_reply_holds_itself(reply, known):
    once = blank(reply, known)
    assert blank(once, known) == once
    assert blank(reply, [reply]) == reply


def test_it_loads_no_slow_library_until_it_is_used():
    check = "assert not {'torch', 'simplemma', 'rjieba', 'cn2an'} & set(sys.modules)"
    subprocess.run(
        [sys.executable, "-c", f"import sys, onmt_reat.corpus.details; {check}"], check=True
    )
