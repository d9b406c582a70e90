// "Why this reply?": what a suggestion drew on, and where the model looked for each word.

import { byId, element, userText } from "./dom.js";
import { KINDS } from "./suggestion.js";

const WORD_COLOUR = "45 115 220";
const SENTENCE_COLOUR = "224 112 16";
const LEGEND =
  "Each row is a word of the draft. The stronger the blue, the more the model looked at that " +
  "column’s word. Orange is how much it looked at a whole past reply.";

let hasNoMaps = false; // A pretrained model has none, and takes seconds to say so.

// `explained(signal)` asks for the same answer again, with its attention.
export async function explain(reply, candidates, explained) {
  const closed = new AbortController();
  const say = (text) => (byId("why-status").textContent = text);
  byId("why-reply").replaceChildren(userText("p", reply.text));
  byId("why-sources").replaceChildren(...sourcesOf(reply, candidates));
  byId("map").hidden = true;
  byId("why").onclose = () => closed.abort();
  byId("why").showModal();
  if (reply.kind !== "draft" || hasNoMaps) return say("");

  say("Finding which words the model looked at…");
  const answer = await explained(closed.signal).catch((error) => error);
  if (closed.signal.aborted) return;
  if (answer instanceof Error) return say(answer.message);
  const again = answer.replies.find(({ text }) => text === reply.text);
  if (!again) return say("The suggestions have changed since this one was made.");
  hasNoMaps = !again.attention;
  say(hasNoMaps ? "This kind of model does not show which words it looked at." : LEGEND);
  if (again.attention) showMap(again.attention);
}

function sourcesOf(reply, candidates) {
  const list = (title, items) => (items.length ? [element("h3", {}, title), element("ol", {}, ...items)] : []);
  const past = candidates.map(({ response, matched_message: matched }) =>
    element("li", {}, userText("p", response), matched && userText("p", `In reply to: ${matched}`, "note text")),
  );
  const others = reply.sources.filter((text) => !candidates.some(({ response }) => response === text));
  return [
    ...list(KINDS[reply.kind].drewOn, others.map((text) => userText("li", text))),
    ...list("Past replies to similar messages", reply.kind === "approved" ? [] : past),
  ];
}

function heatCell(weight, colour, what) {
  const cell = element("td", { title: `${what}: ${Math.round(100 * weight)}%` });
  cell.style.background = `rgb(${colour} / ${0.04 + 0.96 * weight})`;
  return cell;
}

function showMap({ reply_words: replyWords, message, candidates }) {
  const sources = candidates.map((source, n) => ({ ...source, title: `Past reply ${n + 1}`, whole: 1 }));
  if (message?.words.length) sources.unshift({ ...message, title: "Message", whole: 0 });
  const corner = () => element("td", { className: "corner" });
  const heading = (text, properties) => element("th", properties, element("span", {}, text));
  const row = (first, cellsOf) => element("tr", {}, first, ...sources.flatMap((s) => [...cellsOf(s), element("td")]));

  const head = [
    row(corner(), (s) => [heading(s.title, { scope: "colgroup", colSpan: s.words.length + s.whole })]),
    row(corner(), (s) => [...(s.whole ? ["(whole)"] : []), ...s.words].map((word) => heading(word, { scope: "col" }))),
  ];
  const body = replyWords.map((word, n) =>
    row(element("th", { scope: "row" }, word), (s) => [
      ...(s.whole ? [heatCell(s.sentence_weights[n], SENTENCE_COLOUR, `${word} ← ${s.title}`)] : []),
      ...s.word_weights[n].map((weight, k) => heatCell(weight, WORD_COLOUR, `${word} ← ${s.words[k]}`)),
    ]),
  );
  byId("attention").replaceChildren(element("thead", {}, ...head), element("tbody", {}, ...body));
  byId("map").hidden = false;
}
