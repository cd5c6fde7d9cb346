// Review: what waits for a person's decision.

import { act, complain, toast } from "./actions.js";
import { get, post } from "./api.js";
import { diffLines, sideBySide } from "./compare.js";
import { askForText } from "./dialogs.js";
import { h, isPageKey } from "./dom.js";
import { plural, sentence } from "./format.js";
import { listView } from "./loading.js";
import { address, go } from "./route.js";
import { badge, button, empty, pageHeader, tabs, verbatim } from "./widgets.js";

const KINDS = {
  pending: { tab: "Pending", label: "pending memory", tone: "accent" },
  rule: { tab: "Rules", label: "proposed rule", tone: "accent" },
  stale: { tab: "Stale", label: "stale memory", tone: "warn" },
  duplicate: {
    tab: "Duplicates",
    label: "duplicate",
    tone: "muted",
    about: "These say much the same. The one you keep takes over the other’s tags and links.",
  },
  contradiction: {
    tab: "Contradictions",
    label: "contradiction",
    tone: "warn",
    about: "These may disagree. The one you keep supersedes the other.",
  },
  clash: { tab: "Clashes", label: "sync clash", tone: "bad" },
  captured: { tab: "Captured", label: "captured entry", tone: "muted" },
};

const noteLink = (id) => h("a", { href: address("memories", id) }, id);

const cards = () => [...document.querySelectorAll("article[data-item]:not([hidden])")];
const beside = (card, step) => cards()[cards().indexOf(card) + step];
const selected = new Set(); // the ids of ticked items, which outlive a redrawing
let focused = null; // the id of the card that keys act on

/** The card goes at once, since looking for pairs again takes seconds in a large vault. */
async function decide(verdict, item, body = {}, options = {}) {
  const card = document.getElementById(`item-${item.id}`);
  const done = ({ outcome, effects }) => [outcome, ...effects];
  const decision = await act(`review/${verdict}`, { id: item.id, ...body }, done, {
    ...options,
    revert: () => item.local && ["overheard/reopen", { id: item.note }],
    onundone: () => card?.removeAttribute("hidden"),
  });
  if (decision && card) {
    (beside(card, 1) ?? beside(card, -1))?.focus({ preventScroll: true });
    card.hidden = true;
  }
  return decision;
}

/** One after the other, each in a commit of its own. It stops at the first that fails. */
async function acceptSelected() {
  const ids = cards()
    .map((card) => card.dataset.item)
    .filter((id) => selected.has(id));
  if (!ids.length) return void toast("Tick the items to accept first", "warn");
  const outcomes = [];
  try {
    for (const id of ids) outcomes.push((await post("review/accept", { id })).outcome);
  } catch (error) {
    complain(error);
  }
  if (outcomes.length) toast(`Accepted ${plural(outcomes.length, "item")}`);
  dispatchEvent(new Event("vaultchange"));
}

function selectAll() {
  const boxes = cards().flatMap((card) => [...card.querySelectorAll("input[type=checkbox]")]);
  const wanted = boxes.some((box) => !box.checked);
  for (const box of boxes) if (box.checked !== wanted) box.click();
}

/** Keys decide only the card that has the focus, and one that is held down decides nothing more. */
function onkeydown(event) {
  if (!isPageKey(event) || !cards().length) return;
  const card = event.target.closest("article[data-item]");
  const step = { j: 1, k: -1 }[event.key];
  if (step) (card ? beside(card, step) : cards()[0])?.focus();
  else if (!event.repeat && /^[aerx]$/.test(event.key))
    card?.querySelector(`[data-key=${event.key}]`)?.click();
  else return;
  event.preventDefault();
}

/** Mark the control that a key presses. */
function keyed(key, element) {
  element.dataset.key = key;
  return element;
}

function header({ kind = "", scope = "" }) {
  const choices = Object.entries({ "": { tab: "All" }, ...KINDS });
  return [
    pageHeader(
      "Review",
      "All that waits for you, best first. Keys: j and k move, a accepts, e edits, r rejects, x ticks.",
    ),
    tabs(
      "Kinds",
      choices.map(([name, { tab }]) => [tab, address("review", "", { kind: name, scope }), name === kind]),
    ),
    h(
      ".row.wrap",
      null,
      h("input.grow", {
        type: "search",
        value: scope,
        placeholder: "Only this project or folder",
        "aria-label": "Scope",
        onchange: ({ target }) => go(address("review", "", { kind, scope: target.value.trim() })),
      }),
      button("Select all", selectAll),
      button("Accept selected", acceptSelected),
    ),
  ];
}

/** An item's id changes with its text, so it serves as the version. */
function editing(item, label) {
  const wording = ({ id, text, other_text: other }) => ({ text: text ?? other ?? "", version: id });
  const isSame = ({ note, other }) => note === item.note && (item.kind !== "clash" || other === item.other);
  return button(label, () =>
    askForText({
      name: `review ${item.note}`,
      title: "Edit and accept",
      about: "What you save here is accepted in its place.",
      confirmation: "Accept",
      ...wording(item),
      save: (text, id, options) => decide("accept", { id }, { text }, options),
      latest: async () => wording((await get("review", { kind: item.kind, limit: 200 })).items.find(isSame)),
    }),
  );
}

/** A note's title and text. A title that only repeats the text is left out. */
function titled(title, text) {
  const opening = (text ?? "").replace(/^\s*#* */, "");
  return !title || text === null || opening.startsWith(title) ? text : `# ${title}\n\n${text}`;
}

const fieldLines = (fields) => Object.entries(fields).map(([key, value]) => `${key}: ${value}`);

function retired({ id, title, text, protected: isProtected }) {
  const about = h("p.small", null, noteLink(id), " ", isProtected && badge("protected", "good"));
  return h("blockquote", null, verbatim(titled(title, text)), about);
}

function single(item) {
  const [fields, replaced, isStale] = [fieldLines(item.fields), item.supersedes, item.kind === "stale"];
  return [
    h(item.team ? ".whole-file" : ".statement", null, verbatim(titled(item.title, item.text))),
    isStale && diffLines(item.other_text.replace(/^--- .*\n\+\+\+ .*\n/gm, "")),
    item.quotes.slice(0, 5).map((quote) => h("blockquote.muted", null, verbatim(`You said: ${quote}`))),
    fields.length > 0 && h("p.small.muted", null, fields.join(" · ")),
    replaced.length > 0 && [
      h("p", null, `Accepting it supersedes ${plural(replaced.length, "note")}:`),
      replaced.map(retired),
    ],
    h(
      ".row.wrap",
      null,
      keyed(
        "a",
        button(isStale ? "Still true" : "Accept", () => decide("accept", item), { kind: "primary" }),
      ),
      !(item.team && item.kind === "rule") && keyed("e", editing(item, "Edit")),
      keyed(
        "r",
        button(isStale ? "Archive" : "Reject", () => decide("reject", item)),
      ),
    ),
  ];
}

function pair(item) {
  const keeping = (keep, text) =>
    button(text === null ? "Delete it" : "Keep this one", () => decide("accept", item, { keep }));
  const isClash = item.kind === "clash";
  const whole = (title, text, fields) =>
    isClash ? text : [titled(title, text).trimEnd(), fieldLines(fields).join("\n")].join("\n\n");
  return [
    sideBySide(
      {
        title: isClash ? "In the note" : noteLink(item.note),
        text: whole(item.title, item.text, item.fields),
        action: keeping("first", item.text),
      },
      {
        title: isClash ? "The other version" : noteLink(item.other),
        text: whole(item.other_title, item.other_text, item.other_fields),
        action: keeping("second", item.other_text),
      },
    ),
    h(
      ".row.wrap.ruled",
      null,
      button("Keep both", () => decide("reject", item)),
      isClash && editing(item, "Write my own"),
    ),
  ];
}

function origin({ local, note, kind }) {
  if (local) return "Only on this machine until you accept it";
  return noteLink(kind === "clash" ? note.replace(/\.md$/i, "") : note);
}

function draw(item) {
  const { label, tone, about } = KINDS[item.kind];
  const likeness =
    item.similarity && h("span.small.muted", null, `${Math.round(100 * item.similarity)}% alike`);
  const isSingle = ["pending", "rule", "stale", "captured"].includes(item.kind);
  const tick = h("input", {
    type: "checkbox",
    "aria-label": "Select",
    checked: selected.has(item.id),
    onchange: () => selected[tick.checked ? "add" : "delete"](item.id),
  });
  // Drawing the list again drops the focus, which keys need.
  const refocus = () =>
    document.activeElement === document.body &&
    document.getElementById(`item-${focused}`)?.focus({ preventScroll: true });
  if (item.id === focused) queueMicrotask(refocus);
  return h(
    "article.card.stack",
    { id: `item-${item.id}`, "data-item": item.id, tabindex: -1, onfocusin: () => (focused = item.id) },
    h(
      ".row",
      null,
      item.routine && keyed("x", tick),
      badge(item.team && item.kind === "pending" ? "proposal" : label, tone),
      item.sensitive && badge("sensitive", "warn"),
      item.team && badge(`@${item.team}`, "accent"),
      h("span.grow", null, about ?? origin(item)),
      likeness,
    ),
    item.team && h("p.banner.accent", null, sentence(item.summary)),
    isSingle ? single(item) : pair(item),
  );
}

const nothing = () =>
  empty(
    "check",
    "Nothing to review",
    "Your corrections, proposed memories and rules, near-duplicates and clashes from a sync wait here.",
  );

export function openReview() {
  addEventListener("keydown", onkeydown);
  const close = () => removeEventListener("keydown", onkeydown);
  return { ...listView("review", { header, draw, nothing }), close };
}
