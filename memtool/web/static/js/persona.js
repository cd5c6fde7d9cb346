// Persona: the short note that tells an agent how you work.

import { act } from "./actions.js";
import { get } from "./api.js";
import { h } from "./dom.js";
import { loader } from "./loading.js";
import { prose } from "./prose.js";
import { address } from "./route.js";
import { button, empty, pageHeader } from "./widgets.js";

const ABOUT = "How you work, gathered from your preferences and approved rules. Your own edits are kept.";

const build = (label) =>
  button(
    label,
    () =>
      act("persona", {}, ({ changed }) =>
        changed ? "The persona is up to date" : "There was nothing to add",
      ),
    { kind: "primary" },
  );

function draw({ note, stale }) {
  if (!note) {
    const advice = stale
      ? "It can be built now, from what you have saved."
      : "Save a few notes of the type `preference`, or approve some rules, and it is built from them.";
    return [
      pageHeader("Persona", ABOUT),
      empty("persona", "No persona yet", advice, stale && build("Build it")),
    ];
  }
  return [
    pageHeader(
      "Persona",
      ABOUT,
      h("a.button", { href: address("memories", note.id, { mode: "edit" }) }, "Edit"),
    ),
    stale &&
      h(
        ".banner.accent.row",
        null,
        h("span.grow", null, "Your preferences or rules have changed since."),
        build("Refresh"),
      ),
    h("article.card", null, prose(note.tree)),
  ];
}

export function openPersona() {
  const element = h(".page");
  const refresh = loader(element, () => get("persona"), draw);
  return { element, show: refresh, refresh };
}
