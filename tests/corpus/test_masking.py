import pytest
from hypothesis import given
from hypothesis import strategies as st

from onmt_reat.corpus.masking import RULES, Masker, check_regions
from onmt_reat.errors import ReatError

# Reserved example domains, fictional or made-up numbers, and card networks' test numbers.
PRIVATE = {
    "email": [
        "a.b+c@example.com",
        "O'x@mail.example.co.uk",
        "é@example.org",
        "a＠b.cn",
        "a@b.local",
    ],
    "card": [
        *("4111111111111111", "4111 1111 1111 1111", "5555-5555-5555-4444", "3782 822463 10005"),
        *("6205500000000000004", "6205 5000 0000 0000 004", "４１１１１１１１１１１１１１１１"),
    ],
    "phone": [
        *("+44 20 7946 0958", "+1 (202) 555-0143", "+8613800138000", "+49 30 901820"),
        *("(202) 555-0143", "202.555.0143", "2025550143", "1-800-555-0199", "555-123-4567"),
        *("13800138000", "138 0013 8000", "138-0013-8000", "010-62345678", "(021) 6234 5678"),
        *("400-820-8820", "１３８００１３８０００"),
    ],
}
PUBLIC = [
    *(
        "$1,299.99",
        "$2025550143",
        "2025550143.50",
        "13,800,138,000元",
        "299.99-399.99 USD",
        "Rp 3.500.000.000",
        "20 25 55 01 43",
        "€ 1.234.567,89",
        "10000-20000",
    ),
    *("2024-01-15", "01/15/2024", "15.01.2024 10:30", "2024-01-15 10:30:00", "20240115"),
    *("9:30-17:45", "2019-2020", "2024年1月15日", "20240115103008", "4111 1111 1111 1112"),
    *("@someone", "meet @ 5.30", "2@1.50", "1 2 3 4 5 6 7", "192.168.100.200", "order 1234567"),
]
FRAMES = ["{}", "Try {}.", "请联系{}谢谢", "On 2024-01-15, {}, at 10:30", "({})"]


@pytest.fixture(params=RULES)
def masker(request):
    return Masker(True, ["US", "CN"], [], request.param)


@pytest.mark.parametrize("frame", FRAMES)
def test_private_details_are_masked_and_the_rest_stays(masker, frame):
    for kind, spellings in PRIVATE.items():
        found = {text: masker(frame.format(text)) for text in spellings}
        assert found == dict.fromkeys(spellings, frame.format(f"[{kind}]"))
        assert masker.counts[kind] == len(spellings)
    assert [masker(frame.format(text)) for text in PUBLIC] == list(map(frame.format, PUBLIC))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("4111 1111 1111 1111 12/25", "[card] 12/25"),
        ("202-555-0143 or 13800138000", "[phone] or [phone]"),
        ("202-555-0143 202-555-0144", "[phone] [phone]"),
        ("13800138000,13900139000", "[phone],[phone]"),
        ("13800138000 13900139000", "[phone] [phone]"),
        ("tel13800138000", "tel[phone]"),
        ("202-555-0143 10:30", "[phone] 10:30"),
        ("$25 202-555-0143", "$25 [phone]"),
        ("(202) 555-0143 9am to 5pm", "[phone] 9am to 5pm"),
        ("+1 202 555 0143 24/7", "[phone] 24/7"),
        ("138 0013 8000 24小时", "[phone] 24小时"),
        ("202 555 0143 202 555 0144", "[phone] [phone]"),
        ("13800138000万分感谢", "[phone]万分感谢"),
        ("paid 5€ 2025550143", "paid 5€ [phone]"),
        ("order 1234 4111 1111 1111 1111,12/25", "order 1234 [card],12/25"),
        ("4111111111111111,3782 8224 6310 005", "[card],[card]"),
        ("4111\u20111111\u20111111\u20111111", "[card]"),
        ("john @ example . com or 12345@qq。com", "[email] or [email]"),
        ("well...me@example.com", "well...[email]"),
    ],
)
def test_details_next_to_other_things(masker, text, expected):
    assert masker(text) == expected


details = st.sampled_from([text for found in PRIVATE.values() for text in found] + PUBLIC)


@given(st.lists(details | st.text("a1@. -+(", max_size=5), max_size=4))
def test_masking_twice_changes_nothing(parts):
    masker = Masker(True, ["US", "CN"], [])
    once = masker.clean(" ".join(parts))
    assert masker.clean(once) == once


def test_a_teams_own_contacts_stay_in_any_spelling():
    masker = Masker(True, ["US"], ["Help@example.com", "202-555-0143"])
    kept = "help@EXAMPLE.com, +1 (202) 555 0143"
    assert masker(f"{kept}, x@example.com, 202-555-0144") == f"{kept}, [email], [phone]"


def test_regions_and_the_switch():
    assert Masker(True, ["GB"], [])("020 7946 0958") == "[phone]"
    assert Masker(True, [], [])("202-555-0143 or +1 202-555-0143") == "202-555-0143 or [phone]"
    assert Masker(False, ["US"], [])("202-555-0143") == "202-555-0143"
    with pytest.raises(ReatError, match="'UK' is not a region"):
        check_regions(["US", "UK"])
    with pytest.raises(ReatError, match="--keep-contact 'us'"):
        Masker(True, ["US"], ["us"])
