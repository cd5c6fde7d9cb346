// Modal questions.

import { sideBySide } from "./compare.js";
import { fill, h } from "./dom.js";
import { allDrafts, draftOf } from "./drafts.js";
import { sentence } from "./format.js";
import { currentRoute } from "./route.js";
import { button, iconButton, ignoreSecondClick, withCode } from "./widgets.js";

const questions = new Map(); // by draft, so that its reminder can open the dialog again

/** It resolves to true if the user confirms. It stays open for as long as `submit` resolves to false. */
export function ask(title, content, confirmation, kind = "primary", submit = () => true) {
  return new Promise((resolve) => {
    async function onsubmit(event) {
      event.preventDefault();
      if (form.ariaBusy === "true") return;
      form.ariaBusy = "true";
      const finished = await submit();
      form.ariaBusy = "false";
      if (finished && dialog.open) dialog.close("yes");
    }
    function onclose() {
      ignoreSecondClick();
      dialog.remove();
      resolve(dialog.returnValue === "yes");
    }
    const buttons = [button("Cancel", () => dialog.close()), h(`button.button.${kind}`, null, confirmation)];
    const form = h("form.stack", { onsubmit }, h("h2", null, title), content, h("footer.row", null, buttons));
    const dialog = h("dialog", { "aria-label": title, onclose }, form);
    ignoreSecondClick();
    document.body.append(dialog);
    dialog.showModal();
  });
}

/**
 * Have the user edit `text`. What they type is the draft called `name` until it is saved or discarded.
 *
 * `save(text, version, { onerror })` resolves to whether it worked. After a failure, `latest()` gives the
 * stored `{ text, version }`. If that has changed, it is shown, and the next save replaces it.
 */
export function askForText(question) {
  const { name, title, about, confirmation, text, version, save, latest } = question;
  questions.set(name, question);
  const draft = draftOf(name, title, location.hash);
  const kept = draft.get();
  let base = kept?.base ?? { text, version };
  const area = h(
    "textarea",
    { rows: 7, required: true, "aria-label": title, oninput: keep },
    kept?.text ?? text,
  );
  const trouble = h(".stack", { role: "alert", hidden: true });
  const discarding = h("div", { hidden: !kept }, button("Discard my changes", discard, { kind: "quiet" }));

  function keep() {
    discarding.hidden = area.value === base.text;
    draft.set(discarding.hidden ? null : { text: area.value, base });
  }

  function discard() {
    draft.set(null);
    area.closest("dialog").close();
  }

  function warn(message, ...more) {
    fill(trouble, h("p.banner.warn", null, withCode(sentence(message))), more).hidden = false;
  }

  async function submit() {
    area.readOnly = true;
    const saved = await save(area.value, base.version, { onerror: (error) => warn(error.message) });
    const now = !saved && (await latest?.().catch(() => null));
    area.readOnly = false;
    if (saved) draft.set(null);
    else if (now && now.version !== base.version) {
      base = now;
      keep();
      warn(
        `It changed while you were writing, so nothing was saved. ${confirmation} again to replace it`,
        sideBySide({ title: "Now", text: now.text }, { title: "Yours", text: area.value }),
      );
    }
    return Boolean(saved);
  }

  const content = [h("p.muted", null, about), trouble, area, discarding];
  return ask(title, content, confirmation, "primary", submit);
}

/** Links to the drafts that are out of sight, so that none is forgotten. */
export function draftReminder() {
  const element = h("aside.drafts", { "aria-label": "Unsaved drafts" });
  async function discard({ name, value }) {
    if (
      await ask("Discard this draft?", h("pre.patch", null, h("div", null, value.text)), "Discard", "danger")
    )
      draftOf(name).set(null);
  }
  const reopen = ({ name }) => questions.has(name) && askForText(questions.get(name));
  function draw() {
    const { id, params } = currentRoute();
    const open = { edit: `note ${id}`, new: "new note" }[params.mode];
    const rows = allDrafts()
      .filter(({ name }) => name !== open)
      .map((draft) =>
        h(
          ".row",
          null,
          h(
            "a.grow.clip",
            { href: draft.href, onclick: () => reopen(draft) },
            `Unsaved draft: ${draft.label}`,
          ),
          iconButton("close", "Discard this draft", () => discard(draft)),
        ),
      );
    fill(element, rows).hidden = !rows.length;
  }
  addEventListener("draftchange", draw);
  addEventListener("hashchange", draw);
  draw();
  return element;
}
