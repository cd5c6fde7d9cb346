// One note: its text, properties and links, and what can be done to it.

import { act, toast } from "./actions.js";
import { exact, get } from "./api.js";
import { patchView } from "./compare.js";
import { ask } from "./dialogs.js";
import { debounced, fill, h } from "./dom.js";
import { plural } from "./format.js";
import { historyPanel } from "./history.js";
import { icon } from "./icons.js";
import { picturesLoaded } from "./images.js";
import { loader } from "./loading.js";
import { inline, prose, scrollToLine } from "./prose.js";
import { address, go } from "./route.js";
import { badge, button, iconButton, select, tabs } from "./widgets.js";

/** `here(id, extra)` is an address that keeps the list as it is. */
export function openNote(id, here, withHistory) {
  const element = h("article.note");
  let [past, shown] = [null, 0];

  /** A note that is not there may have a history, which is then all there is to show. */
  async function read() {
    try {
      return await get("note", { id: exact(id) });
    } catch (error) {
      const history = error.kind === "not-found" && get("history", { id: exact(id), limit: 1 });
      const latest = history && (await history.catch(() => null))?.items[0];
      if (!latest) throw error;
      return { gone: latest.changes[0], title: id.split("/").at(-1) };
    }
  }

  function draw(note) {
    if (element.isConnected) document.title = `${note.title} · memtool`;
    const hasPast = withHistory || note.gone;
    past = hasPast ? (past ?? historyPanel(note.gone ? id : fileOf(note))) : null;
    if (note.gone) return absence(note, here, past.element);
    return [
      toolbar(note, here, withHistory),
      h(".sheet.stack", null, heading(note, here), past?.element ?? content(note, here)),
    ];
  }

  const load = loader(element, read, draw);
  const refresh = () => load().then(() => past?.refresh());

  /** Return to `top`, where the reader was, or else go to the anchor `at`. */
  async function show(at, top) {
    const turn = ++shown;
    const asking =
      at && top === undefined && get("note/place", { id: exact(id), at }).catch((error) => ({ error }));
    const [place] = await Promise.all([asking, refresh()]);
    if (place || top) await picturesLoaded();
    if (turn !== shown || !element.isConnected) return;
    if (top !== undefined) element.parentElement.scrollTop = top;
    else if (place?.error) toast(place.error.message, "warn");
    else if (place && !scrollToLine(element, place.line)) element.parentElement.scrollTop = 0;
  }

  return { element, refresh, show };
}

function absence({ title, gone }, here, history) {
  const now = fileOf(gone);
  const said =
    gone.action === "moved"
      ? ["This note was moved to ", h("a", { href: here(now) }, now), "."]
      : "This note was deleted. Restoring one of its versions brings it back.";
  return [
    h("header.toolbar.row", null, backToList(here), h("h2", null, "History")),
    h(".sheet.stack", null, h("h1.title", null, title), h("p.banner.warn", null, said), history),
  ];
}

const backToList = (here) =>
  h("a.button.quiet.square.back", { href: here(""), "aria-label": "Back to the list" }, icon("back"));

/** Change a note. In a folder without history, undo writes its earlier text back. */
function change(note, path, body, done) {
  const id = exact(fileOf(note));
  const revert = async () => [
    "note/update",
    { id, content: note.content, expected: (await get("note", { id })).version },
  ];
  return act(path, { id, ...body }, done, { revert });
}

const fileOf = (note) => note.path.slice(0, -".md".length);

function toolbar(note, here, withHistory) {
  const toggle = (symbol, verb, done) =>
    iconButton(symbol, verb, () => change(note, `note/${verb.toLowerCase()}`, {}, done));
  const isFile = note.id === fileOf(note);
  return h(
    "header.toolbar.row",
    null,
    backToList(here),
    tabs("Parts of the note", [
      ["Note", here(note.id), !withHistory],
      ["History", here(note.id, { mode: "history" }), withHistory],
    ]),
    h("span.grow"),
    h(
      "a.button.quiet.square",
      { href: address("graph", "", { focus: note.id }), title: "Show in the graph" },
      icon("graph"),
    ),
    isFile && [
      note.protected
        ? toggle("protect", "Unprotect", "No longer protected")
        : toggle("protect", "Protect", "Protected"),
      note.lifecycle === "archived"
        ? toggle("archive", "Unarchive", "Unarchived")
        : toggle("archive", "Archive", "Archived"),
      iconButton("delete", "Delete", () => remove(note, here)),
    ],
    h(
      "a.button.edit-note",
      { href: here(fileOf(note), { mode: "edit" }), title: "Edit (e)" },
      icon("edit"),
      "Edit",
    ),
  );
}

async function remove(note, here) {
  const kept = note.has_history
    ? "Its text stays in the history."
    : "This folder has no history, so that cannot be undone.";
  const broken =
    note.backlinks.length > 0 && `${plural(note.backlinks.length, "link")} to it will lead nowhere. `;
  if (!(await ask(`Delete “${note.title}”?`, h("p.muted", null, broken, kept), "Delete", "danger"))) return;
  const [from, to] = [here(note.id), here("")];
  const body = { id: exact(note.id), expected: note.version };
  if (await act("note/delete", body, `Deleted “${note.title}”`, { onundone: () => go(from) })) go(to);
}

function heading(note, here) {
  const { confidence, lifecycle } = note;
  const marks = [
    note.type && h("a.badge", { href: address("memories", "", { type: note.type }) }, note.type),
    lifecycle !== "active" && badge(lifecycle, "warn"),
    note.team &&
      badge(`team ${note.team}${note.changed_by ? `, changed by ${note.changed_by}` : ""}`, "accent"),
    note.saved_by && badge(`saved by ${note.saved_by}`),
    note.private && badge("private: no agent sees it", "accent"),
    note.protected && badge("protected", "good"),
    note.awaits_review && badge("not reviewed", "warn"),
    confidence !== null && badge(`confidence ${confidence.toFixed(2)}`, confidence < 0.5 ? "warn" : "muted"),
    ...note.tags.map((tags) => h("a.badge.accent", { href: address("memories", "", { tags }) }, `#${tags}`)),
  ].filter(Boolean);
  const successor = note.superseded_by && h("a", { href: here(note.superseded_by) }, note.superseded_by);
  return [
    h("div", null, h("p.small.muted", null, note.path), h("h1.title", null, note.title)),
    marks.length > 0 && h(".row.wrap", null, marks),
    (lifecycle === "pending" || note.awaits_review) && waiting(note),
    note.shared_as.map((id) =>
      h("p.banner", null, "Shared: recall gives ", h("a", { href: here(id) }, id), "."),
    ),
    note.problems.map((problem) => h("p.banner.warn", null, problem)),
    successor && h("p.banner.warn", null, "Superseded by ", successor, "."),
  ];
}

function waiting({ type, awaits_review: captured }) {
  const view = ["rule", "correction"].includes(type) ? `${type}s` : "review";
  const href = address(view, "", { kind: captured && "captured" });
  return h("p.banner.warn", null, "No agent is given this yet. ", h("a", { href }, "Decide on it"), ".");
}

function content(note, here) {
  const context = { link: (id, at) => here(id, { at }) };
  const rows = note.properties.map(({ key, tree }) => [
    h("dt", null, key),
    h("dd", null, inline(tree, context)),
  ]);
  const summary = h("summary", null, plural(rows.length, "property", "properties"));
  const open = note.links.some(({ key }) => key && !note.removable.includes(key));
  return [
    rows.length > 0 && h("details.properties", { open }, summary, h("dl", null, rows)),
    note.code.length > 0 && ties(note),
    prose(note.tree, context),
    note.cut &&
      h("p.banner", null, "This note is very long, so only its start is shown. Edit has all of it."),
    h(".connections", null, links(note, here), backlinks(note, here)),
  ];
}

const CODE_STATES = {
  fresh: ["fresh", "good"],
  changed: ["changed", "warn"],
  gone: ["gone", "bad"],
  unknown: ["not checked here", "muted"],
};

function ties(note) {
  const isDoubtful = note.code.some(({ state }) => ["changed", "gone"].includes(state));
  const confirm = () =>
    change(note, "note/confirm", {}, ({ dropped }) =>
      dropped.length ? `Confirmed, and untied from ${plural(dropped.length, "place")} now gone` : "Confirmed",
    );
  const place = ({ path, start, end, state, diff }) => [
    h(
      ".row",
      null,
      badge(...CODE_STATES[state]),
      h("code.clip", null, path, start ? `:${start}-${end}` : ""),
    ),
    diff && patchView(diff),
  ];
  const doubt = h(
    "span.grow",
    null,
    "The code has changed since this was written, so it may be out of date.",
  );
  return h(
    "section.stack",
    { "aria-label": "Code" },
    isDoubtful && h(".banner.warn.row.wrap", null, doubt, button("Still true", confirm)),
    note.code.map(place),
  );
}

function linkRow({ id, title, key }, here, action) {
  return h(
    ".row",
    null,
    key && badge(key, "accent"),
    h("a.grow.clip", { href: here(id), title: id }, title),
    action,
  );
}

function links(note, here) {
  const remover = ({ id, key, title }) =>
    iconButton("close", `Remove the edge to ${title}`, () =>
      change(note, "note/unlink", { target: exact(id), key }, `Removed the edge to “${title}”`),
    );
  const typedFirst = note.links.toSorted((a, b) => !a.key - !b.key);
  const add =
    note.id === fileOf(note) && button("Add edge", () => addEdge(note), { kind: "quiet", symbol: "plus" });
  return h(
    "section",
    { "aria-label": "Links" },
    h(".row", null, h("h2.grow", null, "Links"), add),
    typedFirst.map((link) => linkRow(link, here, note.removable.includes(link.key) && remover(link))),
    !note.links.length && h("p.muted", null, "It links to no note."),
  );
}

function backlinks(note, here) {
  return h(
    "section",
    { "aria-label": "Backlinks" },
    h(".row", null, h("h2", null, "Backlinks")),
    note.backlinks.map((link) => linkRow(link, here)),
    !note.backlinks.length && h("p.muted", null, "No note links here."),
  );
}

async function addEdge(note) {
  const kind = select(
    "Kind of edge",
    note.edge_keys.map((key) => [key, key]),
    "related",
  );
  const found = h("select.candidates", { size: 6, "aria-label": "Matching notes" });
  const advice = h("p.small.muted", { role: "status" });
  let listed = null; // the search whose results are in the list

  async function search() {
    const q = name.value.trim();
    const [named, { items }] = await Promise.all([
      q && get("note", { id: q }).catch(() => null),
      get("notes", { q, limit: 12 }),
    ]);
    const others = items.filter((hit) => ![note.id, named?.id].includes(hit.id));
    const notes = [named, ...others].filter(Boolean).map(({ id, title }) => ({ id, title }));
    return { q, isNamed: Boolean(named), notes };
  }

  const look = loader(found, search, (results) => {
    listed = results;
    return results.notes.map(({ id, title }, index) =>
      h("option", { value: id, selected: Boolean(results.q) && !index }, `${title} (${id})`),
    );
  });

  /** If Enter comes before the results, only the very note that was named will do. */
  async function isChosen() {
    const isCurrent = () => listed?.q === name.value.trim();
    const wasSeen = isCurrent();
    if (!wasSeen) await look();
    fill(advice, listed?.notes.length ? "Choose one of these notes." : "No note matches.");
    return isCurrent() && (wasSeen || listed.isNamed) && Boolean(found.value);
  }

  const name = h("input", {
    placeholder: "Search for the other note",
    "aria-label": "Other note",
    autofocus: true,
    oninput: debounced(90, look),
  });
  look();
  const fields = [h("label.field", null, "Kind", kind), name, found, advice];
  if (!(await ask("Add an edge", fields, "Add edge", "primary", isChosen))) return;
  const { id, title } = listed.notes[found.selectedIndex];
  await change(note, "note/link", { target: exact(id), key: kind.value }, ({ changed }) =>
    changed ? `Added the edge to “${title}” (${id})` : `It already has that edge to “${title}” (${id})`,
  );
}
