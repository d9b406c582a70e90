// A box for a reply, whose blanks are marked and are filled by keyboard.

import { element, setText } from "./dom.js";
import { aroundBlanks, blanksIn, directionOf } from "./text.js";

export function selectFirstBlank(box) {
  const [blank] = blanksIn(box.value);
  box.focus();
  box.setSelectionRange(blank?.start ?? box.value.length, blank?.end ?? box.value.length);
}

export function editor(text, label, onchange) {
  const box = element("textarea", { ariaLabel: label, rows: 1 });
  const mirror = element("div", { className: "mirror", ariaHidden: "true" });
  const select = (blank) => box.setSelectionRange(blank.start, blank.end);

  box.oninput = () => {
    const blanks = blanksIn(box.value);
    const parts = aroundBlanks(box.value).flatMap((part, n) =>
      blanks[n] ? [part, element("mark", {}, blanks[n].name)] : [part],
    );
    mirror.replaceChildren(...parts, "\n"); // Without it, an empty last line has no height.
    mirror.dir = directionOf(box.value);
    onchange(blanks);
  };
  box.onkeydown = (event) => {
    if (event.key !== "Tab" || event.isComposing) return;
    const blanks = blanksIn(box.value);
    const next = event.shiftKey
      ? blanks.findLast((blank) => blank.end <= box.selectionStart)
      : blanks.find((blank) => blank.start >= box.selectionEnd);
    if (!next) return; // Past the last blank, Tab leaves the box as usual.
    event.preventDefault();
    select(next);
  };
  // Only on a first visit by keyboard: a finger, or a return from another window, has its own place.
  box.onpointerdown = () => (box.onfocus = null);
  box.onfocus = () => {
    box.onfocus = null;
    selectFirstBlank(box);
  };
  box.onclick = () => {
    const blank = blanksIn(box.value).find(({ start, end }) => start < box.selectionStart && box.selectionEnd < end);
    if (blank) select(blank);
  };
  setText(box, text);
  box.dir = mirror.dir;
  return { box, node: element("div", { className: "editor" }, mirror, box) };
}
