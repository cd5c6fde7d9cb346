// Parts of the page that show what the server says, and keep up with it.

import { get } from "./api.js";
import { h, refill } from "./dom.js";
import { number, sentence } from "./format.js";
import { address, go } from "./route.js";
import { empty } from "./widgets.js";

export const failure = (error) =>
  empty("alert", error.kind === "not-found" ? "Not found" : "This cannot be shown", sentence(error.message));

/**
 * Returns a function that loads and draws into `element`. One request is out at a time: if more are asked
 * for meanwhile, its answer is dropped and one more is made. An answer that says nothing new leaves the
 * page, with its selection and open sections, alone.
 */
export function loader(element, load, draw) {
  let [running, wanted, drawn] = [null, false, null];
  async function run() {
    let answer;
    element.ariaBusy = "true";
    while (wanted) {
      wanted = false;
      answer = await load().then(
        (data) => ({ data }),
        (error) => ({ error, said: error.message }),
      );
    }
    [running, element.ariaBusy] = [null, "false"];
    const now = JSON.stringify(answer);
    if (now === drawn || (drawn && answer.error?.kind === "offline")) return;
    drawn = now;
    refill(element, answer.error ? failure(answer.error) : draw(answer.data));
  }
  return () => {
    wanted = true;
    return (running ??= run());
  };
}

/** If a page lies past the end of its list, as when its last item has gone, show the last page there is. */
export function leaveEmptyPage({ items, offset, limit, total }, link) {
  if (items.length || !offset) return false;
  const last = Math.max(Math.ceil(Math.min(total ?? 0, offset) / limit) - 1, 0) * limit;
  go(link(last), { replace: true });
  return true;
}

/** Links to the pages before and after this one. `link(offset)` gives their addresses. */
export function pager({ items, offset, limit, total, next }, link) {
  if (!offset && next === null) return null;
  const range = items.length ? `${number(offset + 1)}–${number(offset + items.length)}` : "None";
  return h(
    "nav.pager.row",
    { "aria-label": "Pages" },
    h("span.grow.small.muted", null, range, total !== null && ` of ${number(total)}`),
    offset > 0 && h("a.button", { href: link(Math.max(offset - limit, 0)) }, "Previous"),
    next !== null && h("a.button", { href: link(next) }, "Next"),
  );
}

/** A view of one of the API's paged lists, whose name and parameters are also the address's. */
export function listView(name, { header, draw, nothing }) {
  let params = {};
  const [top, list] = [h(".stack"), h(".cards.stack")];
  const load = async () => ({ params, page: await get(name, params) });
  const link = (offset) => address(name, "", { ...params, offset });
  const refresh = loader(list, load, ({ page }) =>
    element.isConnected && leaveEmptyPage(page, link)
      ? null
      : [page.items.length ? page.items.map(draw) : nothing(params), pager(page, link)],
  );
  const element = h(".page", null, top, list);
  function show(route) {
    params = route.params;
    refill(top, header(params));
    element.scrollIntoView();
    return refresh();
  }
  return { element, show, refresh };
}
