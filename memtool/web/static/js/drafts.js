// Text that is typed and not yet saved. It is kept in this tab until it is saved or discarded.

import { stored } from "./dom.js";

const store = stored("drafts", {}, "sessionStorage");

/** Each is `{ name, label, href, value }`: `href` leads back to it, and `value.text` is what was typed. */
export const allDrafts = () => Object.values(store.get());

/** `set(null)` discards the draft. */
export function draftOf(name, label, href) {
  function set(value) {
    const { [name]: _, ...others } = store.get();
    store.set(value ? { ...others, [name]: { name, label, href, value } } : others);
    dispatchEvent(new Event("draftchange"));
  }
  return { get: () => store.get()[name]?.value ?? null, set };
}

addEventListener("beforeunload", (event) => allDrafts().length && event.preventDefault());
