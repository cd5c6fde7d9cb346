// Corrections: what an agent was told it got wrong.

import { act } from "./actions.js";
import { ask, askForText } from "./dialogs.js";
import { h } from "./dom.js";
import { plural } from "./format.js";
import { listView } from "./loading.js";
import { address } from "./route.js";
import { badge, button, empty, pageHeader, tabs, verbatim, when } from "./widgets.js";

const STATUSES = { pending: "Pending", promoted: "Made into rules", ignored: "Ignored" };
const TRIGGERS = { user: "you said", "tool-error": "tool error", "agent-error": "agent error" };

const header = ({ status = "pending" }) => [
  pageHeader(
    "Corrections",
    "What you had to tell an agent. It stays on this machine, and what it asks for waits in Review.",
  ),
  tabs(
    "Statuses",
    Object.entries(STATUSES).map(([name, label]) => [
      label,
      address("corrections", "", { status: name }),
      name === status,
    ]),
  ),
];

async function remove(id) {
  const warning = h("p.muted", null, "It goes for good, with any rule that was proposed from it.");
  if (await ask("Delete this correction?", warning, "Delete", "danger"))
    await act("correction/delete", { id }, "Deleted the correction");
}

function draw({ id, path, text, context, trigger, count, status, scope, last_seen: seen, rule }) {
  const revert = () => ["overheard/reopen", { id }];
  const isInReview = rule && status === "pending"; // what it asks for has been drafted already
  const propose = () =>
    askForText({
      name: `correction ${id}`,
      title: "Make a rule",
      about: "Word it as an agent should read it. It applies once you approve it.",
      confirmation: "Propose",
      text,
      save: (text, _, options) =>
        act("correction/promote", { id, text }, "Proposed a rule; approve it under Rules", {
          ...options,
          revert,
        }),
    });
  return h(
    "article.card.stack",
    null,
    h(
      ".row.small.muted",
      null,
      badge(TRIGGERS[trigger] ?? trigger, trigger === "user" ? "accent" : "warn"),
      count > 1 && badge(plural(count, "time")),
      h("span.grow.clip", null, scope.replace(/\/?corrections$/, "")),
      when(seen),
    ),
    h(".statement", null, verbatim(text)),
    context &&
      h("blockquote.muted", null, verbatim(trigger === "user" ? `In answer to: ${context}` : context)),
    h(
      ".row.wrap",
      null,
      isInReview && h("a.button.primary", { href: address("review") }, "Review it"),
      status !== "promoted" && button("Make a rule", propose, { kind: isInReview ? "" : "primary" }),
      status === "pending" &&
        button("Ignore", () => act("correction/ignore", { id }, "Ignored, with its repeats", { revert })),
      status === "promoted" && h("a.button", { href: address("rules") }, "See the rule"),
      path
        ? h("a.button.quiet", { href: address("memories", id) }, "Open note")
        : button("Delete", () => remove(id), { kind: "quiet" }),
    ),
  );
}

const nothing = () =>
  empty(
    "corrections",
    "No corrections here",
    "After `memtool install`, telling an agent “no, use pnpm” is recorded here.",
  );

export const openCorrections = () => listView("corrections", { header, draw, nothing });
