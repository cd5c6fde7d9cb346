// Changing the vault: every action says that it worked or why not, and offers undo.

import { post } from "./api.js";
import { ask } from "./dialogs.js";
import { h } from "./dom.js";
import { sentence } from "./format.js";
import { icon } from "./icons.js";
import { button, iconButton, ignoreSecondClick, withCode } from "./widgets.js";

const SECONDS_SHOWN = 12;
const MOST_SUCCESSES = 2;

export const toasts = h(".toasts", { role: "status", "aria-live": "polite" });
let undoable = null; // the latest action's Undo button

/**
 * A success goes away by itself, unless it is pointed at; anything else stays until it is dismissed.
 * `message` is a sentence or a list of them.
 */
export function toast(message, tone = "good", undo = null) {
  const lines = [message].flat().map((line) => h("p", null, withCode(sentence(line))));
  const dismiss = () => element.remove();
  const element = h(
    `.toast.row.${tone}`,
    null,
    icon(tone === "good" ? "check" : "alert"),
    h(".lines.grow", null, lines),
    undo && button("Undo", () => undo().then(dismiss), { kind: "undo", title: "Undo (u)" }),
    iconButton("close", "Dismiss", dismiss),
  );
  for (const earlier of toasts.querySelectorAll(".warn"))
    if (earlier.textContent === element.textContent) earlier.remove();
  toasts.append(element);
  for (const earlier of [...toasts.querySelectorAll(".good")].slice(0, -MOST_SUCCESSES)) earlier.remove();
  const expire = () => (element.matches(":hover, :focus-within") ? setTimeout(expire, 2000) : dismiss());
  if (tone === "good") setTimeout(expire, SECONDS_SHOWN * 1000);
  return element;
}

/** Only the latest action: if that one has no Undo, the key must not reach an earlier one's. */
export const undoLatest = () => undoable?.isConnected && undoable.click();

export function complain(error) {
  clearComplaints();
  toast(error.message, "bad");
}

function clearComplaints() {
  for (const earlier of toasts.querySelectorAll(".bad")) earlier.remove();
}

/**
 * Post a change and report it. Resolves to the result, or to null if it failed.
 *
 * `done` is a message, or makes one from the result. Undo reverses the commit; where there is none,
 * `revert(result)` may give the `[path, body]` of a change that does the same. `undo(result)` gives one
 * for a change that its commit does not wholly hold. `onundone` follows an undo, and `onerror` a failure.
 */
export async function act(path, body, done, options = {}) {
  const { onundone, onerror = complain } = options;
  let result;
  ignoreSecondClick();
  try {
    result = await post(path, body);
  } catch (error) {
    if (error.kind === "credential" && "allow_secrets" in body) {
      const why = h("p.muted", null, sentence(error.message.replace(/; nothing was saved.*/, "")));
      const sure = await ask("Save a credential?", why, "Save anyway", "danger");
      return sure ? act(path, { ...body, allow_secrets: true }, done, options) : null;
    }
    onerror(error);
    dispatchEvent(new Event("vaultchange"));
    return null;
  }
  const reverse = await reversal(result, options).catch(() => null);
  const undo = async () => (await act(...reverse, "Undone", { undo: () => null })) && onundone?.();
  clearComplaints();
  if (result.notices?.length) toast(result.notices, "warn");
  const message = toast(typeof done === "function" ? done(result) : done, "good", reverse && undo);
  undoable = message.querySelector(".undo");
  dispatchEvent(new Event("vaultchange"));
  return result;
}

async function reversal(result, { undo, revert }) {
  if (undo) return undo(result);
  if (result.commit) return ["undo", { commit: result.commit }];
  return result.changed === false ? null : revert?.(result);
}
