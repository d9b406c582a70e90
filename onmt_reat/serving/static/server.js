// Requests. Each failure becomes an error whose message an agent can act on.

import { byId, recall, remember } from "./dom.js";

const SECONDS_TO_WAIT = 60;
const GONE = "The server cannot be reached. It may have stopped, or you may be offline.";
const REASONS = {
  403: "The server does not take requests from this address.",
  413: "That is too long for the server.",
  500: "The server could not do that. Its log says why.",
  502: GONE,
  503: "The server is busy. Try again in a moment.",
  504: GONE,
};

let key = recall("key") ?? "";

export class KeyNeeded extends Error {}

export async function request(method, path, body, cancelled) {
  const late = new AbortController();
  const timer = setTimeout(() => late.abort(), 1000 * SECONDS_TO_WAIT);
  const offered = key;
  let response, text;
  try {
    response = await fetch(path, {
      method,
      // A header holds bytes, and the server compares those of UTF-8.
      headers: {
        "Content-Type": "application/json",
        ...(key && { Authorization: `Bearer ${String.fromCharCode(...new TextEncoder().encode(key))}` }),
      },
      body: body && JSON.stringify(body),
      signal: AbortSignal.any([late.signal, cancelled].filter(Boolean)),
    });
    text = await response.text();
  } catch {
    throw new Error(late.signal.aborted ? `The server did not answer within ${SECONDS_TO_WAIT} seconds.` : GONE);
  } finally {
    clearTimeout(timer);
  }
  if (response.status === 401) throw askForKey(offered);
  if (response.status in REASONS) throw new Error(REASONS[response.status]);
  let found;
  try {
    found = response.status === 204 ? null : JSON.parse(text);
  } catch {
    throw new Error(`Something other than the server answered (HTTP ${response.status}). You may need to sign in again.`);
  }
  if (!response.ok) throw new Error(`The server refused: ${found?.error?.message ?? `HTTP ${response.status}`}.`);
  return found;
}

function askForKey(offered) {
  const reason = offered ? "That API key is wrong." : "This server needs its API key.";
  if (offered === key) {
    byId("key-form").hidden = false;
    byId("key-reason").textContent = `${reason} Whoever runs the server has it.`;
    byId("key").focus();
    byId("key").select();
  }
  return new KeyNeeded(reason);
}

export function whenKeyIsAccepted(goOn) {
  byId("key-form").onsubmit = async (event) => {
    event.preventDefault();
    key = byId("key").value.trim();
    byId("key-reason").textContent = "";
    try {
      await request("GET", "v1/models");
    } catch (error) {
      if (!(error instanceof KeyNeeded)) byId("key-reason").textContent = error.message;
      return;
    }
    remember("key", key);
    byId("key-form").hidden = true;
    goOn();
  };
}
