"""Takes docs/page.png: what a model suggests in a booking conversation. Needs `chromium`."""

import json
import shutil
import subprocess
import sys
from argparse import ArgumentParser
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from playwright.sync_api import expect, sync_playwright

EARLIER = [
    {"side": "customer", "text": "Hi, I'd like to book a table at Casa Verde for Friday."},
    {"side": "agent", "text": "Of course. What time, and for how many people?"},
]
MESSAGE = "Four of us at 7:30 pm, please. Can we bring our dog?"
APPROVED = {
    "questions": ["Are dogs allowed?"],
    "answer": "Dogs are welcome on the terrace, [name]. Shall I seat you there?",
}
MILLISECONDS_TO_WAIT = 300_000


@contextmanager
def serving(model: Path) -> Iterator[str]:
    """The URL. It serves a copy, so that the approved answer stays out of the model."""
    with TemporaryDirectory() as scratch:
        copy = shutil.copytree(model, Path(scratch) / "model")
        command = [Path(sys.executable).with_name("reat"), "serve", copy, "--port", "0"]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
            try:
                for line in server.stderr or ():
                    if "Listening on " in line:
                        yield line.split()[-1]
                        return
                    print(line, end="", file=sys.stderr)
                raise SystemExit("the server did not start")
            finally:
                server.terminate()
                print(server.communicate()[1], end="", file=sys.stderr)


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, metavar="MODEL", help="a folder from `reat fit`")
    parser.add_argument("--out", type=Path, default=Path("docs/page.png"))
    parser.add_argument("--message", default=MESSAGE, help="the customer's last message")
    arguments = parser.parse_args()
    with serving(arguments.model) as url, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1200, "height": 720})
        added = page.request.post(f"{url}/v1/answers", data=APPROVED, timeout=MILLISECONDS_TO_WAIT)
        if not added.ok:
            raise SystemExit(f"the answer was not added: {added.text()}")
        page.add_init_script(f"sessionStorage.messages = JSON.stringify({json.dumps(EARLIER)})")
        page.goto(url)
        page.get_by_label("Customer’s message").fill(arguments.message)
        page.keyboard.press("Enter")
        expect(page.locator("#cancel")).to_be_hidden(timeout=MILLISECONDS_TO_WAIT)
        if problem := page.locator("#problem").inner_text():
            raise SystemExit(problem)
        # They quote the model's corpus, which may not be ours to publish.
        page.get_by_text("Based on").evaluate_all("lines => lines.forEach(line => line.remove())")
        page.screenshot(path=arguments.out, full_page=True)
        for box in page.locator("article textarea").all():
            print(f"{box.get_attribute('aria-label')}: {box.input_value()}")


if __name__ == "__main__":
    main()
