// Blanks, and the direction of a text.

// A word or a few in square brackets, unless they are a Markdown link's.
const BLANK = /\[\p{L}[\p{L}\p{M} _-]{0,30}\](?!\()/gu;
const LONGEST_FILLING = 60;
const RIGHT_TO_LEFT = /[\p{sc=Arabic}\p{sc=Hebrew}\p{sc=Syriac}\p{sc=Thaana}\p{sc=Nko}\p{sc=Adlam}]/u;

export const blanksIn = (text) =>
  Array.from(text.matchAll(BLANK), ({ 0: name, index }) => ({ name, start: index, end: index + name.length }));

export const aroundBlanks = (text) => text.split(BLANK);

// By most of its words. The browser goes by the first, which is often a blank or a brand.
export function directionOf(text) {
  const words = text.replace(BLANK, " ").match(/[\p{L}\p{M}]+/gu) ?? [];
  const leftward = words.filter((word) => RIGHT_TO_LEFT.test(word)).length;
  return leftward && 2 * leftward >= words.length ? "rtl" : "ltr";
}

// Whether `sent` is the suggestion with nothing changed but its blanks.
export function onlyFilled(suggestion, sent) {
  const [first, ...parts] = aroundBlanks(suggestion.trim());
  let ends = new Set(sent.startsWith(first) ? [first.length] : []);
  for (const part of parts) {
    const starts = [...ends].flatMap((end) => Array.from({ length: LONGEST_FILLING }, (_, n) => end + n + 1));
    ends = new Set(starts.filter((start) => sent.startsWith(part, start)).map((start) => start + part.length));
  }
  return ends.has(sent.length);
}

export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
