// Rules: proposed, approved, promoted into AGENTS.md, rejected or archived.

import { act, complain } from "./actions.js";
import { get, post } from "./api.js";
import { patchView } from "./compare.js";
import { ask, askForText } from "./dialogs.js";
import { h } from "./dom.js";
import { ago, plural } from "./format.js";
import { listView, loader } from "./loading.js";
import { address } from "./route.js";
import { badge, button, empty, pageHeader, tabs, verbatim } from "./widgets.js";

const GROUPS = {
  "": "Current",
  "proposed,changed": "To approve",
  "approved,promoted": "In force",
  rejected: "Rejected",
  archived: "Archived",
};
const STEPS = {
  proposed: { tone: "accent", actions: ["approve", "edit", "reject"] },
  changed: { tone: "warn", actions: ["approve", "edit", "reject"] },
  approved: { tone: "good", actions: ["edit", "archive"] },
  promoted: { tone: "good", actions: ["edit", "archive"] },
  rejected: { tone: "muted", actions: ["approve", "edit"] },
  archived: { tone: "muted", actions: ["approve", "edit"] },
};
const IN_FORCE = ["approved", "promoted"];
const ACTIONS = {
  approve: ["Approve", approve],
  edit: ["Edit", edit],
  reject: ["Reject", (rule) => retire(rule, "reject", "Rejected")],
  archive: ["Archive", (rule) => retire(rule, "archive", "Archived")],
  promote: ["Add to AGENTS.md", (rule) => promote(rule, false)],
  update: ["Update AGENTS.md", (rule) => promote(rule, false)],
  withdraw: ["Remove from AGENTS.md", (rule) => promote(rule, true)],
};

/** The hash makes sure that what is approved is the text that was on the page. */
async function approve({ id, hash }) {
  const { overlaps } = await get("rule", { id });
  const others = overlaps.map(({ text, similarity }) =>
    h("blockquote.verbatim", null, `${text} (${Math.round(100 * similarity)}% alike)`),
  );
  if (others.length && !(await ask("This rule overlaps another", others, "Approve anyway"))) return;
  const done = ({ superseded }) => [
    "Approved; agents get it from their next conversation",
    ...superseded.map((old) => `Superseded ${old}`),
  ];
  await act("rule/approve", { id, expected: hash }, done);
}

/** A rule with no path is a proposal on this machine, so there is no commit to undo. */
function retire({ id, path }, verb, done) {
  return act(`rule/${verb}`, { id }, done, { revert: () => !path && ["overheard/reopen", { id }] });
}

function edit(rule) {
  const { id } = rule;
  const wording = ({ body, hash }) => ({ text: body, version: hash });
  const done = ({ status }) =>
    IN_FORCE.includes(status) ? "Nothing was changed" : "Saved; it awaits your approval";
  const titled = rule.body === rule.text ? "" : `Agents get this under its title, “${rule.title}”. `;
  const revert = ({ hash }) => !rule.path && ["rule/edit", { id, text: rule.body, expected: hash }];
  return askForText({
    name: `rule ${id}`,
    title: "Edit the rule",
    about: `${titled}A changed rule has to be approved again.`,
    confirmation: "Save",
    ...wording(rule),
    save: (text, expected, options) => act("rule/edit", { id, text, expected }, done, { ...options, revert }),
    latest: async () => wording((await get("rule", { id })).rule),
  });
}

async function promote({ id }, remove) {
  const { file, diff } = await post("rule/promote", { id, remove, dry_run: true });
  if (diff && !(await ask("Change AGENTS.md?", [h("p.muted", null, file), patchView(diff)], "Write it")))
    return;
  const done = ({ file, diff }) =>
    diff ? `${remove ? "Removed from" : "Added to"} ${file}` : `${file} needed no change`;
  const revert = ({ diff }) => diff && ["rule/promote", { id, revert: true }];
  await act("rule/promote", { id, remove }, done, { revert });
}

/** What can be done to this repository's AGENTS.md depends on what that file holds. */
function promotionActions({ status, copies, paths }) {
  const [copy, inForce] = [copies.find(({ here }) => here), IN_FORCE.includes(status)];
  if (!copy) return inForce && !paths.length ? ["promote"] : [];
  return inForce && !copy.current ? ["update", "withdraw"] : ["withdraw"];
}

function copyNotice({ file, text, current }) {
  if (current) return h("p.small.muted", null, `Also in ${file}.`);
  return h(".banner.warn.stack", null, h("p", null, `${file} still tells agents:`), verbatim(text));
}

const header = ({ status = "" }) => [
  pageHeader(
    "Rules",
    "What agents are told at the start of every conversation. Only the text you approved is used.",
  ),
  tabs(
    "Statuses",
    Object.entries(GROUPS).map(([name, label]) => [
      label,
      address("rules", "", { status: name }),
      name === status,
    ]),
  ),
];

function sources({ id, sources: ids }) {
  const list = h(".stack");
  const quote = ({ id, path, text }) =>
    h("blockquote", null, verbatim(text), path && h("a.small", { href: address("memories", id) }, id));
  const load = loader(
    list,
    () => get("rule", { id }),
    (rule) => rule.sources.map(quote),
  );
  return h(
    "details.sources",
    { ontoggle: load },
    h("summary.muted", null, plural(ids.length, "source")),
    list,
  );
}

/** A team's rule is only approved or rejected here. Its text is the team's. */
function actionsFor(rule) {
  if (!rule.id.startsWith("@")) return [...promotionActions(rule), ...STEPS[rule.status].actions];
  if (rule.status === "archived") return [];
  return IN_FORCE.includes(rule.status)
    ? ["reject"]
    : rule.status === "rejected"
      ? ["approve"]
      : ["approve", "reject"];
}

function draw(rule) {
  const { tone } = STEPS[rule.status];
  const buttons = actionsFor(rule).map((name) => {
    const [label, run] = ACTIONS[name];
    return button(label, () => run(rule).catch(complain), { kind: name === "approve" ? "primary" : "" });
  });
  return h(
    "article.card.stack",
    null,
    h(
      ".row.wrap.small.muted",
      null,
      badge(rule.status === "changed" ? "changed since approval" : rule.status, tone),
      !rule.path && badge("only on this machine"),
      rule.id.startsWith("@") && badge(rule.id.split("/")[0], "accent"),
      rule.suggest_promotion && badge("often relevant: worth promoting", "accent"),
      rule.suggest_archiving && badge("long unused: still needed?", "warn"),
      h("span.grow.clip", null, rule.project ?? "Every project"),
      rule.hits > 0 && `${plural(rule.hits, "hit")}, last ${ago(rule.last_hit)}`,
    ),
    h(".statement", null, verbatim(rule.text)),
    rule.paths.length > 0 && h("p.small.muted", null, `Only with files that match ${rule.paths.join(", ")}.`),
    rule.copies.map(copyNotice),
    rule.sources.length > 0 && sources(rule),
    h(
      ".row.wrap",
      null,
      buttons,
      rule.path &&
        h("a.button.quiet", { href: address("memories", rule.id, { mode: "history" }) }, "History"),
    ),
  );
}

const nothing = () =>
  empty(
    "rules",
    "No rules here",
    "Rules grow out of corrections, or you can save a note of the type `rule`.",
  );

export const openRules = () => listView("rules", { header, draw, nothing });
