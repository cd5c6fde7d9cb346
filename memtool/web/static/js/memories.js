// Memories: a list that follows the search and its filters, and beside it one note.

import { get } from "./api.js";
import { openComposer, openEditor } from "./editor.js";
import { fill, h, refill } from "./dom.js";
import { sentence } from "./format.js";
import { icon } from "./icons.js";
import { leaveEmptyPage, loader, pager } from "./loading.js";
import { openNote } from "./note.js";
import { namesOf } from "./outline.js";
import { address, currentRoute, go } from "./route.js";
import { badge, empty, meter, select, when } from "./widgets.js";

const PERIODS = [
  ["", "Any time"],
  ["today", "Today"],
  ["7d", "Past week"],
  ["30d", "Past month"],
  ["365d", "Past year"],
];
const STATES = [
  ["", "Active"],
  ...["archived", "pending", "superseded", "expired", "rejected"].map((s) => [s, `With ${s}`]),
  ["all", "Everything"],
  ["deleted", "Deleted"],
];
const SORTS = [
  ["", "By date"],
  ["created", "By creation"],
  ["path", "By path"],
];

export function openMemories() {
  let [id, query, pane] = ["", null, null];
  const [filters, results, reader] = [
    h(".filters.stack"),
    h(".results", { onkeydown: step }),
    h("section.reader", { tabindex: -1, onkeydown: (event) => event.key === "Escape" && leaveNote(event) }),
  ];
  const element = h(
    ".memories",
    null,
    h("section.listing", { "aria-label": "Notes" }, filters, results),
    reader,
  );
  const here = (note, extra) => address("memories", note, { ...query, ...extra });
  const narrowed = (changes) => here("", { offset: 0, ...changes });
  const list = loader(
    results,
    async () => ({ query, page: await listed(query) }),
    ({ page }) =>
      !(
        element.isConnected &&
        leaveEmptyPage(page, (offset) => here(id, { ...currentRoute().params, offset }))
      ) && [
        page.notices?.map((notice) => h("p.banner.warn.small", null, sentence(notice))),
        Object.entries(page.corrected ?? {}).map(([typed, word]) =>
          h("p.banner.small", null, `Searched for “${word}” in place of “${typed}”.`),
        ),
        page.items.length
          ? page.items.map((hit) =>
              (hit.deleted ? deletedRow : hitRow)(hit, here(hit.id), hit.id === id, page.words),
            )
          : nothingFound(query, page.has_nearest && here("", { nearest: 1 })),
        pager(page, (offset) => here(id, { offset })),
      ],
  );

  function drawFilters() {
    const choice = (label, name, choices) => {
      const chosen = query[name] ?? "";
      const all = choices.some(([value]) => value === chosen) ? choices : [...choices, [chosen, chosen]];
      return select(label, all, chosen, (value) => go(narrowed({ [name]: value })));
    };
    const chip = (name, label) =>
      query[name] &&
      h("a.badge.accent", { href: narrowed({ [name]: "" }), title: "Remove this filter" }, `× ${label}`);
    const title = h("h1.grow.clip", null, query.scope?.split("/").at(-1) || "Memories");
    refill(
      filters,
      h(
        ".row",
        null,
        title,
        h(
          "a.button.primary",
          { href: here("", { mode: "new" }), title: "New note (n)" },
          icon("plus"),
          "New",
        ),
      ),
      h(
        ".choices",
        null,
        query.include !== "deleted" && [
          choice("Type", "type", [["", "Any type"], ...namesOf("types").map((name) => [name, name])]),
          choice("Tag", "tags", [["", "Any tag"], ...namesOf("tags").map((name) => [name, `#${name}`])]),
          choice("Written", "since", PERIODS),
        ],
        choice("Life cycle", "include", STATES),
        !query.q && query.include !== "deleted" && choice("Order", "sort", SORTS),
      ),
      (query.q || query.scope) &&
        h(".row.wrap", null, chip("q", `“${query.q}”`), chip("scope", `in ${query.scope}`)),
    );
  }

  function openPane(mode) {
    if (mode === "new") return openComposer(query.scope, here);
    if (id) return mode === "edit" ? openEditor(id, here) : openNote(id, here, mode === "history");
    const advice = "Press `/` to search, `n` for a new note, and the arrow keys to move through the list.";
    return { element: empty("memories", "Choose a note", advice) };
  }

  const rowOf = (note) => [...results.querySelectorAll(".hit")].find((row) => row.dataset.id === note);

  function leaveNote({ target }) {
    if (!target.closest(".editor")) (rowOf(id) ?? results.querySelector(".hit"))?.focus();
  }

  function show(route) {
    const { mode, at, ...wanted } = route.params;
    const [left, wasInNote] = [id, reader.contains(document.activeElement)];
    id = route.id;
    if (JSON.stringify(wanted) !== JSON.stringify(query)) {
      query = wanted;
      drawFilters();
      list().then(() => results.scrollTo(0, route.place?.[".results"] ?? 0));
    }
    for (const row of results.querySelectorAll(".hit")) row.ariaCurrent = row.dataset.id === id;
    element.classList.toggle("reading", Boolean(id || mode));
    if (pane?.key !== `${mode} ${id}`) {
      document.title = "Memories · memtool";
      pane = { key: `${mode} ${id}`, ...openPane(mode) };
      fill(reader, pane.element).scrollTop = 0;
    }
    const isChoosing = document.activeElement.matches("input, select, textarea, .pager a");
    if (id && mode !== "edit" && !isChoosing) reader.focus({ preventScroll: true });
    else if (!id && !mode && wasInNote) rowOf(left)?.focus();
    pane.show?.(at, route.place?.[".reader"]);
  }

  addEventListener("outlinechange", drawFilters);
  return {
    element,
    show,
    refresh: () => Promise.all([list(), pane.refresh?.()]),
    close: () => removeEventListener("outlinechange", drawFilters),
  };
}

function listed({ q, scope, offset, ...filters }) {
  if (filters.include === "deleted") return get("deleted", { q, scope, offset });
  return get("notes", { q, scope, offset, ...filters });
}

function step(event) {
  const way = { ArrowDown: "next", ArrowUp: "previous" }[event.key];
  if (way && stepThroughList(way)) event.preventDefault();
}

/** Focus the row after or before the one that has the focus, or else whose note is open. */
export function stepThroughList(way) {
  const from = document.activeElement.closest(".hit") ?? document.querySelector(".hit[aria-current=true]");
  const row = from ? from[`${way}ElementSibling`] : document.querySelector(".hit");
  if (!row?.matches(".hit")) return false;
  row.focus();
  return true;
}

function deletedRow({ id, title, scope, deleted }, href, current) {
  return h(
    "a.hit",
    { href, "data-id": id, "aria-current": current },
    h(".row", null, h("h2.grow.clip", null, title), badge("deleted", "warn")),
    h(".row.small.muted", null, h("span.grow.clip", null, scope), when(deleted)),
  );
}

function nothingFound({ q, sort, ...filters }, nearest) {
  if (!q && !Object.keys(filters).length) {
    const first = h("a.button", { href: address("memories", "", { mode: "new" }) }, "Write the first note");
    return empty(
      "memories",
      "No memories yet",
      "Save one here, from any editor, or with `memtool remember`.",
      first,
    );
  }
  if (filters.include === "deleted" && !q)
    return empty("delete", "Nothing was deleted", "The history has no deleted note.");
  const deleted = h(
    "a.button",
    { href: address("memories", "", { q, include: "deleted" }) },
    "Look among deleted notes",
  );
  const wider = h("a.button", { href: address("memories", "", { q, include: "all" }) }, "Look everywhere");
  const isWidest = filters.include === "all" && Object.keys(filters).length === 1;
  const anyway = nearest && h("a.button", { href: nearest }, "Show the nearest notes");
  return empty(
    "search",
    "Nothing found",
    "Try other words or fewer filters.",
    isWidest ? deleted : wider,
    anyway,
  );
}

/** `words` are the search's, if there is one. Signals that gave nothing are left out. */
function hitRow(hit, href, current, words) {
  const signals = Object.entries(hit.signals ?? {})
    .filter(([, value]) => Math.abs(value) >= 0.005)
    .map(([name, value]) => `${name} ${value.toFixed(2)}`);
  const score = h("strong", { title: `Relevance, from 0 to 1: ${signals.join(", ")}` }, hit.score.toFixed(2));
  return h(
    "a.hit",
    { href, "data-id": hit.id, "aria-current": current },
    h(
      ".row",
      null,
      h("h2.grow.clip", null, highlighted(hit.title, words)),
      hit.team && badge([`@${hit.team}`, hit.changed_by].filter(Boolean).join(" · "), "accent"),
      hit.private && badge("private", "accent"),
      hit.lifecycle !== "active" && badge(hit.lifecycle, "warn"),
    ),
    hit.text.replace(/[.。]$/, "") !== hit.title && h("p.excerpt", null, highlighted(hit.text, words)),
    h(
      ".row.small.muted",
      null,
      hit.type && badge(hit.type),
      hit.saved_by && badge(hit.saved_by),
      h("span.grow.clip", null, hit.scope),
      when(hit.updated),
    ),
    hit.marks?.map(({ text }) => h("p.mark.small", null, sentence(text))),
    words &&
      h(
        ".signals.small.muted",
        null,
        meter([hit.score, "accent"]),
        score,
        signals.map((text) => h("span.signal", null, text)),
      ),
  );
}

function highlighted(text, words) {
  if (!words?.length) return text;
  const pieces = text.split(new RegExp(`(?<![a-z])((?:${words.slice(0, 30).join("|")})[a-z]*)`, "iu"));
  return pieces.map((piece, index) => (index % 2 ? h("mark", null, piece) : piece));
}
