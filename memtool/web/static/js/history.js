// A note's history: who changed it and how, and bringing a version back.

import { act } from "./actions.js";
import { exact, get } from "./api.js";
import { patchView } from "./compare.js";
import { h } from "./dom.js";
import { loader } from "./loading.js";
import { badge, button, empty, when } from "./widgets.js";

const PAGE = 20;

export function historyPanel(id) {
  const element = h(".stack");
  let offset = 0;
  const turn = (label, to) => button(label, () => refresh((offset = to)));
  const refresh = loader(
    element,
    () => get("history", { id: exact(id), offset, limit: PAGE }),
    ({ items, next }) => [
      items.map((event, index) => version(id, event, offset + index === 0)),
      !items.length && empty("memories", "No history yet", "This note has not been committed."),
      h(".row", null, offset > 0 && turn("Newer", offset - PAGE), next !== null && turn("Older", next)),
    ],
  );
  return { element, refresh };
}

function version(id, { commit, message, actor, time, machine, changes }, isLatest) {
  const difference = h("div");
  const load = loader(
    difference,
    () => get("diff", { id: exact(id), commit }),
    ({ patch }) => patchView(patch),
  );
  const restore = () =>
    act("note/restore", { id: exact(id), commit }, ({ paths }) =>
      paths.length ? "Restored that version" : "The note already reads so",
    );
  const facts = h("span.small.muted", { title: machine }, when(time), ` · ${commit.slice(0, 7)}`);
  return h(
    "details.version.card",
    { open: isLatest, ontoggle: load },
    h("summary.row.wrap", null, h("strong.grow.clip", null, message), badge(actor), facts),
    h(
      ".stack",
      null,
      difference,
      changes[0]?.action !== "deleted" && h("div", null, button("Restore this version", restore)),
    ),
  );
}
