"""The agents' page, in Chromium. One server, which has a key, serves every test."""

import shutil
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import expect

from onmt_reat import Responder

import toy

KEY = "sésame"
BOOKING, BOOKED = "Can I book a table?", "Yes, [name]. Your table is booked for [time]."
ARABIC, IN_ARABIC = "REAT هل المتجر مفتوح اليوم؟", "[name] نعم، المتجر مفتوح."
MARKUP = "</textarea><img src=x><b>tea</b>"
PHONE = {"viewport": {"width": 320, "height": 720}, "is_mobile": True, "has_touch": True}


@pytest.fixture(scope="module")
def desk(tmp_path_factory):
    """The port of a help desk's site."""
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path_factory.mktemp("desk"))
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as site:
        threading.Thread(target=site.serve_forever).start()
        yield site.server_port
        site.shutdown()


@pytest.fixture(scope="module")
def server(exported, hub, desk, tmp_path_factory):
    model = shutil.copytree(exported, tmp_path_factory.mktemp("page") / "model")
    answers = [(BOOKING, BOOKED), (ARABIC, IN_ARABIC), (MARKUP, MARKUP)]
    Responder.load(model).approved.add(answers, str(hub / "bert"))
    options = ("--allow-origin", f"http://localhost:{desk}", "--no-quiet")  # Drafts on any topic.
    with toy.serving(model, *options, env={"REAT_API_KEY": KEY}) as started:
        yield started


@pytest.fixture
def open_page(browser, server):
    """Afterwards, no script may have failed, and nothing may have been asked of another site."""
    pages, problems, requested = [], [], []

    def opened(key=KEY, url=server.url, **options):
        page = browser.new_page(permissions=["clipboard-read", "clipboard-write"], **options)
        pages.append(page)
        page.on("pageerror", lambda error: problems.append(error))
        page.on(
            "request", lambda request: requested.append(request.url.startswith((url, server.url)))
        )
        page.goto(url)
        if key:
            give_key(page, key)
            expect(page.get_by_label("API key")).to_be_hidden()
        return page

    yield opened
    for page in pages:
        page.unroute_all(behavior="ignoreErrors")
        page.context.close()
    assert problems == [] and all(requested)


@pytest.fixture
def page(open_page):
    return open_page()


def give_key(page, key):
    page.get_by_label("API key").fill(key)
    page.get_by_label("API key").press("Enter")


def message_box(page):
    return page.get_by_label("Customer’s message")


def press(page, name):
    page.get_by_role("button", name=name, exact=True).first.click()


def send(page, message):
    message_box(page).fill(message)
    press(page, "Suggest replies")


def ask(page, message):
    """The cards, once all have come."""
    send(page, message)
    expect(page.locator("#status")).to_contain_text("uggestion")
    expect(page.locator("#cancel")).to_be_hidden()
    return page.get_by_role("article")


def clipboard(page):
    return page.evaluate("navigator.clipboard.readText()")


def feedback_after(page, act):
    with page.expect_response(lambda r: "feedback" in r.url and r.request.method == "POST") as sent:
        act()
    assert sent.value.ok
    return sent.value.request.post_data_json, sent.value.json()


def test_a_conversation_by_keyboard_alone(page):
    keys = page.keyboard
    expect(message_box(page)).to_be_focused()
    keys.type(BOOKING)
    keys.press("Enter")
    box = page.get_by_role("textbox", name="Approved answer")
    expect(box).to_be_focused()
    expect(page.get_by_role("article").nth(1)).to_be_visible()
    keys.press("Alt+ArrowDown")
    expect(page.get_by_role("article").nth(1).get_by_role("textbox")).to_be_focused()
    for key in ("Alt+ArrowUp", "Tab", "Shift+Tab"):
        keys.press(key)
    keys.type("Ada")
    keys.press("Tab")
    keys.type("eight")
    told, _ = feedback_after(page, lambda: keys.press("Control+Enter"))
    filled = "Yes, Ada. Your table is booked for eight."
    assert clipboard(page) == filled
    assert told == {
        "turns": [BOOKING],
        "suggestion": BOOKED,
        "kind": "approved",
        "action": "sent",
        "sent": filled,
    }

    keys.type("Thanks.")
    keys.press("Shift+Enter")
    keys.type("Do cooks like tea?")
    with page.expect_request("**/v1/replies") as asked:
        keys.press("Enter")
    turns = [BOOKING, filled, "Thanks.\nDo cooks like tea?"]
    assert asked.value.post_data_json["messages"] == [turns]
    page.reload()
    assert page.locator("#turns .text").all_inner_texts() == turns
    press(page, "New conversation")
    expect(page.locator("#turns li, article")).to_have_count(0)


def test_copying_with_a_blank_left_asks_first(page):
    page.evaluate("navigator.clipboard.writeText('before')")
    box = ask(page, BOOKING).first.get_by_role("textbox")
    press(page, "Copy")
    expect(page.get_by_role("dialog")).to_contain_text("[name], [time]")
    page.keyboard.press("Enter")  # The safe choice has the focus.
    expect(box).to_be_focused()
    assert clipboard(page) == "before"
    page.keyboard.type("Ada")
    press(page, "Copy")
    feedback_after(page, lambda: press(page, "Copy anyway"))
    assert clipboard(page) == "Yes, Ada. Your table is booked for [time]."


def test_edits_dismissals_and_own_replies_are_recorded_and_counted(page):
    cards = ask(page, "Do twins like soup?")
    count = cards.count()
    told, before = feedback_after(page, lambda: press(page, "Dismiss"))
    assert told["action"] == "dismissed"
    expect(cards).to_have_count(count - 1)
    press(page, "Write my own reply")
    page.keyboard.type("Only in winter.")
    told, usage = feedback_after(page, lambda: page.keyboard.press("Control+Enter"))
    assert (told["action"], told["sent"]) == ("written", "Only in winter.")
    assert usage["shares"] == before["shares"]

    ask(page, "Do pilots like maps?").first.get_by_role("textbox").fill("They cannot do without.")
    told, usage = feedback_after(page, lambda: press(page, "Copy"))
    assert (told["action"], clipboard(page)) == ("edited", "They cannot do without.")
    total = sum(usage["counts"].values()) - usage["counts"]["written"]
    expect(page.locator("#shares")).to_contain_text(f"Of {total} suggestions")
    expect(page.locator("#shares")).to_contain_text(
        f"{usage['counts']['edited'] / total:.0%} edited"
    )


def test_a_reply_that_is_written_while_the_model_is_quiet_is_learnt(page):
    silence = [{"replies": [], "candidates": [], "quiet": "no reply was good enough"}]
    page.route("**/v1/replies", lambda route: route.fulfill(json=silence), times=2)
    message_box(page).fill("Why do volcanoes erupt?")
    press(page, "Suggest replies")
    expect(page.locator("#status")).to_contain_text("No suggestion")
    press(page, "Write my own reply")
    page.keyboard.type("Pressure builds up.")
    assert feedback_after(page, lambda: press(page, "Copy"))[0]["action"] == "written"
    press(page, "New conversation")
    box = ask(page, "Why do volcanoes erupt?").first.get_by_role("textbox")
    expect(box).to_have_value("Pressure builds up.")


def test_a_suggestion_shows_its_kind_and_what_it_drew_on(page):
    cards = ask(page, BOOKING)
    expect(cards.first).to_contain_text("Approved answer")
    expect(cards.first).to_contain_text(f"Approved for: {BOOKING}")
    press(page, "New conversation")
    ask(page, "Do cooks like jazz?")
    expect(page.get_by_role("article", name="Draft").first.locator("q")).to_contain_text("jazz")


def test_the_attention_is_a_click_away_and_its_labels_stay(open_page):
    page = open_page(viewport={"width": 360, "height": 300})
    ask(page, "Why do sailors need trains? " * 3)
    draft = page.get_by_role("article", name="Draft").first
    draft.get_by_role("button", name="Why this?").click()
    expect(page.locator("#map")).to_be_visible()
    words = page.locator('#attention th[scope="row"]')
    text = draft.get_by_role("textbox").input_value()
    assert "".join(words.all_inner_texts()) == text.replace(" ", "")
    scrolled = page.evaluate("map.scrollTo(9999, 9999), [map.scrollLeft, map.scrollTop]")
    assert min(scrolled) > 0
    frame = page.locator("#map").bounding_box()
    assert words.last.bounding_box()["x"] == pytest.approx(frame["x"], abs=1)
    assert page.locator("thead").bounding_box()["y"] == pytest.approx(frame["y"], abs=1)
    page.keyboard.press("Escape")
    expect(draft.get_by_role("button", name="Why this?")).to_be_focused()


def test_answers_are_added_changed_and_removed(page):
    question, other = "Are dogs allowed?", "May I bring a cat?"
    page.get_by_role("link", name="Approved answers").click()
    page.get_by_label("Questions, one on each line").fill(f"{question}\n\n{other}")
    page.get_by_label("Answer", exact=True).fill("Pets are welcome.")
    press(page, "Save answer")
    expect(page.locator("#answer-list")).to_contain_text(other)
    page.get_by_label("Search the answers").fill("DOGS")
    listed = page.locator("#answer-list > li")
    expect(listed).to_have_count(1)
    press(page, "Edit")
    page.get_by_label("Questions, one on each line").fill(question)
    page.get_by_label("Answer", exact=True).fill("Dogs are welcome.\nCats are not.")
    press(page, "Save answer")
    expect(listed).not_to_contain_text(other)

    page.get_by_role("link", name="Conversation").click()
    box = ask(page, question).first.get_by_role("textbox")
    expect(box).to_have_value("Dogs are welcome.\nCats are not.")
    page.get_by_role("link", name="Approved answers").click()
    press(page, "Remove")
    page.get_by_role("dialog").get_by_role("button", name="Remove").click()
    expect(listed).to_have_count(0)


def test_a_draft_can_be_proposed_as_an_answer(page):
    ask(page, "Do teachers like chess?")
    draft = page.get_by_role("article", name="Draft").first
    text = draft.get_by_role("textbox").input_value()
    draft.get_by_role("button", name="Approve…").click()
    expect(page.get_by_label("Questions, one on each line")).to_have_value(
        "Do teachers like chess?"
    )
    expect(page.get_by_label("Answer", exact=True)).to_have_value(text)


def test_while_it_waits_old_suggestions_go_and_it_gives_up_in_time(page):
    page.clock.install()
    cards = ask(page, BOOKING)
    page.route("**/v1/**", lambda route: None)
    with page.expect_request("**/v1/**"):
        send(page, "Anyone there?")
    expect(page.locator("#status")).to_have_text("Finding suggestions…")
    expect(cards).to_have_count(0)
    press(page, "Cancel")
    expect(message_box(page)).to_have_value("Anyone there?")

    with page.expect_request("**/v1/**"):
        press(page, "Suggest replies")
    page.clock.fast_forward(61_000)
    expect(page.locator("#problem")).to_contain_text("did not answer within 60 seconds")
    expect(message_box(page)).to_have_value("Anyone there?")


def test_an_approved_answer_does_not_wait_for_drafts_nor_lose_its_edit_to_them(page):
    held = []

    def wants_drafts(request):
        return request.url.endswith("v1/replies") and request.post_data_json.get("drafts", True)

    page.route(
        "**/v1/replies",
        lambda route: held.append(route) if wants_drafts(route.request) else route.continue_(),
    )
    with page.expect_request(wants_drafts):
        send(page, BOOKING)
    box = page.get_by_role("textbox", name="Approved answer")
    box.fill("Yes, Ada.")
    expect(page.locator("#status")).to_have_text("Looking for more…")
    held[0].continue_()
    expect(page.get_by_role("article", name="Draft").first).to_be_visible()
    expect(box).to_have_value("Yes, Ada.")
    expect(box).to_be_focused()


def test_a_wrong_key_is_named_and_the_message_waits_for_the_right_one(open_page):
    page = open_page(key=None)
    expect(page.locator("#key-reason")).to_contain_text("needs its API key")
    send(page, BOOKING)
    expect(page.locator("#problem")).to_contain_text("needs its API key")
    give_key(page, "wrong")
    expect(page.locator("#key-reason")).to_contain_text("key is wrong")
    expect(message_box(page)).to_have_value(BOOKING)
    give_key(page, KEY)
    expect(page.get_by_role("textbox", name="Approved answer")).to_have_value(BOOKED)


def test_each_failure_is_explained_and_keeps_what_was_typed(page):
    for said, fail in {
        "cannot be reached": lambda route: route.abort(),
        "may have stopped": lambda route: route.fulfill(status=502, body="<h1>Bad Gateway</h1>"),
        "busy": lambda route: route.fulfill(status=503, json={}),
        "sign in again": lambda route: route.fulfill(body="<h1>Sign in</h1>"),
    }.items():
        page.route("**/v1/**", fail)
        send(page, BOOKING)
        expect(page.locator("#problem")).to_contain_text(said)
        expect(message_box(page)).to_have_value(BOOKING)
    page.reload()
    expect(message_box(page)).to_have_value(BOOKING)


def test_the_question_at_the_end_of_a_long_message_is_read(page):
    ask(page, "It rained all day long. " * 1000 + "Do cooks like tea?")
    expect(page.locator("#status")).to_contain_text("The message is long")
    expect(page.locator("#turns .text")).to_contain_text("Do cooks like tea?")
    page.get_by_role("article", name="Draft").first.get_by_text("Why this?").click()
    expect(page.locator("#attention thead")).to_contain_text("Docooksliketea?")


def test_text_runs_its_own_way_and_stays_text(page):
    box = ask(page, ARABIC).first.get_by_role("textbox")
    expect(box).to_have_value(IN_ARABIC)
    message_box(page).fill(ARABIC)
    for shown in (box, message_box(page), page.locator("#turns .text")):
        expect(shown).to_have_css("direction", "rtl")

    press(page, "New conversation")
    expect(ask(page, MARKUP).first.get_by_role("textbox")).to_have_value(MARKUP)
    press(page, "Why this?")
    page.keyboard.press("Escape")
    page.get_by_role("link", name="Approved answers").click()
    expect(page.locator("#answer-list")).to_contain_text(MARKUP)
    assert page.locator("img, b").count() == 0


def test_on_a_phone_all_fits_and_targets_are_large(open_page):
    page = open_page(**PHONE)

    def check():
        assert page.evaluate("document.documentElement.scrollWidth") == 320
        for target in page.locator(":is(a, button, input, textarea):visible").all():
            size = target.bounding_box()
            assert min(size["width"], size["height"]) >= 44, target.evaluate("e => e.outerHTML")

    ask(page, "x" * 200)
    check()
    press(page, "New conversation")
    box = ask(page, BOOKING).first.get_by_role("textbox")
    expect(box).to_be_in_viewport()
    count, dismiss = (page.locator(name).first.bounding_box() for name in (".to-fill", ".dismiss"))
    assert count["x"] + count["width"] <= dismiss["x"]
    blank = page.locator("mark").last.bounding_box()
    page.touchscreen.tap(blank["x"] + blank["width"] / 2, blank["y"] + blank["height"] / 2)
    page.keyboard.type("eight")
    expect(box).to_have_value(BOOKED.replace("[time]", "eight"))
    page.get_by_role("link", name="Approved answers").tap()
    expect(page.locator("#answer-list")).to_contain_text(BOOKED)
    check()


def test_only_an_allowed_site_can_call_the_api_and_frame_the_page(open_page, server, desk):
    call = """([url, key]) => fetch(`${url}/v1/answers`, {
        headers: {Authorization: `Bearer ${key}`, "Content-Type": "application/json"},
    }).then((response) => response.status, () => "blocked")"""
    key = KEY.encode().decode("latin-1")
    allowed, other = (open_page(None, f"http://{h}:{desk}") for h in ("localhost", "127.0.0.1"))
    assert [allowed.evaluate(call, [server.url, one]) for one in (key, "wrong")] == [200, 401]
    assert other.evaluate(call, [server.url, key]) == "blocked"

    for page in (allowed, other):
        page.set_content(f'<iframe src="{server.url}" width="320" height="700"></iframe>')
    assert other.frame_locator("iframe").locator("#message").count() == 0
    sidebar = allowed.frame_locator("iframe")
    give_key(sidebar, KEY)
    expect(sidebar.get_by_label("API key")).to_be_hidden()
    ask(sidebar, BOOKING).first.get_by_role("textbox").fill("From the sidebar.")
    feedback_after(allowed, lambda: press(sidebar, "Copy"))
    assert clipboard(allowed) == "From the sidebar."
