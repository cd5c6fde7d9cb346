// Settings. A key can be set or removed here, but the page is never told what it is.

import { act } from "./actions.js";
import { get } from "./api.js";
import { h } from "./dom.js";
import { loader } from "./loading.js";
import { button, pageHeader, withCode } from "./widgets.js";

const GROUPS = {
  "Search model": {
    model: "Model",
    "embedding.url": "Endpoint",
    "embedding.key": "API key",
    "rerank.model": "Reranking model",
  },
  Extraction: {
    "extract.model": "Model",
    "extract.url": "Endpoint",
    "extract.key": "API key",
    "extract.accept_above": "Accept above",
    "extract.every_minutes": "Every (minutes)",
  },
  "Signal phrases": {
    "capture.corrections": "Record corrections",
    "corrections.signals": "Further signals",
    "corrections.ignore": "Never signals",
  },
};

/** A control for a setting, with `read()`: its new value, or undefined if that is unchanged. */
function control({ value, secret, is_set: isSet }) {
  if (secret) {
    const input = h("input", {
      type: "password",
      autocomplete: "new-password",
      placeholder: isSet ? "Stored; type to replace it" : "Not set",
    });
    return { input, read: () => input.value || undefined };
  }
  const kinds = {
    boolean: () => [h("input", { type: "checkbox", checked: value }), (input) => input.checked],
    number: () => [
      h("input", { type: "number", min: 0, step: "any", required: true, value }),
      (input) => input.valueAsNumber,
    ],
    string: () => [h("input", { value, spellcheck: "false" }), (input) => input.value.trim()],
    object: () => [
      h("textarea", { rows: 3, placeholder: "One phrase to a line" }, value.join("\n")),
      (input) =>
        input.value
          .split("\n")
          .map((line) => line.trim())
          .filter(Boolean),
    ],
  };
  const [input, read] = kinds[typeof value]();
  return {
    input,
    read: () => (JSON.stringify(read(input)) === JSON.stringify(value) ? undefined : read(input)),
  };
}

/** The server keeps what an undo restores, since the page is never told keys or whole addresses. */
function save(values) {
  const undo = (saved) => saved.undo && ["settings", { undo: saved.undo }];
  return act("settings", { values }, "Saved the settings", { undo });
}

function group(title, labels, settings) {
  const controls = Object.keys(labels).map((name) => ({ name, ...control(settings[name]) }));
  const rows = controls.map(({ name, input }) => {
    const { about, secret, is_set: isSet } = settings[name];
    const label = h(
      "label",
      { for: name },
      h("strong", null, labels[name]),
      h("p.small.muted", null, withCode(about)),
    );
    input.id = name;
    return h(
      ".setting",
      null,
      label,
      h(".row", null, input, secret && isSet && button("Remove", () => save({ [name]: "" }))),
    );
  });
  const changed = () =>
    Object.fromEntries(
      controls.map(({ name, read }) => [name, read()]).filter(([, value]) => value !== undefined),
    );
  const submit = h("button.button.primary", { disabled: true }, "Save");
  const oninput = () => (submit.disabled = !Object.keys(changed()).length);
  async function onsubmit(event) {
    event.preventDefault();
    if (await save(changed())) form.reset();
  }
  const form = h(
    "form.card.stack",
    { "aria-label": title, oninput, onsubmit },
    h("h2", null, title),
    rows,
    h("div", null, submit),
  );
  return form;
}

function modelInUse({ model: { name, kind, ready } }) {
  if (kind === "none") return "Search is by keyword only, since the model is switched off.";
  if (ready) return ["Search by meaning uses ", h("strong", null, name), "."];
  return withCode(
    "Search is by keyword only until the model can be loaded; `memtool model` says why it cannot.",
  );
}

export function openSettings() {
  const inUse = h("p.banner");
  const about = [
    "Keys and endpoints stay on this machine. ",
    withCode("`memtool config` has every setting."),
  ];
  const element = h(".page", null, pageHeader("Settings", about), inUse);
  // Each group is drawn apart, so that saving one leaves what is typed in another.
  const loaders = Object.entries(GROUPS).map(([title, labels]) => {
    const load = async () => (await get("settings")).settings.filter(({ name }) => name in labels);
    const draw = (own) =>
      group(title, labels, Object.fromEntries(own.map((setting) => [setting.name, setting])));
    return loader(element.appendChild(h("div")), load, draw);
  });
  loaders.push(loader(inUse, () => get("settings"), modelInUse));
  const refresh = () => Promise.all(loaders.map((load) => load()));
  return { element, show: refresh, refresh };
}
