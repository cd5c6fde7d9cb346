// A note's text on the page, built from the server's tree of elements. Only what is listed here is made.

import { complain } from "./actions.js";
import { download } from "./api.js";
import { h } from "./dom.js";
import { sentence } from "./format.js";
import { icon } from "./icons.js";
import { showPicture } from "./images.js";
import { address } from "./route.js";
import { badge, withCode } from "./widgets.js";

const words = (text) => new Set(text.trim().split(/\s+/));
const PLAIN =
  words(`abbr b blockquote br caption cite code dd details div dl dt em figcaption figure h1 h2 h3 h4
  h5 h6 hr i ins kbd li mark ol p pre q rp rt ruby s samp section small strong sub summary sup tbody td tfoot th
  thead tr u ul var`);
const MATH =
  words(`math mrow mi mn mo mtext mspace msub msup msubsup mfrac msqrt mroot mover munder munderover
  mtable mtr mtd mstyle mpadded mphantom`);
const MATH_ATTRIBUTES = words(`display displaystyle mathvariant stretchy fence form accent linethickness width
  minsize maxsize lspace rspace movablelimits columnalign`);
const CALLOUT_TONES = {
  good: ["tip", "hint", "success", "check", "done"],
  warn: ["warning", "caution", "attention", "important", "question", "help", "faq"],
  bad: ["danger", "error", "failure", "fail", "missing", "bug"],
};

const outside = (href) =>
  /^(https?:\/\/|mailto:)/i.test(href) ? { href, target: "_blank", rel: "noopener noreferrer" } : null;

const chip = (selector, attributes, symbol, ...content) =>
  h(`${selector}.chip`, attributes, icon(symbol), h("span.clip", null, content));

/** Text that acts like a link, and wraps like one, which a button would not. */
const pressable = (title, onclick) => ({
  role: "button",
  tabindex: 0,
  title,
  onclick,
  onkeydown: (event) => event.key === "Enter" && onclick(event),
});

const SPECIAL = {
  link({ href, embed }, content) {
    if (!outside(href)) return h("span.unresolved", { title: `Another program opens ${href}` }, content);
    if (embed)
      return chip("a", { ...outside(href), title: href }, "overview", "Open embedded page: ", content);
    return h("a.external", outside(href), content);
  },
  note: ({ id, anchor, embed, title }, content, { link }) =>
    embed
      ? chip("a", { href: link(id, anchor), title }, "memories", content)
      : h("a", { href: link(id, anchor), title }, content),
  file({ name, embed }, content) {
    const attributes = pressable(`Download ${name}`, () => save(name).catch(complain));
    return embed ? chip("span.file", attributes, "folder", content) : h("span.file", attributes, content);
  },
  unresolved({ reason, candidates, anchor, embed }, content, { link }) {
    const ids = candidates ? candidates.split("\n") : [];
    const choices = ids.map((id) => [" ", h("a", { href: link(id, anchor) }, id)]);
    const why = h("span.why.small", { hidden: true }, withCode(sentence(reason)), choices);
    const attributes = pressable(reason, () => (why.hidden = !why.hidden));
    const label = embed
      ? chip("span.missing", attributes, "alert", content)
      : h("span.unresolved", attributes, content);
    return h("span", null, label, why);
  },
  embed: ({ id, anchor, title }, content, { link }) =>
    h(
      ".embed",
      null,
      h("a.embed-source.small", { href: link(id, anchor) }, icon("memories"), title),
      content,
    ),
  image: (attrs) => showPicture(chip("span", { title: attrs.name }, "image", attrs.alt || attrs.name), attrs),
  drawing: ({ svg }) => showPicture(chip("span", null, "image", "Drawing"), { svg, alt: "Drawing" }),
  "inline-image": ({ src, alt, width }) => /^data:image\//i.test(src) && h("img", { src, alt, width }),
  "remote-image": ({ href, alt }) =>
    chip("a", { ...outside(href), title: href }, "image", `Open remote image: ${alt || href}`),
  tag: ({ name }, content) => h("a.badge.accent", { href: address("memories", "", { tags: name }) }, content),
  task: ({ done }) => h("input", { type: "checkbox", disabled: true, checked: Boolean(done) }),
  token: ({ kind }, content) => h("span", { "data-token": kind }, content),
  private: (_, content) => badge(content, "accent"),
  table: ({ line }, content) => h(".scrolls", { "data-line": line }, h("table", null, content)),
  footnotes: (_, content) => h("ol.footnotes", null, content),
  footnote: ({ number }) =>
    h(
      "sup.jump",
      { "data-cites": number, ...pressable("Footnote", jump("footnote", number)) },
      `[${number}]`,
    ),
  "footnote-return": ({ number }) =>
    h("span.jump", pressable("Back to the text", jump("cites", number)), " ↩︎"),
  callout({ kind, fold, line }, [title, ...content]) {
    const tone = Object.keys(CALLOUT_TONES).find((name) => CALLOUT_TONES[name].includes(kind)) ?? "accent";
    const place = { "data-line": line };
    if (fold) return h(`details.callout.banner.${tone}`, { ...place, open: fold === "+" }, title, content);
    return h(`.callout.banner.${tone}`, place, h("p.callout-title", null, [...title.childNodes]), content);
  },
};

/** `link(id, anchor)` gives the address of another note. */
export function prose(tree, { link = (id, at) => address("memories", id, { at }) } = {}) {
  return h(".prose", null, inline(tree, { link }));
}

export const inline = (tree, context) => tree.map((item) => build(item, context));

function build(item, context) {
  if (typeof item === "string") return item;
  const { tag, attrs, children } = item;
  if (tag === "math") return formula(item);
  const content = inline(children, context);
  if (Object.hasOwn(SPECIAL, tag)) return SPECIAL[tag](attrs, content, context);
  const { start, colspan, rowspan, title, align, line, language, footnote } = attrs;
  const data = {
    "data-align": align,
    "data-line": line,
    "data-language": language,
    "data-footnote": footnote,
  };
  const attributes = { start, colspan, rowspan, title, open: "open" in attrs, ...data };
  return h(PLAIN.has(tag) ? tag : "span", attributes, content);
}

function formula(item) {
  if (typeof item === "string") return item;
  const tag = MATH.has(item.tag) ? item.tag : "mrow";
  const element = document.createElementNS("http://www.w3.org/1998/Math/MathML", tag);
  for (const [name, value] of Object.entries(item.attrs))
    if (MATH_ATTRIBUTES.has(name)) element.setAttribute(name, value);
  element.append(...item.children.map(formula));
  return element;
}

async function save(name) {
  const href = URL.createObjectURL(await download("file", { name }));
  h("a", { href, download: name.split("/").at(-1) }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** The matching elements of one text, without those of the notes that it embeds. */
const own = (text, selector) =>
  [...text.querySelectorAll(selector)].filter((found) => found.closest(".embed, .prose") === text);

function reveal(element, block) {
  for (let above = element; (above = above.parentElement?.closest("details"));) above.open = true;
  element.scrollIntoView({ block });
  element.animate({ background: ["var(--mark)", "transparent"] }, 1200);
}

const jump = (name, number) => (event) => {
  const [found] = own(event.target.closest(".embed, .prose"), `[data-${name}="${number}"]`);
  if (!found) return;
  reveal(found, "center");
  (found.querySelector(".jump:last-child") ?? found).focus({ preventScroll: true });
};

/** Bring the block that holds a line of the note's body into view. It tells whether there is one. */
export function scrollToLine(element, line) {
  const text = element.querySelector(".prose");
  const blocks = text ? own(text, "[data-line]:not(.footnotes *)") : [];
  const found = blocks.findLast((block) => Number(block.dataset.line) <= line);
  if (found) reveal(found, "start");
  return Boolean(found);
}
