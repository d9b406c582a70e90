"""What the second rules add, and that the first still give what stored models were trained on."""

import base64
import random
import string

import phonenumbers
import pytest
from hypothesis import given
from hypothesis import strategies as st
from phonenumbers import PhoneNumberFormat, PhoneNumberType
from stdnum import iban, luhn

from onmt_reat.corpus.masking import Masker
from onmt_reat.errors import ReatError


def made_up(size, alphabet=string.ascii_letters + string.digits):
    return "".join(random.Random(size).choices(alphabet, k=size))


def with_check_digits(country, account):
    return country + iban.calc_check_digits(f"{country}00{account}") + account


def in_fours(text):
    return " ".join(text[start : start + 4] for start in range(0, len(text), 4))


JWT = ".".join(
    base64.urlsafe_b64encode(part).decode().rstrip("=")
    for part in (b'{"alg":"HS256"}', b'{"sub":"someone"}', random.Random(0).randbytes(32))
)
IBANS = [with_check_digits("NL", "TEST0123456789"), with_check_digits("AT", "1234500000067890")]
NEW = {
    "email": [
        *("a.b@in_house.example.org", "a.b%40example.org", "a.b&#64;example.org"),
        *("a.b.@example.org", r"a\_b@example.org", "a.b [at] example [dot] org"),
    ],
    "phone": [
        *("202/555-0143", "+49 30/901820", "+49 (0)30 / 901820", "0044 20 7946 0958"),
        *("+44&nbsp;20&nbsp;7946&nbsp;0958", "%2B44%2020%207946%200958"),
    ],
    "card": [
        "5555/5555/5555/4444",
        *(
            in_fours(start + luhn.calc_check_digit(start))
            for start in (f"{first}35410014004955" for first in "01789")
        ),
    ],
    "iban": [*IBANS, *map(in_fours, IBANS), in_fours(IBANS[0]).lower()],
    "secret": [
        *(f"sk-proj-{made_up(48)}", f"ghp_{made_up(36)}", f"sk_live_{made_up(99)}", JWT),
        *("AKIA" + made_up(16, string.ascii_uppercase), made_up(40, "0123456789abcdef")),
        *(f"xoxb-123456789012-1234567890123-{made_up(24)}", f"AIza{made_up(35)}"),
        f"-----BEGIN RSA PRIVATE KEY----- {made_up(64)} Zm9v== -----END RSA PRIVATE KEY-----",
    ],
}
SAID = {
    "my password is Wet-0tter! and it fails": "my password is [password] and it fails",
    "My password is marmalade.": "My password is [password].",
    'the password for my account is "wet otter den", ok': (
        'the password for my account is "[password]", ok'
    ),
    "I changed my password to otter77": "I changed my password to [password]",
    "DB_PASSWORD=otter": "DB_PASSWORD=[password]",
    '{"password": "otter"}': '{"password": "[password]"}',
    "我的密码是otter77，登不上": "我的密码是[password]，登不上",
    "My PIN is 4821, cvv 123.": "My PIN is [password], cvv [password].",
    "api_key=a1b2c3d4e5f6&page=2": "api_key=[secret]&page=2",
    "postgres://app:otter@localhost/shop": "postgres://app:[secret]@localhost/shop",
}
PUBLIC = [
    *("My password is not working.", "The password is wrong!", "Is my password expired?"),
    *("A password is 8-20 characters long", "Reset your password to continue", "密码是什么"),
    *(
        "The password is case-sensitive",
        "pin 12 is bent",
        "The key is practice",
        "APARTMENTSEARCHES",
    ),
    *("open 24/7", "3/4 inch", "on 05/11/24", "1920/1080", "2019/2020", "1200 x 800 x 25 mm"),
    *("sizes 38 40 42 44", "36/38/40/42", "2016 2017 2018 2019", "21 500 000 kr", "50%20 off"),
    *("https://example.org/help/2024/01/how-to-return-an-item", "getElementsByTagName2"),
    *("1Z999AA10123456784", "iPhone15ProMax256GBBlue", "123e4567-e89b-12d3-a456-426614174abc"),
    *("fish &amp; chips", "NL00 TEST 0123", "at 10 in the morning or later"),
]


@pytest.mark.parametrize("frame", ["{}", "Use {} from now on.", "请用{}谢谢", "a &amp; b ({})"])
def test_more_spellings_and_kinds_are_masked(frame):
    masker = Masker(True, ["US", "CN"], [])
    for kind, spellings in NEW.items():
        found = {text: masker(frame.format(text)) for text in spellings}
        assert found == dict.fromkeys(spellings, frame.format(f"[{kind}]"))
        assert masker.counts[kind] == len(spellings)


def test_secrets_are_known_by_the_words_before_them():
    masker = Masker(True, ["US"], [])
    assert {text: masker(text) for text in SAID} == SAID


@pytest.mark.parametrize("regions", [["US", "CN"], ["DK", "NO", "ES", "FR", "DE", "GB"]])
def test_prices_dates_sizes_and_talk_of_passwords_stay(regions):
    assert list(map(Masker(True, regions, []), PUBLIC)) == PUBLIC


def test_every_example_number_of_libphonenumber_is_masked_in_every_format():
    formats = [getattr(PhoneNumberFormat, name) for name in ("E164", "INTERNATIONAL", "NATIONAL")]
    leaks, tried = [], 0
    for region in sorted(phonenumbers.SUPPORTED_REGIONS):
        masker = Masker(True, [region], [])
        for kind in PhoneNumberType.values():
            if number := phonenumbers.example_number_for_type(region, kind):
                link = phonenumbers.format_number(number, PhoneNumberFormat.RFC3966)
                spellings = [phonenumbers.format_number(number, each) for each in formats]
                for spelling in [*spellings, link.removeprefix("tel:")]:
                    tried += 1
                    if (masked := masker(f"Ring {spelling}, please.")) != "Ring [phone], please.":
                        leaks.append((region, spelling, masked))
    assert tried > 4000
    assert not leaks, leaks


def test_people_group_a_number_in_their_own_ways():
    masker = Masker(True, ["DK", "ES"], [])
    spellings = ["3412 3456", "34123456", "45 34 12 34 56", "91 234 56 78", "912 345 678"]
    assert list(map(masker, spellings)) == ["[phone]"] * len(spellings)


def test_own_contacts_stay_in_the_new_spellings():
    masker = Masker(True, ["US"], ["help@example.org", "202/555-0143"])
    kept = "help%40example.org or +1&nbsp;202&nbsp;555&nbsp;0143"
    assert masker(kept) == kept


pieces = st.sampled_from([*(text for found in NEW.values() for text in found), *SAID, *PUBLIC])


@given(st.lists(pieces | st.text("a1@. -+(/%&;\"'[]", max_size=5), max_size=4), st.booleans())
def test_masking_twice_changes_nothing(parts, spaced):
    masker = Masker(True, ["US", "DK"], [])
    once = masker.clean((" " * spaced).join(parts))
    assert masker.clean(once) == once


def test_a_stored_model_keeps_the_rules_that_it_was_trained_on():
    settings = {"mask": True, "phone_regions": ["US", "DK"], "keep_contacts": []}
    text = "a@b_c.org, 34 12 34 56, 202/555-0143, password: otter7, 202-555-0143"
    first, second = (Masker.of(settings | {"masking_rules": rules}) for rules in (1, 2))
    assert first(text) == "a@b_c.org, 34 12 34 56, 202/555-0143, password: otter7, [phone]"
    assert second(text) == "[email], [phone], [phone], password: [password], [phone]"
    with pytest.raises(ReatError, match="upgrade"):
        Masker.of(settings | {"masking_rules": 99})
