// What the views share: elements, a question to the agent, the clipboard, and the tab's memory.

import { directionOf } from "./text.js";

export const byId = (id) => document.getElementById(id);
export const isTouch = matchMedia("(pointer: coarse)").matches;

// Strings go in as text nodes, so nothing in a message or a reply is ever read as markup.
export function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.filter(Boolean));
  return node;
}

export const userText = (tag, text, className = "text") => element(tag, { className, dir: directionOf(text) }, text);

export const button = (label, className, onclick) => element("button", { type: "button", className, onclick }, label);

export function setText(box, text) {
  box.value = text;
  box.dispatchEvent(new Event("input", { bubbles: true }));
}

export function confirmed({ title, text, yes, no }) {
  const dialog = byId("confirm");
  for (const [part, words] of Object.entries({ title, text, yes, no })) byId(`confirm-${part}`).textContent = words;
  byId("confirm-text").dir = directionOf(text);
  dialog.returnValue = "no";
  dialog.showModal();
  return new Promise((resolve) => (dialog.onclose = () => resolve(dialog.returnValue === "yes")));
}

// Browsers withhold the clipboard API on plain HTTP and in other sites' frames.
export async function copied(box) {
  const text = box.value.trim();
  try {
    await navigator.clipboard.writeText(text);
    return true;
  } catch {
    const start = box.value.indexOf(text);
    box.focus();
    box.setSelectionRange(start, start + text.length);
    return document.execCommand("copy");
  }
}

// It lasts until the tab closes. A frame may be denied it, and then a reload starts afresh.
export function recall(name) {
  try {
    return JSON.parse(sessionStorage.getItem(name));
  } catch {
    return null;
  }
}

export function remember(name, value) {
  try {
    sessionStorage.setItem(name, JSON.stringify(value));
  } catch {}
}
