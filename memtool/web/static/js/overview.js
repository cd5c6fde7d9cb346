// The vault in figures. `link(filters)` gives the address of those notes, or null in the dashboard file.

import { h } from "./dom.js";
import { number, plural } from "./format.js";
import { card, count, meter, pageHeader, when } from "./widgets.js";

const MOST_ROWS = 10;
const DATE_STYLES = {
  day: { month: "short", day: "numeric" },
  week: { dateStyle: "medium" },
  month: { month: "short", year: "numeric" },
  year: { year: "numeric" },
};

export function overviewContent(data, backup, link) {
  const { outline } = data;
  const tiles = [
    ["Active notes", data.notes],
    ["Journal entries", data.entries],
    ["Links", data.links],
    ["Scopes", outline.scopes.length],
  ].map(([label, value]) => h(".card", null, h("span.muted", null, label), h("strong", null, number(value))));
  const typeRows = outline.types.map(({ name, count }) => [
    name || "No type",
    count,
    name ? link({ type: name }) : null,
  ]);
  return [
    pageHeader("Overview", "What the vault holds, and how it has grown."),
    h(".tiles", null, tiles),
    timeline(data.timeline),
    h(
      ".panels",
      null,
      card("By scope", bars(scopeRows(outline, link), "Folders become scopes.")),
      card("By type", bars(typeRows, "No notes yet.")),
      card("Top tags", tags(outline.tags, link)),
      card("Projects", projects(data.projects, link)),
      card("Raw and reviewed", reviewed(data)),
      card("Backup", backup),
    ),
  ];
}

const hint = (text) => h("p.muted", null, text);

const key = (tone, text) => h("span.row.small.muted", null, h(`span.dot.${tone}`), text);

function scopeRows({ scopes, total }, link) {
  const top = scopes.filter(({ name }) => !name.includes("/"));
  const rows = top.map(({ name, count }) => [name, count, link({ scope: name })]);
  const loose = total - top.reduce((sum, scope) => sum + scope.count, 0);
  if (loose) rows.push(["Top level", loose, null]);
  return rows.sort((a, b) => b[1] - a[1]);
}

/** `rows` are `[label, count, address]`, largest first. */
function bars(rows, otherwise) {
  if (!rows.length) return hint(otherwise);
  const rest = rows.slice(MOST_ROWS);
  const cells = rows
    .slice(0, MOST_ROWS)
    .map(([label, value, href]) => [
      h("a.clip", { href, title: label }, label),
      meter([value / rows[0][1], "accent"]),
      count(value),
    ]);
  const others = rest.reduce((sum, row) => sum + row[1], 0);
  return [
    h(".bars", null, cells),
    rest.length > 0 && h("p.small.muted", null, `And ${number(others)} in ${plural(rest.length, "other")}.`),
  ];
}

function timeline({ unit, periods }) {
  const tallest = Math.max(1, ...periods.map((period) => period.notes + period.entries));
  const date = (period) => new Date(`${period.start}T00:00`).toLocaleDateString("en", DATE_STYLES[unit]);
  const describe = (period) =>
    `${date(period)}: ${plural(period.notes, "note")}, ${plural(period.entries, "journal entry", "journal entries")}`;
  const part = (value, tone) =>
    value > 0 && h(`span.${tone}`, { style: { height: `${(100 * value) / tallest}%` } });
  const columns = periods.map((period) =>
    h("div", { title: describe(period) }, part(period.entries, "good"), part(period.notes, "accent")),
  );
  const summary = periods
    .filter((period) => period.notes + period.entries)
    .map(describe)
    .join("; ");
  return h(
    "section.card.stack",
    null,
    h(
      ".row.wrap",
      null,
      h("h2.grow", null, `Written each ${unit}`),
      key("accent", "Notes"),
      key("good", "Journal entries"),
    ),
    h(
      "div",
      null,
      count(tallest),
      h(".timeline", { role: "img", "aria-label": summary || "Nothing yet" }, columns),
    ),
    h(
      ".row.spread.small.muted",
      null,
      [0, periods.length >> 1, -1].map((at) => h("span", null, date(periods.at(at)))),
    ),
  );
}

function tags(all, link) {
  if (!all.length) return hint("No tags yet. Write #tag in a note, or list tags in its properties.");
  const chips = all
    .slice(0, 30)
    .map((tag) => h("a.badge.accent", { href: link({ tags: tag.name }) }, `#${tag.name} `, count(tag.count)));
  return h(".row.wrap", null, chips);
}

function projects(all, link) {
  if (!all.length) return hint("What you save inside a code repository is filed under that project.");
  const row = (tag, cells) =>
    h(
      "tr",
      null,
      cells.map((cell) => h(tag, null, cell)),
    );
  const rows = all
    .slice(0, MOST_ROWS)
    .map(({ name, scope, notes, entries, updated }) =>
      row("td", [h("a", { href: link({ scope }) }, name), number(notes), number(entries), when(updated)]),
    );
  return [
    h("table.figures", null, row("th", ["Project", "Notes", "Entries", "Last written"]), rows),
    all.length > MOST_ROWS && h("p.small.muted", null, `And ${plural(all.length - MOST_ROWS, "other")}.`),
  ];
}

function reviewed({ notes, entries, reviewed_entries: refined, lifecycles, pending }) {
  const split = (title, done, doneLabel, open, openLabel) => {
    const total = done + open || 1;
    const keys = [key("good", `${number(done)} ${doneLabel}`), key("warn", `${number(open)} ${openLabel}`)];
    return [
      h(".row.wrap", null, h("span.grow", null, title), keys),
      meter([done / total, "good"], [open / total, "warn"]),
    ];
  };
  const retired = ["archived", "superseded", "rejected"].filter((state) => lifecycles[state]);
  return [
    split("Journal entries", refined, "reviewed", entries - refined, "raw"),
    split("Notes", notes, "active", pending, "pending"),
    retired.length > 0 &&
      h(
        "p.small.muted",
        null,
        `Set aside: ${retired.map((state) => `${number(lifecycles[state])} ${state}`).join(", ")}.`,
      ),
  ];
}
