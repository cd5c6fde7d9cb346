// The live page's entry point: its views, its keys, and following the vault as it changes.

import { act, toasts, undoLatest } from "./actions.js";
import { adoptToken, exact, get } from "./api.js";
import { openCorrections } from "./corrections.js";
import { draftReminder } from "./dialogs.js";
import { debounced, fill, h, isPageKey } from "./dom.js";
import { ago, plural, sentence } from "./format.js";
import { GraphView } from "./graph.js";
import { loader } from "./loading.js";
import { openMemories, stepThroughList } from "./memories.js";
import { setOutline } from "./outline.js";
import { overviewContent } from "./overview.js";
import { openPersona } from "./persona.js";
import { openReview } from "./review.js";
import { address, currentRoute, go } from "./route.js";
import { openRules } from "./rules.js";
import { createScopeTree } from "./scopes.js";
import { openSettings } from "./settings.js";
import { createShell } from "./shell.js";
import { badge, button, count, searchBox, withCode } from "./widgets.js";

const POLL_MILLISECONDS = 1000;
const notesWith = (filters) => address("memories", "", filters);

const graphSource = {
  load: (kind, focus) => (kind === "terms" ? get("terms") : get("graph", { focus: exact(focus) })),
  search: (q) =>
    get("notes", { q, limit: 8 }).then(
      (page) => page.items,
      () => [],
    ),
  link({ id, type, scope, label }) {
    if (currentRoute().id !== "terms") return address("memories", id);
    return notesWith({ tag: { tags: label.slice(1) }, word: { q: label } }[type] ?? { scope });
  },
};

function openOverview() {
  const [element, backup] = [h(".page"), h(".stack")];
  const figures = loader(
    element,
    () => get("overview"),
    (data) => overviewContent(data, backup, notesWith),
  );
  const state = loader(backup, () => get("backup"), backupContent);
  const refresh = () => figures().then(state);
  return { element, show: refresh, refresh };
}

function syncMessage({ remote, clashes, held }) {
  const left = [
    clashes.length && `${plural(clashes.length, "clash", "clashes")} to settle`,
    held.length && `${plural(held.length, "file")} left out`,
  ].filter(Boolean);
  return `Synced with ${remote}${left.length ? `, with ${left.join(" and ")}` : ""}`;
}

function backupContent(state) {
  const [label, tone] = state.backed_up
    ? ["Backed up", "good"]
    : ["Not backed up", state.failing && state.remote ? "bad" : "warn"];
  const sync = () => act("sync", {}, syncMessage);
  return [
    h(
      ".row",
      null,
      badge(label, tone),
      state.last_sync && h("span.small.muted", null, `Last sync ${ago(state.last_sync)}`),
    ),
    h("p", null, withCode(sentence(state.summary))),
    state.remote && h("div", null, button("Sync now", sync)),
  ];
}

function search() {
  const { view, params } = currentRoute();
  const [q, here] = [searching.input.value, view === "memories"];
  if (here && q === (params.q ?? "")) return;
  go(notesWith({ ...(here && params), q, offset: 0, nearest: null, mode: null, at: null }), {
    replace: here && Boolean(params.q),
  });
}

async function intoResults(event) {
  if (!["Enter", "ArrowDown"].includes(event.key) || event.isComposing) return;
  event.preventDefault();
  search();
  await shell.refresh();
  shell.setDrawer(false);
  document.querySelector(".hit")?.focus();
}

const searching = searchBox(
  "Search memories",
  { oninput: debounced(90, search), onkeydown: intoResults },
  "/",
);
const scopes = createScopeTree();
const status = h("span.row");
const trouble = h("p.trouble.banner.warn", { role: "alert", hidden: true });
const views = {
  memories: { title: "Memories", open: openMemories },
  graph: { title: "Graph", open: () => new GraphView(graphSource) },
  overview: { title: "Overview", open: openOverview },
  review: { title: "Review", open: openReview },
  corrections: { title: "Corrections", open: openCorrections },
  rules: { title: "Rules", open: openRules },
  persona: { title: "Persona", open: openPersona },
  settings: { title: "Settings", open: openSettings },
};
const keys = {
  "/": () => shell.focusSearch(),
  n: () => go(notesWith({ scope: currentRoute().params.scope, mode: "new" })),
  e: () => document.querySelector(".edit-note")?.click(),
  u: undoLatest,
  j: () => stepThroughList("next"),
  k: () => stepThroughList("previous"),
  ...Object.fromEntries(Object.keys(views).map((name, index) => [index + 1, () => go(address(name))])),
};

adoptToken();
addEventListener("hashchange", adoptToken);
const shell = createShell(views, {
  top: searching.element,
  middle: scopes.element,
  status,
  onroute({ view, params }) {
    if (document.activeElement !== searching.input) searching.input.value = params.q ?? "";
    scopes.choose(view === "memories" ? params.scope : null);
  },
});
document.body.append(trouble, draftReminder(), toasts);

async function refreshSidebar() {
  const { outline, waiting, version: loaded } = await get("outline");
  shell.setName(outline.name);
  shell.setCount("memories", count(outline.total));
  for (const [view, size] of Object.entries(waiting)) shell.setCount(view, size > 0 && badge(size, "accent"));
  scopes.update(outline.scopes);
  setOutline(outline);
  return loaded;
}

let version = null;
let quickest = null; // milliseconds

/** Ask whether any note has changed. A large vault is asked less often, since each answer scans it. */
async function poll() {
  try {
    if (version === null) version = await refreshSidebar();
    else if (!document.hidden || !version) await catchUp();
    report(null);
  } catch (error) {
    version = "";
    report(error);
  }
  setTimeout(poll, POLL_MILLISECONDS + (version && quickest ? 10 * quickest : 0));
}

async function catchUp() {
  const started = performance.now();
  const now = (await get("version")).version;
  quickest = Math.min(quickest ?? 500, performance.now() - started);
  if (now === version) return;
  shell.refresh();
  await refreshSidebar();
  version = now;
}

function report(error) {
  const locked = "This page needs the token of the running `memtool look`. Open the address that it printed";
  fill(status, h(`span.dot.${error ? "warn" : "good"}`), error ? "Not connected" : "Up to date");
  const message = error ? sentence(error.kind === "unauthorized" ? locked : error.message) : "";
  if (trouble.textContent !== message.replaceAll("`", "")) fill(trouble, withCode(message));
  trouble.hidden = !error;
}

addEventListener("vaultchange", () => Promise.allSettled([shell.refresh(), refreshSidebar()]));
addEventListener("keydown", (event) => {
  // A key that is held down would go on to whichever button takes the focus next.
  if (event.repeat && event.key === "Enter" && event.target.matches("button")) event.preventDefault();
  if (!isPageKey(event) || !Object.hasOwn(keys, event.key)) return;
  event.preventDefault();
  keys[event.key]();
});
shell.show();
poll();
