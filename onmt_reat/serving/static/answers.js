// Lists, adds, changes and removes the team's approved answers.

import { button, byId, confirmed, element, setText, userText } from "./dom.js";
import { request } from "./server.js";
import { counted } from "./text.js";

const MOST_SHOWN = 50;
const MOST_QUESTIONS_SHOWN = 5;

let answers = [];
let editedId = null;

// Does `work`, and says how it went.
async function attempt(work, success = "") {
  byId("answers-problem").textContent = byId("answers-status").textContent = "";
  try {
    await work();
    byId("answers-status").textContent = success;
    answers = (await request("GET", "v1/answers")).reverse();
    showList();
  } catch (error) {
    byId("answers-problem").textContent = error.message;
    byId("answers-problem").scrollIntoView({ block: "nearest" });
  }
}

function fillForm({ id = null, questions = [], answer = "" }) {
  editedId = id;
  setText(byId("questions"), questions.join("\n"));
  setText(byId("answer"), answer);
  byId("answer-form-title").textContent = id === null ? "Add an answer" : "Edit this answer";
  byId("stop-editing").hidden = !answer && !questions.length;
}

function item(approved) {
  const { id, answer, questions } = approved;
  const edit = () => {
    fillForm(approved);
    byId("answer").focus();
  };
  const remove = async () => {
    if (!(await confirmed({ title: "Remove this answer?", text: answer, yes: "Remove", no: "Keep" }))) return;
    await attempt(() => request("DELETE", `v1/answers/${id}`), "Removed.");
    if (editedId === id) editedId = null;
    byId("search").focus({ preventScroll: true });
  };
  const more = questions.length - MOST_QUESTIONS_SHOWN;
  const lines = [...questions.slice(0, MOST_QUESTIONS_SHOWN), ...(more > 0 ? [`and ${more} more`] : [])];
  return element(
    "li",
    { className: "card" },
    userText("p", answer),
    element("ul", { className: "note", ariaLabel: "Questions" }, ...lines.map((line) => userText("li", line))),
    element("div", { className: "row" }, button("Edit", "", edit), button("Remove", "plain last", remove)),
  );
}

function showList() {
  const sought = byId("search").value.trim().toLowerCase();
  const found = answers.filter(({ answer, questions }) => [answer, ...questions].join("\n").toLowerCase().includes(sought));
  const shown = found.slice(0, MOST_SHOWN);
  byId("answer-list").replaceChildren(...shown.map(item));
  byId("answer-count").textContent = answers.length
    ? `Showing ${shown.length} of ${counted(answers.length, "answer")}.`
    : "There are none yet. Add the answers that your team gives most often.";
}

export const loadAnswers = () => attempt(() => {});

// A reply from the conversation, to be checked before it reaches every customer.
export function propose(question, answer) {
  fillForm({ questions: [question.replace(/\s+/g, " ")], answer });
  byId("answer-form-title").textContent = "Take out this customer’s details, then save";
  location.hash = "answers";
}

export function startAnswers() {
  byId("search").oninput = showList;
  byId("stop-editing").onclick = () => {
    fillForm({});
    byId("questions").focus();
  };
  let isSaving = false;
  byId("answer-form").onsubmit = async (event) => {
    event.preventDefault();
    if (isSaving) return;
    isSaving = true;
    const questions = byId("questions").value.split("\n").filter((line) => line.trim());
    const [method, path] = editedId === null ? ["POST", "v1/answers"] : ["PUT", `v1/answers/${editedId}`];
    const save = async () => {
      byId("save-answer").textContent = "Saving…";
      await request(method, path, { questions, answer: byId("answer").value });
      fillForm({});
    };
    await attempt(save, "Saved. It can be suggested from the next message on.");
    byId("save-answer").textContent = "Save answer";
    isSaving = false;
  };
}
