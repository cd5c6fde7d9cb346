// The graph view: notes and their edges, or scopes and the terms that bridge them.
//
// `source.load(kind, focus)` gives a graph, and `source.link(node)` where a node leads, or null. Only the
// live page has `source.search(text)`, which finds the notes that a large graph leaves out.

import { GraphCanvas } from "./canvas.js";
import { debounced, fill, h, refill } from "./dom.js";
import { number, plural, sentence } from "./format.js";
import { address, go } from "./route.js";
import { badge, count, empty, iconButton, searchBox, select, tabs } from "./widgets.js";

const PALETTE = [
  "#6675e8",
  "#2fa583",
  "#e0873a",
  "#d45d8f",
  "#3c9fd6",
  "#9a6bd6",
  "#8aa63a",
  "#d65f55",
  "#b8953f",
  "#3fb0b5",
];
const NARROW = 760; // pixels, as in the style sheets
const GREY = "#8d919c";
const TERM_COLORS = { scope: PALETTE[0], project: PALETTE[1], tag: PALETTE[2], word: "#c2a25c" };
const GROUPINGS = {
  type: (node) => node.type || "No type",
  scope: (node) => node.scope.split("/")[0] || "Top level",
};

export class GraphView {
  #source;
  #canvas;
  #data = null; // as loaded
  #nodes = new Map(); // by id, with their places
  #shown = [];
  #hidden = new Set(); // the toggles that are off
  #grouping = null;
  #chosen = null;
  #route = {};
  #tabs = h("div");
  #toggles = h("div");
  #details = h(".card.floating.details.stack", { hidden: true });
  #message = h(".row.grow");
  #status = h("footer", { role: "status" });
  #search = searchBox("Find in the graph", {
    oninput: debounced(80, () => this.#choose(null)),
    onkeydown: (event) => event.key === "Enter" && this.#reveal(this.#matches()?.[0]),
  });

  constructor(source) {
    this.#source = source;
    const canvas = (this.#canvas = new GraphCanvas({
      onchoose: (node) => this.#choose(node),
      onopen: (node) => source.link(node) && go(source.link(node)),
      margin: () => (legend.open && innerWidth > NARROW ? legend.offsetWidth : 0),
    }));
    const legend = h(
      "details.card.floating.legend",
      { open: innerWidth > NARROW },
      h("summary", null, "Show"),
      this.#toggles,
    );
    const zoom = h(
      ".card.floating.zoom.row",
      null,
      iconButton("minus", "Zoom out", () => canvas.zoom(1 / 1.4)),
      iconButton("plus", "Zoom in", () => canvas.zoom(1.4)),
      iconButton("fit", "Fit to the window", () => canvas.fit()),
    );
    this.element = h(
      ".graph",
      null,
      h("header.row.wrap", null, this.#tabs, this.#search.element),
      h(".stage", null, canvas.element, this.#message, this.#details, legend, zoom),
      this.#status,
    );
  }

  close = () => this.#canvas.close();

  show = ({ id, params }) => {
    const kind = id === "terms" ? "terms" : "notes";
    this.#route = { kind, focus: params.focus };
    this.#nodes = new Map();
    this.#hidden.clear();
    this.#data = this.#grouping = this.#chosen = null;
    this.#search.input.value = "";
    refill(
      this.#tabs,
      tabs("Graphs", [
        ["Notes", address("graph"), kind === "notes"],
        ["Scopes and terms", address("graph", "terms"), kind === "terms"],
      ]),
    );
    return this.refresh();
  };

  refresh = async () => {
    const route = this.#route;
    const data = await this.#source
      .load(route.kind, route.focus)
      .catch((error) => ({ nodes: [], edges: [], error }));
    if (route !== this.#route || JSON.stringify(data) === JSON.stringify(this.#data)) return;
    const first = !this.#data;
    this.#data = data;
    this.#nodes = new Map(
      data.nodes.map((node) => [node.id, Object.assign(this.#nodes.get(node.id) ?? {}, node)]),
    );
    const typed = data.nodes.filter((node) => node.type).length;
    this.#grouping ??= typed >= data.nodes.length / 4 ? "type" : "scope";
    this.#chosen = this.#nodes.get(first ? data.focus : this.#chosen?.id);
    this.#describe(data);
    this.#drawToggles();
    this.#arrange();
  };

  #describe({ nodes, edges, total_nodes: total, total_edges: totalEdges, focus, error }) {
    const isTerms = this.#route.kind === "terms";
    const links =
      plural(edges.length, "link") + (!focus && edges.length < totalEdges ? ` of ${number(totalEdges)}` : "");
    let text = `${plural(nodes.length, "note")}, ${links}.`;
    if (isTerms) {
      const bridges = plural(
        nodes.filter((node) => node.bridge).length,
        "ringed term bridges",
        "ringed terms bridge",
      );
      text = `${bridges} two or more scopes.`;
      if (nodes.length < total)
        text += ` Showing the best-connected ${number(nodes.length)} of ${number(total)} scopes and terms.`;
    } else if (focus) {
      text = [
        `The neighbourhood of “${nodes[0].label}”: ${text} `,
        h("a", { href: address("graph") }, "Show the whole graph"),
      ];
    } else if (nodes.length < total) {
      text = `Showing the ${number(nodes.length)} best-connected of ${number(total)} notes, with ${links}.`;
      if (this.#source.search) text += " Search to reach the others.";
    }
    fill(this.#status, text);
    const advice = error
      ? sentence(error.message)
      : "Notes appear here, joined by the [[links]] between them.";
    fill(this.#message, !nodes.length && empty("graph", "Nothing to draw", advice));
    this.element.querySelector(".legend").hidden = !nodes.length;
  }

  #drawToggles() {
    const isTerms = this.#route.kind === "terms";
    const toggle = (name, label, size, color) => {
      const onchange = () => {
        if (!this.#hidden.delete(name)) this.#hidden.add(name);
        this.#arrange();
      };
      const box = h("input", { type: "checkbox", checked: !this.#hidden.has(name), onchange });
      return h(
        "label.row",
        { style: color && { "--tone": color } },
        box,
        h("span.grow.clip", null, label),
        count(size),
      );
    };
    const largestFirst = (items, key) =>
      [...Map.groupBy(items, key)].sort((a, b) => b[1].length - a[1].length);
    const groups = largestFirst(this.#nodes.values(), GROUPINGS[this.#grouping]).map(
      ([name, nodes], index) => {
        const color = (isTerms ? TERM_COLORS[name] : PALETTE[index]) ?? GREY;
        for (const node of nodes) Object.assign(node, { color, group: `node:${name}` });
        return toggle(`node:${name}`, name, nodes.length, color);
      },
    );
    const keys = largestFirst(this.#data.edges, (edge) => edge[2]);
    const unlinked = this.#data.nodes.filter((node) => !node.weight).length;
    const regroup = (grouping) => {
      this.#grouping = grouping;
      this.#drawToggles();
      this.#arrange();
    };
    refill(
      this.#toggles,
      !isTerms &&
        select(
          "Colour by",
          [
            ["type", "By type"],
            ["scope", "By scope"],
          ],
          this.#grouping,
          regroup,
        ),
      h("h3", null, isTerms ? "Kinds" : "Notes"),
      groups,
      !isTerms && unlinked > 0 && toggle("unlinked", "With no link", unlinked),
      !isTerms &&
        keys.length > 0 && [
          h("h3", null, "Edges"),
          keys.map(([key, edges]) => toggle(`edge:${key}`, key || "In the text", edges.length)),
        ],
    );
  }

  /** Hand the canvas what the toggles leave, the most important nodes first. */
  #arrange() {
    const directed = this.#route.kind === "notes";
    const all = [...this.#nodes.values()];
    const isShown = (node) =>
      !this.#hidden.has(node.group) && (node.weight > 0 || !this.#hidden.has("unlinked"));
    const heaviest = Math.max(12, ...all.map((node) => node.weight));
    for (const node of all)
      Object.assign(node, { neighbors: new Map(), radius: 4 + 11 * Math.sqrt(node.weight / heaviest) });
    const edges = this.#data.edges
      .map(([from, to, key]) => ({ source: all[from], target: all[to], key }))
      .filter(
        ({ source, target, key }) => isShown(source) && isShown(target) && !this.#hidden.has(`edge:${key}`),
      );
    for (const { source, target, key } of edges) {
      if (key || !source.neighbors.has(target)) source.neighbors.set(target, directed ? `${key} →` : "");
      if (key || !target.neighbors.has(source)) target.neighbors.set(source, directed ? `← ${key}` : "");
    }
    this.#shown = all.filter(isShown);
    this.#canvas.setGraph({ nodes: this.#shown, edges, directed });
    this.#choose(this.#chosen && isShown(this.#chosen) ? this.#chosen : null);
  }

  #matches() {
    const text = this.#search.input.value.trim().toLowerCase();
    if (!text) return null;
    const found = this.#shown.filter((node) => `${node.label}\n${node.id}`.toLowerCase().includes(text));
    const rank = ({ label }) =>
      label.toLowerCase() === text ? 0 : label.toLowerCase().includes(text) ? 1 : 2;
    return found.sort((a, b) => rank(a) - rank(b));
  }

  #reveal(node) {
    if (!node) return;
    this.#choose(node);
    this.#canvas.center(node);
  }

  #choose(node) {
    const matches = this.#matches();
    this.#chosen = node;
    this.#canvas.highlight(node, matches && new Set(matches));
    this.#details.hidden = !node && !matches;
    if (node) refill(this.#details, this.#about(node));
    else if (matches) this.#list(matches);
  }

  #row(node, note) {
    const dot = h("span.dot", { style: { "--tone": node.color } });
    const label = h("span.grow.clip", null, node.label);
    return h("button.item", { onclick: () => this.#reveal(node) }, dot, label, h("span.count", null, note));
  }

  #about(node) {
    const href = this.#source.link(node);
    const isNote = this.#route.kind === "notes";
    const size = isNote ? plural(node.weight, "neighbour") : plural(node.weight, "note");
    return [
      h(
        ".row",
        null,
        h("h2.grow", null, node.label),
        iconButton("close", "Close", () => this.#choose(null)),
      ),
      h(".row.wrap.muted", null, node.type && badge(node.type), node.bridge && badge("bridge", "warn"), size),
      href &&
        h(
          ".row",
          null,
          h("a.button", { href }, isNote ? "Open note" : "Show notes"),
          isNote && h("a.button", { href: address("graph", "", { focus: node.id }) }, "Neighbourhood"),
        ),
      h(
        "div",
        null,
        [...node.neighbors].slice(0, 100).map(([other, how]) => this.#row(other, how)),
      ),
    ];
  }

  async #list(matches) {
    const title = h("h2", null, plural(matches.length, "match", "matches"));
    fill(
      this.#details,
      title,
      h(
        "div",
        null,
        matches.slice(0, 30).map((node) => this.#row(node)),
      ),
    );
    if (this.#route.kind !== "notes" || this.#nodes.size >= this.#data.total_nodes) return;
    const hits = (await this.#source.search?.(this.#search.input.value)) ?? [];
    const links = hits
      .filter((hit) => !this.#nodes.has(hit.id))
      .map((hit) =>
        h("a.item", { href: address("graph", "", { focus: hit.id }) }, h("span.clip", null, hit.title)),
      );
    if (title.isConnected && links.length)
      this.#details.append(h("h2", null, "Outside this graph"), h("div", null, links));
  }
}
