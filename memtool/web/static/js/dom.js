// Building elements. Strings only ever become text nodes, so nothing from a note is parsed as HTML.

/** `h("a.item.clip", { href, onclick }, ...children)`. Children may be nested, and null or false. */
export function h(selector, attributes, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag || "div");
  if (classes.length) element.className = classes.join(" ");
  for (const [name, value] of Object.entries(attributes ?? {})) {
    if (value === null || value === undefined) continue;
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name === "style") Object.entries(value).forEach((pair) => element.style.setProperty(...pair));
    else if (name.startsWith("aria-")) element.setAttribute(name, value);
    else if (value !== false) element.setAttribute(name, value === true ? "" : value);
  }
  return fill(element, children);
}

/** Replace an element's children. */
export function fill(element, ...children) {
  const fragment = document.createDocumentFragment();
  for (const child of children.flat(Infinity)) if (child || child === 0) fragment.append(child);
  element.replaceChildren(fragment);
  return element;
}

/** Replace an element's children, and leave the keyboard's focus at the same place among them. */
export function refill(element, ...children) {
  const controls = () => [...element.querySelectorAll("a[href], button, input, select, summary")];
  const place = controls().indexOf(document.activeElement);
  fill(element, children);
  if (place >= 0) (controls()[place] ?? controls().at(-1))?.focus({ preventScroll: true });
  return element;
}

/** Whether a key is the page's to act on, and not text for a field or a shortcut of the browser's. */
export const isPageKey = ({ target, ctrlKey, metaKey, altKey }) =>
  !(ctrlKey || metaKey || altKey || target.closest("input:not([type=checkbox]), textarea, select, dialog"));

export function debounced(milliseconds, action) {
  let timer;
  return (...values) => {
    clearTimeout(timer);
    timer = setTimeout(action, milliseconds, ...values);
  };
}

/** What the browser keeps between visits. Where it refuses to, the value lasts as long as the page. */
export function stored(key, initial, area = "localStorage") {
  let current = initial;
  return {
    get() {
      try {
        return JSON.parse(window[area].getItem(`memtool.${key}`)) ?? current;
      } catch {
        return current;
      }
    },
    set(value) {
      current = value;
      try {
        if (value === null) window[area].removeItem(`memtool.${key}`);
        else window[area].setItem(`memtool.${key}`, JSON.stringify(value));
      } catch {
        // Storage is full or switched off.
      }
    },
  };
}
