// Calls to the server, with this run's token.

import { stored } from "./dom.js";

// Local storage belongs to one origin, port included, so other tabs get the token and other servers do not.
const token = stored("token", "");
let offered = null; // by the address; it is kept only once it has worked, so that no link can lock the page

/** Take a token out of the address, where `memtool look` put it. */
export function adoptToken() {
  const given = location.hash.match(/^#token=([\w-]+)$/);
  if (!given) return;
  offered = given[1];
  history.replaceState(null, "", "#/");
}

/** It rejects with an Error whose `kind` is the API's, or "offline". */
async function call(path, options = {}) {
  const trying = offered;
  const headers = { Authorization: `Bearer ${trying ?? token.get()}`, "Content-Type": "application/json" };
  const response = await fetch(`/api/${path}`, { ...options, headers }).catch(() => {
    throw Object.assign(new Error("memtool is not running; start `memtool look` again"), { kind: "offline" });
  });
  if (trying) {
    offered = null;
    if (response.status === 401) return call(path, options);
    token.set(trying);
  }
  if (response.ok) return response;
  const { error, kind } = await response.json();
  throw Object.assign(new Error(error), { kind });
}

/** A note's id as a path from the top of the vault, which never stands for a namesake in another folder. */
export const exact = (id) => id && `./${id}`;

function withQuery(path, params = {}) {
  return `${path}?${new URLSearchParams(Object.entries(params).filter(([, value]) => value))}`;
}

export const get = async (path, params) => (await call(withQuery(path, params))).json();

export const post = async (path, body = {}) =>
  (await call(path, { method: "POST", body: JSON.stringify(body) })).json();

export const download = async (path, params) => (await call(withQuery(path, params))).blob();
