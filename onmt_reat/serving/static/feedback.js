// Tells the server what became of a suggestion, and shows the team's shares.

import { byId } from "./dom.js";
import { request } from "./server.js";
import { counted } from "./text.js";

function show({ counts, shares }) {
  const total = Object.keys(shares).reduce((sum, action) => sum + counts[action], 0);
  const percent = (action) => `${Math.round(100 * shares[action])}% ${action}`;
  byId("shares").textContent = total ? `Of ${counted(total, "suggestion")} so far: ${percent("sent")}, ${percent("edited")}` : "";
}

export const showShares = async () => show(await request("GET", "v1/feedback"));

export async function record(turns, { text, kind }, action, sent = null) {
  show(await request("POST", "v1/feedback", { turns, suggestion: text, kind, action, sent }));
}
