"""Follows docs/tutorial.md, with tiny models in place of the hub's."""

import re
import shlex
import subprocess
from pathlib import Path

from playwright.sync_api import expect

import toy
import toy_hub

ROOT = Path(__file__).parents[2]
TUTORIAL = (ROOT / "docs" / "tutorial.md").read_text("utf-8")


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)\n```", TUTORIAL, re.DOTALL)


def test_the_files_begin_as_shown():
    for shown, name in zip(blocks("csv"), ("tickets.csv", "faq.csv"), strict=True):
        assert (ROOT / "examples" / name).read_text("utf-8").startswith(shown)


def test_from_an_export_to_a_copied_reply(browser, hub, tmp_path, monkeypatch, capsys):
    toy_hub.stand_in(hub, monkeypatch)
    monkeypatch.chdir(tmp_path)
    Path("examples").symlink_to(ROOT / "examples")
    *making, serve, curl = blocks("sh")
    account, suggestion, hours = blocks("text")

    for program, *arguments in map(shlex.split, making):
        assert program == "reat"
        toy.reat(*arguments)
    printed = "".join(capsys.readouterr())
    assert all(line in printed for line in account.splitlines())

    with toy.serving(*shlex.split(serve.removeprefix("reat serve "))) as server:
        page = browser.new_page(permissions=["clipboard-read", "clipboard-write"])
        page.goto(server.url)
        page.get_by_label("Customer’s message").fill(re.findall("type `(.*?)`", TUTORIAL)[0])
        page.keyboard.press("Enter")
        expect(page.get_by_role("textbox", name="Approved answer")).to_have_value(suggestion)
        for text, key in (("Ada", "Tab"), ("Friday", "Control+Enter")):
            page.keyboard.type(text)
            page.keyboard.press(key)
        expect(page.locator("#shares")).to_contain_text("100% sent")
        copied = page.evaluate("navigator.clipboard.readText()")
        assert copied == "Hello Ada, your bike will be ready on Friday."

        page.get_by_label("Customer’s message").fill("\u200b")
        page.keyboard.press("Enter")
        expect(page.locator("#status")).to_have_text("No suggestion: the message is empty.")

        command = curl.replace("http://127.0.0.1:8000", server.url)
        output = subprocess.check_output(command, shell=True, text=True)
        assert hours in output and '"kind":"approved"' in output

    page.get_by_label("Customer’s message").fill("Hello?")
    page.keyboard.press("Enter")
    expect(page.locator("#problem")).to_contain_text("It may have stopped")
    expect(page.get_by_label("Customer’s message")).to_have_value("Hello?")
