// Writing a note. What is typed is kept as a draft in this tab until it is saved or discarded.

import { act, complain } from "./actions.js";
import { exact, get, post } from "./api.js";
import { sideBySide } from "./compare.js";
import { ask } from "./dialogs.js";
import { fill, h } from "./dom.js";
import { draftOf } from "./drafts.js";
import { failure } from "./loading.js";
import { namesOf, suggestions } from "./outline.js";
import { prose } from "./prose.js";
import { address, go } from "./route.js";
import { button } from "./widgets.js";

const TYPES =
  "note fact decision insight pattern preference experience concept basis asset skill action rule".split(" ");

const CODE_FIELD = {
  placeholder: "src/billing.py:40-62, Makefile",
  title:
    "Places in the repository that look was started in. The memory is marked when the lines change or the file goes.",
};

/** The frame that both forms share: Preview, Cancel and Save, with their keys. */
function form({ title, above, area, path, draft, save, leave }) {
  const preview = h("div", { hidden: true });
  async function togglePreview() {
    if (preview.hidden) fill(preview, prose((await post("preview", { text: area.value, path })).tree));
    [area.hidden, preview.hidden] = [preview.hidden, area.hidden];
    previewButton.textContent = area.hidden ? "Write" : "Preview";
  }
  async function cancel() {
    if (draft.get() && !(await ask("Discard your changes?", null, "Discard", "danger"))) return;
    draft.set(null);
    leave();
  }
  function onkeydown(event) {
    const saving = (event.ctrlKey || event.metaKey) && ["s", "Enter"].includes(event.key);
    if (!saving && event.key !== "Escape") return;
    event.preventDefault();
    (saving ? saveButton : cancelButton).click();
  }
  async function saveLocked() {
    area.readOnly = true; // what is typed while the save is on its way would be in neither text
    await save();
    area.readOnly = false;
  }
  const previewButton = button("Preview", () => togglePreview().catch(complain), { kind: "quiet" });
  const cancelButton = button("Cancel", cancel);
  const saveButton = button("Save", saveLocked, { kind: "primary", title: "Save (Ctrl+Enter)" });
  return h(
    ".editor",
    { onkeydown },
    h("header.toolbar.row", null, h("h2.grow.clip", null, title), previewButton, cancelButton, saveButton),
    h(".sheet.stack", null, above, area, preview),
  );
}

function savedMessage({ id, similar }) {
  const compared = ({ title, difference }) =>
    difference ? `It disagrees with “${title}” (${difference})` : `“${title}” says much the same`;
  return [`Saved as ${id}`, ...similar.slice(0, 2).map(compared)];
}

export function openComposer(scope, here) {
  const draft = draftOf("new note", "a new note", address("memories", "", { mode: "new" }));
  const start = draft.get() ?? { scope };
  const input = (name, attributes) => h("input", { value: start[name], ...attributes });
  const controls = {
    title: input("title", { placeholder: "Taken from the text if left empty" }),
    type: input("type", { list: "types", placeholder: "note" }),
    scope: input("scope", { list: "scopes", placeholder: "Top level" }),
    tags: input("tags", { placeholder: "deploy, ci" }),
    code: input("code", CODE_FIELD),
    text: h(
      "textarea.source",
      { "aria-label": "Text", placeholder: "What is worth remembering? Markdown and [[links]] work." },
      start.text,
    ),
  };
  const values = () =>
    Object.fromEntries(Object.entries(controls).map(([name, control]) => [name, control.value]));
  for (const control of Object.values(controls)) control.addEventListener("input", () => draft.set(values()));
  const field = (label, name) => h("label.field", null, label, controls[name]);
  const above = [
    field("Title", "title"),
    h(".fields", null, field("Type", "type"), field("Scope", "scope"), field("Tags", "tags")),
    field("Tie to code", "code"),
    suggestions("types", [...TYPES, ...namesOf("types")]),
    suggestions("scopes", namesOf("scopes")),
  ];
  async function save() {
    const revert = async ({ id }) => [
      "note/delete",
      { id: exact(id), expected: (await get("note", { id: exact(id) })).version },
    ];
    const saved = await act("notes", { ...values(), allow_secrets: false }, savedMessage, {
      revert,
      onundone: () => go(here("")),
    });
    if (!saved) return;
    draft.set(null);
    go(here(saved.id), { replace: true });
  }
  const element = form({
    title: "New note",
    above,
    area: controls.text,
    path: "",
    draft,
    save,
    leave: () => go(here("")),
  });
  return { element, show: () => controls.title.focus() };
}

export function openEditor(id, here) {
  const draft = draftOf(`note ${id}`, id, address("memories", id, { mode: "edit" }));
  const area = h("textarea.source", { "aria-label": "Text", spellcheck: "false", oninput: keep });
  const code = h("input", { ...CODE_FIELD, value: draft.get()?.code, oninput: keep });
  const [element, warning] = [h(".editor"), h(".stack")];
  const leave = (to = id) => go(here(to), { replace: true });
  let base = null; // the file that the text in the editor started from

  function keep() {
    const isSame = area.value === base.content && !code.value;
    draft.set(isSame ? null : { text: area.value, code: code.value, base });
  }

  function startFrom({ content, version }, text = content) {
    base = { content, version };
    area.value = text;
    keep();
    fill(warning);
  }

  async function start() {
    const [note, kept] = [await get("note", { id: exact(id) }).catch((error) => ({ error })), draft.get()];
    if (note.error && !kept) return fill(element, failure(note.error));
    startFrom(kept?.base ?? note, kept?.text);
    const path = note.path ?? `${id}.md`;
    const above = [warning, h("label.field", null, "Tie to code", code)];
    fill(element, form({ title: path, above, area, path, draft, save, leave }));
    area.setSelectionRange(0, 0);
    area.focus();
    await refresh();
  }

  async function save() {
    const earlier = base.content;
    const revert = ({ version }) => ["note/update", { id: exact(id), content: earlier, expected: version }];
    const body = {
      id: exact(id),
      content: area.value,
      expected: base.version,
      code: code.value,
      allow_secrets: false,
    };
    if (!(await act("note/update", body, "Saved", { revert }))) return;
    base = null;
    draft.set(null);
    leave();
  }

  async function saveApart() {
    const scope = id.split("/").slice(0, -1).join("/");
    const saved = await act(
      "notes",
      { text: area.value, scope, allow_secrets: false },
      (note) => `Saved your text as ${note.id}`,
    );
    if (!saved) return;
    draft.set(null);
    leave(saved.id);
  }

  async function combine(disk) {
    const { content } = await post("combine", {
      path: disk.path,
      base: base.content,
      mine: area.value,
      theirs: disk.content,
    });
    startFrom(disk, content);
    fill(warning, h("p.banner.accent", null, "Both texts are below. Check them, then save."));
    area.focus();
  }

  /** Follow the disk while nothing is typed; after that, show both texts and let the user join them. */
  async function refresh() {
    const known = base;
    const disk = known && (await get("note", { id: exact(id) }).catch((error) => ({ error })));
    if (!known || known !== base || disk.version === base.version || disk.error?.kind === "offline") return;
    const apart = button("Save mine as a new note", saveApart);
    if (disk.error) {
      fill(
        warning,
        h(
          ".banner.warn.row.wrap",
          null,
          h("span.grow", null, `${id}.md is no longer on disk: it was moved or deleted.`),
          apart,
        ),
      );
    } else if ([base.content, disk.content].includes(area.value)) {
      startFrom(disk);
    } else {
      const message = h(
        "span.grow",
        null,
        "This note changed on disk while you were editing. Nothing has been overwritten.",
      );
      const both = button("Combine both", () => combine(disk).catch(complain), { kind: "primary" });
      const sides = sideBySide(
        { title: "On disk", text: disk.content },
        { title: "Yours", text: area.value },
      );
      fill(
        warning,
        h(".banner.warn.stack", { role: "alert" }, message, h(".row.wrap", null, both, apart)),
        sides,
      );
    }
  }

  start();
  return { element, refresh };
}
