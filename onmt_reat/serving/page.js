"use strict";

const SUGGESTIONS = 3;
const WORD_COLOUR = "29 95 194";
const SENTENCE_COLOUR = "224 112 16";
const byId = (id) => document.getElementById(id);
let latestQuestion = 0;

// Strings go in as text nodes, so nothing in a message or a reply is ever read as markup.
function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

function heatCell(weight, colour, what) {
  const cell = element("td", { title: `${what}: ${weight.toFixed(2)}` });
  cell.style.background = `rgb(${colour} / ${0.04 + 0.96 * weight})`;
  return cell;
}

function showAttention({ reply_words: replyWords, message, candidates }) {
  const sources = candidates.map((source, n) => ({ ...source, title: `Candidate ${n + 1}`, whole: 1 }));
  if (message?.words.length) sources.unshift({ ...message, title: "Message", whole: 0 });
  const gap = () => element("td", { className: "gap" });
  const heading = (word) => element("th", { scope: "col" }, element("span", {}, word));
  const row = (first, cellsOf) => element("tr", {}, first, ...sources.flatMap((s) => [...cellsOf(s), gap()]));

  byId("attention").replaceChildren(
    row(gap(), (s) => [element("th", { scope: "colgroup", colSpan: s.words.length + s.whole }, s.title)]),
    row(gap(), (s) => [...(s.whole ? ["(whole)"] : []), ...s.words].map(heading)),
    ...replyWords.map((word, n) =>
      row(element("th", { scope: "row" }, word), (s) => [
        ...(s.whole ? [heatCell(s.sentence_weights[n], SENTENCE_COLOUR, `${word} ← ${s.title}`)] : []),
        ...s.word_weights[n].map((weight, k) => heatCell(weight, WORD_COLOUR, `${word} ← ${s.words[k]}`)),
      ]),
    ),
  );
}

function show({ replies, candidates }) {
  const buttons = replies.map((reply) => {
    const human = reply.probability === null ? "" : `, ${Math.round(100 * reply.probability)}% human to the discriminator`;
    const sure = reply.confidence === null ? "" : `, confidence ${reply.confidence.toFixed(2)}`;
    const button = element("button", { type: "button" }, element("span", {}, reply.text));
    button.append(element("small", {}, `score ${reply.score.toFixed(2)}${sure}${human}`));
    button.onclick = () => {
      for (const other of buttons) other.setAttribute("aria-pressed", other === button);
      showAttention(reply.attention);
    };
    return button;
  });
  byId("replies").replaceChildren(...buttons);
  buttons[0].onclick();
  const items = candidates.map(({ response, matched_message: matched }) =>
    element("li", {}, response, element("small", {}, matched && `in reply to: ${matched}`)),
  );
  byId("candidates").replaceChildren(...(items.length ? items : ["No similar message was found."]));
}

async function ask(message) {
  const { beam_size: beamSize } = await (await fetch("health")).json();
  const response = await fetch("v1/replies", {
    method: "POST",
    headers: { "Content-Type": "application/json", Authorization: `Bearer ${byId("key").value}` },
    body: JSON.stringify({ messages: [message], n: Math.min(SUGGESTIONS, beamSize) }),
  });
  const body = await response.json();
  if (response.status === 401) {
    byId("key").hidden = false;
    throw new Error("This server needs its API key.");
  }
  if (!response.ok) throw new Error(body.error.message);
  return body[0];
}

byId("ask").onsubmit = async (event) => {
  event.preventDefault();
  const question = ++latestQuestion;
  const answer = await ask(byId("message").value).catch((error) => error);
  if (question !== latestQuestion) return;
  const problem = answer instanceof Error ? answer.message : answer.replies.length ? "" : "No reply is confident enough.";
  byId("answer").hidden = Boolean(problem);
  byId("status").textContent = problem || (answer.was_cut ? "Only the start of the message was read." : "");
  if (!problem) show(answer);
};
