// Starts the two views, and switches between them.

import { loadAnswers, startAnswers } from "./answers.js";
import { resumeConversation, startConversation } from "./conversation.js";
import { byId, isTouch } from "./dom.js";
import { showShares } from "./feedback.js";
import { whenKeyIsAccepted } from "./server.js";
import { directionOf } from "./text.js";

const showsAnswers = () => location.hash === "#answers";
// A failure here would only repeat what the agent's own next request says.
const refreshShares = () => showShares().catch(() => {});

function showView() {
  const view = showsAnswers() ? "answers" : "conversation";
  for (const link of document.querySelectorAll("nav a")) {
    const isShown = link.hash === `#${view}`;
    link.ariaCurrent = isShown ? "page" : null;
    byId(`${link.hash.slice(1)}-view`).hidden = !isShown;
  }
  if (showsAnswers()) loadAnswers();
  if (!isTouch) byId(showsAnswers() ? "questions" : "message").focus();
}

document.addEventListener("input", ({ target }) => {
  if (target.matches("textarea")) target.dir = directionOf(target.value);
});
addEventListener("hashchange", showView);
whenKeyIsAccepted(() => {
  refreshShares();
  if (showsAnswers()) showView();
  else resumeConversation();
});
startConversation();
startAnswers();
showView();
refreshShares();
