// From a customer's message to suggestions, and from a copied reply to the next message.

import { propose } from "./answers.js";
import { explain } from "./attention.js";
import { byId, isTouch, recall, remember, setText } from "./dom.js";
import { selectFirstBlank } from "./editor.js";
import { record } from "./feedback.js";
import { request } from "./server.js";
import { card } from "./suggestion.js";
import { counted, onlyFilled } from "./text.js";
import { Thread } from "./thread.js";

const SUGGESTIONS = 3;
const INVITATION = "Add the customer’s message, and suggestions appear here.";

const box = byId("message");
const isNarrow = () => byId("results").offsetTop > box.offsetTop; // They are then below the box.
const hasCards = () => byId("suggestions").children.length > 0;
const thread = new Thread(() => {
  box.focus();
  askAgain();
});
let waiting = new AbortController();
let offered = []; // The suggestions for the last message, with those that were dismissed.

function say(text, look = "") {
  Object.assign(byId("status"), { textContent: text, className: look });
  byId("cancel").hidden = look !== "working";
}

function complain(text) {
  byId("problem").textContent = text;
  byId("problem").scrollIntoView({ block: "nearest" });
}

// Suggestions never outlive the message that they answer.
function reset(status, look) {
  waiting.abort();
  waiting = new AbortController();
  offered = [];
  byId("suggestions").replaceChildren();
  byId("problem").textContent = "";
  byId("write-own").hidden = !thread.awaitsReply;
  say(status, look);
}

async function answerTo(turns, options, signal) {
  const { beam_size: beamSize } = await request("GET", "health", undefined, signal);
  const body = { messages: [turns], n: Math.min(SUGGESTIONS, beamSize), explain: false, shorten: true, ...options };
  return (await request("POST", "v1/replies", body, signal))[0];
}

// `typed` is the message that came from the box. It goes back there if it gets no answer.
async function ask(typed) {
  reset("Finding suggestions…", "working");
  byId("progress").scrollIntoView({ block: "nearest" });
  const { signal } = waiting;
  const turns = thread.turns();
  const giveUp = () => {
    waiting.abort();
    if (hasCards()) return say("");
    if (typed) {
      thread.remove(typed);
      setText(box, [typed.text, box.value].filter(Boolean).join("\n"));
    }
    reset("");
  };
  byId("cancel").onclick = () => {
    giveUp();
    say("Cancelled.");
    box.focus();
  };
  try {
    // Drafts can take seconds, so approved answers and past replies do not wait for them.
    offer(await answerTo(turns, { drafts: false }, signal), turns);
    if (offered.length) say("Looking for more…", "working");
    const found = await answerTo(turns, {}, signal);
    offer(found, turns);
    say(summary(found));
  } catch (error) {
    if (signal.aborted) return;
    giveUp();
    complain(hasCards() ? error.message : `${error.message} What you typed is kept: choose “Suggest replies” to try again.`);
  }
}

function askAgain() {
  if (thread.awaitsReply) ask();
  else reset(INVITATION);
}

function summary({ quiet, was_cut: wasCut }) {
  const found = offered.length ? `${counted(offered.length, "suggestion")}.` : `No suggestion: ${quiet}.`;
  return wasCut ? `${found} The message is long, so only its questions and some other sentences were read.` : found;
}

// The cards on show stay as they are, because the agent may be editing one.
function offer({ replies, candidates }, turns) {
  const isFirst = !offered.length;
  const isNew = ({ text }) => !offered.some((reply) => reply.text === text);
  const fresh = replies.filter(isNew).slice(0, SUGGESTIONS - offered.length);
  offered.push(...fresh);
  const why = (reply) => () => explain(reply, candidates, (signal) => answerTo(turns, { explain: true }, signal));
  const [first] = fresh.map((reply) => addCard(reply, turns, why(reply)));
  if (!(isFirst && first)) return;
  if (isNarrow()) byId("results").scrollIntoView();
  // Unless the agent has moved on to something else.
  if (!isTouch && !box.value && document.activeElement.closest("#ask")) focus(first);
}

const focus = (node) => selectFirstBlank(node.querySelector("textarea"));

function addCard(reply, turns, why) {
  const tell = (suggestion, action, sent) =>
    record(turns, suggestion, action, sent).catch((error) => complain(`Your choice was not saved. ${error.message}`));
  const node = card(reply, {
    explain: why,
    failed: complain,
    approve: (text) => propose(turns.at(-1), text),
    copied(text) {
      if (reply.kind !== "own") tell(reply, onlyFilled(reply.text, text) ? "sent" : "edited", text);
      // A suggestion counts once, so one that was dismissed is not edited as well.
      else if (offered.length && !offered[0].isDismissed) tell(offered[0], "edited", text);
      else tell({}, "written", text);
      thread.add("agent", text);
      reset("Copied. Paste it to the customer, then add their next message.", "done");
      if (isTouch) scrollTo(0, 0);
      else box.focus();
    },
    dismissed() {
      if (reply.kind === "own") byId("write-own").hidden = false;
      else tell(reply, "dismissed");
      reply.isDismissed = true;
      const next = node.nextElementSibling ?? node.previousElementSibling;
      node.remove();
      if (byId("cancel").hidden) say("Dismissed.");
      if (next && !isTouch) focus(next);
      else byId("write-own").focus({ preventScroll: true });
    },
  });
  byId("suggestions").append(node);
  return node;
}

export function resumeConversation() {
  if (byId("problem").textContent) byId("ask").requestSubmit();
  if (!isTouch) box.focus();
}

export function startConversation() {
  byId("ask").onsubmit = (event) => {
    event.preventDefault();
    const text = box.value.trim();
    setText(box, "");
    if (text) ask(thread.add("customer", text));
    else if (!hasCards()) askAgain();
  };
  box.onkeydown = (event) => {
    // Enter also ends a word in Chinese or Japanese, which Safari tells only by the code 229.
    if (event.key !== "Enter" || event.shiftKey || event.isComposing || event.keyCode === 229 || isTouch) return;
    event.preventDefault();
    byId("ask").requestSubmit();
  };
  byId("suggestions").onkeydown = (event) => {
    const way = { ArrowDown: "nextElementSibling", ArrowUp: "previousElementSibling" }[event.key];
    const other = event.altKey && event.target.closest("article")[way];
    if (!other) return;
    event.preventDefault();
    focus(other);
  };
  box.oninput = () => remember("typed", box.value);
  byId("restart").onclick = () => {
    thread.clear();
    reset(INVITATION);
    box.focus();
  };
  byId("write-own").onclick = () => {
    byId("write-own").hidden = true;
    focus(addCard({ kind: "own", text: "" }, thread.turns()));
  };
  setText(box, recall("typed") ?? "");
  askAgain();
}
