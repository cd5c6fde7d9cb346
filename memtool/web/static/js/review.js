// Review: what waits for a person's decision.

import { act } from "./actions.js";
import { get } from "./api.js";
import { sideBySide } from "./compare.js";
import { askForText } from "./dialogs.js";
import { h } from "./dom.js";
import { plural } from "./format.js";
import { listView } from "./loading.js";
import { address } from "./route.js";
import { badge, button, empty, pageHeader, tabs, verbatim } from "./widgets.js";

const KINDS = {
  pending: { tab: "Pending", label: "pending memory", tone: "accent" },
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

/** The card goes at once, since looking for pairs again takes seconds in a large vault. */
async function decide(verdict, item, body = {}, options = {}) {
  const card = document.getElementById(`item-${item.id}`);
  const done = ({ outcome, effects }) => [outcome, ...effects];
  const decision = await act(`review/${verdict}`, { id: item.id, ...body }, done, {
    ...options,
    onundone: () => card?.removeAttribute("hidden"),
  });
  if (decision && card) {
    (card.nextElementSibling ?? card.previousElementSibling)?.focus({ preventScroll: true });
    card.hidden = true;
  }
  return decision;
}

function header({ kind = "" }) {
  const choices = Object.entries({ "": { tab: "All" }, ...KINDS });
  return [
    pageHeader(
      "Review",
      "Nothing guessed becomes a memory, and nothing kept twice is dropped, until you say so.",
    ),
    tabs(
      "Kinds",
      choices.map(([name, { tab }]) => [tab, address("review", "", { kind: name }), name === kind]),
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
  const [fields, replaced] = [fieldLines(item.fields), item.supersedes];
  return [
    h(".statement", null, verbatim(titled(item.title, item.text))),
    fields.length > 0 && h("p.small.muted", null, fields.join(" · ")),
    replaced.length > 0 && [
      h("p", null, `Accepting it supersedes ${plural(replaced.length, "note")}:`),
      replaced.map(retired),
    ],
    h(
      ".row.wrap",
      null,
      button("Accept", () => decide("accept", item), { kind: "primary" }),
      item.kind === "pending" && editing(item, "Edit"),
      button("Reject", () => decide("reject", item)),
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

function draw(item) {
  const { label, tone, about } = KINDS[item.kind];
  const likeness =
    item.similarity && h("span.small.muted", null, `${Math.round(100 * item.similarity)}% alike`);
  return h(
    "article.card.stack",
    { id: `item-${item.id}`, tabindex: -1 },
    h(
      ".row",
      null,
      badge(label, tone),
      item.sensitive && badge("sensitive", "warn"),
      h("span.grow", null, about ?? noteLink(item.note)),
      likeness,
    ),
    ["pending", "captured"].includes(item.kind) ? single(item) : pair(item),
  );
}

const nothing = () =>
  empty(
    "check",
    "Nothing to review",
    "Memories from `memtool extract`, near-duplicates and clashes from a sync wait here.",
  );

export const openReview = () => listView("review", { header, draw, nothing });
