// The card of one suggestion, or of a reply that the agent writes.

import { button, confirmed, copied, element, userText } from "./dom.js";
import { editor, selectFirstBlank } from "./editor.js";
import { blanksIn, counted } from "./text.js";

// A kind's name, and the words before what it drew on.
export const KINDS = {
  approved: { name: "Approved answer", drewOn: "Approved for" },
  past: { name: "Past reply", drewOn: "Your team sent" },
  draft: { name: "Draft", drewOn: "Based on" },
  own: { name: "Your own reply" },
};

// `on` has the handlers: copied(text), failed(reason), dismissed(), approve(text) and explain().
export function card(reply, on) {
  const kind = KINDS[reply.kind];
  const toFill = element("span", { className: "to-fill" });
  const { box, node } = editor(reply.text, kind.name, (blanks) => {
    toFill.textContent = blanks.length ? counted(blanks.length, "blank") : "";
  });

  let isCopying = false;
  async function copy() {
    if (isCopying) return;
    isCopying = true;
    const blanks = blanksIn(box.value).map((blank) => blank.name);
    const question = {
      title: `${counted(blanks.length, "blank")} left`,
      text: `The customer would see ${blanks.join(", ")}.`,
      no: "Fill in",
      yes: "Copy anyway",
    };
    if (!box.value.trim() || (blanks.length && !(await confirmed(question)))) selectFirstBlank(box);
    else if (await copied(box)) on.copied(box.value.trim());
    else on.failed("The browser would not copy. The reply is selected, so you can copy it yourself.");
    isCopying = false;
  }
  box.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) copy();
  });

  const isOwn = reply.kind === "own";
  return element(
    "article",
    { className: `card ${reply.kind}`, ariaLabel: kind.name },
    element("div", { className: "row" }, element("span", { className: "kind" }, kind.name), toFill),
    node,
    !isOwn && source(reply),
    element(
      "div",
      { className: "row" },
      button("Copy", "primary", copy),
      !isOwn && button("Why this?", "plain", on.explain),
      reply.kind !== "approved" && button("Approve…", "plain", () => on.approve(box.value.trim())),
      button("Dismiss", "plain dismiss", on.dismissed),
    ),
  );
}

function source({ kind, text, sources }) {
  const line = (...parts) => element("p", { className: "note source" }, ...parts);
  const shown = sources.find((source) => source !== text);
  if (!shown) return line(kind === "draft" ? "Written from the conversation" : "Your team sent this for a similar message");
  return line(`${KINDS[kind].drewOn}: `, userText("q", shown, ""));
}
