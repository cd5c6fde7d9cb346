// Small parts that several views share.

import { h } from "./dom.js";
import { ago, moment, number } from "./format.js";
import { icon } from "./icons.js";

const DOUBLE_CLICK_MILLISECONDS = 500;
let secondClick;

/** Call it when the page is about to change under the pointer, where a double click would hit something new. */
export function ignoreSecondClick() {
  const { classList } = document.body;
  classList.add("settling");
  clearTimeout(secondClick);
  secondClick = setTimeout(() => classList.remove("settling"), DOUBLE_CLICK_MILLISECONDS);
}

/** A button that takes no second click until its action has ended. `kind` is a list of classes. */
export function button(label, action, { kind = "", symbol, title } = {}) {
  async function onclick(event) {
    if (element.ariaBusy === "true") return;
    element.ariaBusy = "true";
    try {
      await action(event);
    } finally {
      element.ariaBusy = "false";
    }
  }
  const attributes = { type: "button", title, "aria-label": label ? null : title, onclick };
  const element = h(`button.button${kind && `.${kind}`}`, attributes, symbol && icon(symbol), label);
  return element;
}

export const iconButton = (symbol, title, action) =>
  button("", action, { kind: "quiet.square", symbol, title });

export const badge = (text, tone = "muted") => h(`span.badge.${tone}`, null, text);

export const count = (value) => h("span.count", null, number(value));

export const when = (time) => h("time", { datetime: time, title: moment(time) }, ago(time));

/** Text in which `backticks` mark a command. */
export const withCode = (text) =>
  text.split("`").map((part, index) => (index % 2 ? h("code", null, part) : part));

// Changes of direction, and Unicode's tags: with them, a person would approve other words than they read.
const UNSEEN = /[\u202a-\u202e\u2066-\u2069\u{e0000}-\u{e007f}]/gu;

/** Text that an agent will be given: all of it is shown, and only headings and code are styled. */
export function verbatim(text) {
  const pieces = text.replace(UNSEEN, "\ufffd").split(/^#{1,6} +(.+)\n*|`([^`\n]+)`/m);
  const styled = (piece, index) =>
    piece && (index % 3 ? h(index % 3 === 1 ? "strong" : "code", null, piece) : piece);
  return h("p.verbatim", null, pieces.map(styled));
}

export const empty = (symbol, title, advice, ...actions) =>
  h(".empty", null, icon(symbol), h("h2", null, title), h("p", null, withCode(advice)), actions);

export const pageHeader = (title, about, ...actions) =>
  h("header.row.wrap", null, h(".grow", null, h("h1", null, title), h("p", null, about)), actions);

export const card = (title, ...content) => h("section.card.stack", null, h("h2", null, title), content);

/** `choices` are `[label, address, isCurrent]`. */
export function tabs(label, choices) {
  const links = choices.map(([text, href, current]) => h("a", { href, "aria-current": current }, text));
  return h("nav.tabs", { "aria-label": label }, links);
}

/** `choices` are `[value, label]`. */
export function select(label, choices, chosen, onchange) {
  const options = choices.map(([value, text]) => h("option", { value, selected: value === chosen }, text));
  return h("select", { "aria-label": label, onchange: (event) => onchange?.(event.target.value) }, options);
}

export function searchBox(label, attributes, key) {
  const input = h("input", { type: "search", placeholder: label, "aria-label": label, ...attributes });
  return { input, element: h(".search", null, icon("search"), input, key && h("kbd", null, key)) };
}

/** A bar whose `parts` are `[fraction, tone]`. */
export const meter = (...parts) =>
  h(
    ".meter",
    null,
    parts.map(([share, tone]) => h(`span.${tone}`, { style: { width: `${100 * share}%` } })),
  );
