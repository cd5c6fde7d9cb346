// Showing how texts differ.

import { h } from "./dom.js";

const TONES = { "+": ".added", "-": ".removed", "@": ".muted" };
const MOST_LINES = 3000;
const MOST_COMPARISONS = 4_000_000;

/** A unified diff, without its file names. */
export function patchView(patch) {
  if (!patch) return h("p.muted", null, "The text did not change.");
  return diffLines(patch.slice(Math.max(patch.search(/^@@/m), 0)));
}

export function diffLines(text) {
  const lines = text.trimEnd().split("\n");
  const rows = lines.slice(0, MOST_LINES).map((line) => h(`div${TONES[line[0]] ?? ""}`, null, line || " "));
  return h("pre.patch", null, rows, lines.length > MOST_LINES && h(".muted", null, "… and more"));
}

/** `sides` are two of `{ title, text, action }`. What one side has and the other lacks is marked. */
export function sideBySide(...sides) {
  const words = sides.map(
    ({ text }) => (text ?? "").trimEnd().match(/\s+|\p{Script=Han}|[\p{L}\p{N}]+|\S/gu) ?? [],
  );
  const shared = sharedPlaces(...words);
  const columns = sides.map(({ title, text, action }, side) => {
    const content =
      text === null
        ? h(".muted", null, "Deleted, or not text.")
        : h("div", null, marked(words[side], shared[side]));
    return h(
      "section.stack",
      null,
      h("h3.clip", null, title),
      h("pre.patch", { tabindex: 0 }, content),
      action && h("div", null, action),
    );
  });
  const element = h(".sides", null, columns);
  requestAnimationFrame(() => element.querySelectorAll("pre").forEach(scrollToFirstMark));
  return element;
}

function scrollToFirstMark(text) {
  const mark = (text.querySelector("mark") ?? text.closest(".sides").querySelector("mark"))?.offsetTop ?? 0;
  if (mark > text.clientHeight - 40) text.scrollTop = mark - text.clientHeight / 2;
}

/** For each of two lists, the places of their longest common subsequence; of long lists, only their ends. */
function sharedPlaces(a, b) {
  const shared = [new Set(), new Set()];
  const share = (i, j) => [i, j].forEach((place, side) => shared[side].add(place));
  let [start, endA, endB] = [0, a.length, b.length];
  for (; start < endA && start < endB && a[start] === b[start]; start++) share(start, start);
  while (endA > start && endB > start && a[endA - 1] === b[endB - 1]) share(--endA, --endB);
  const [rows, columns] = [endA - start, endB - start];
  if (rows * columns > MOST_COMPARISONS) return shared;
  const lengths = Array.from({ length: rows + 1 }, () => new Uint16Array(columns + 1));
  for (let i = rows - 1; i >= 0; i--) {
    for (let j = columns - 1; j >= 0; j--) {
      const same = a[start + i] === b[start + j];
      lengths[i][j] = same ? lengths[i + 1][j + 1] + 1 : Math.max(lengths[i + 1][j], lengths[i][j + 1]);
    }
  }
  for (let [i, j] = [0, 0]; i < rows && j < columns;) {
    if (a[start + i] === b[start + j]) share(start + i++, start + j++);
    else if (lengths[i + 1][j] >= lengths[i][j + 1]) i++;
    else j++;
  }
  return shared;
}

/** The words as runs of text and of marks. A space between two marked words joins them. */
function marked(words, shared) {
  const runs = [];
  words.forEach((word, place) => {
    const isOwn = word.trim() ? !shared.has(place) : !shared.has(place - 1) && !shared.has(place + 1);
    if (runs.at(-1)?.isOwn === isOwn) runs.at(-1).text += word;
    else runs.push({ isOwn, text: word });
  });
  return runs.map(({ isOwn, text }) => (isOwn ? h("mark", null, text) : text));
}
