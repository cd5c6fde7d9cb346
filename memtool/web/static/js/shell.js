// The frame: a resizable sidebar (a drawer in a narrow window), the theme, and the view for the address.
//
// A view is `{ title, open }`. `open()` returns `{ element, show(route), refresh?(), close?() }`.
// After Back or Reload, the route has the `place` that the reader left.

import { fill, h, stored } from "./dom.js";
import { icon } from "./icons.js";
import { arrive } from "./places.js";
import { address, currentRoute, go } from "./route.js";
import { iconButton } from "./widgets.js";

const THEMES = ["system", "light", "dark"];
const [NARROWEST, WIDEST] = [180, 480];

export function createShell(views, { top, middle, status, onroute }) {
  const main = h("main", { tabindex: -1 });
  const vaultName = h("span.clip", null, "memtool");
  const barName = h("span.grow.clip", null, "memtool");
  const counts = {};
  const links = Object.entries(views).map(([name, view]) => {
    counts[name] = h("span.row");
    const label = h("span.grow.clip", null, view.title);
    return h("a.item", { href: address(name), "data-view": name }, icon(name), label, counts[name]);
  });
  const sidebar = h(
    "aside.sidebar",
    { onclick: (event) => event.target.closest("a") && setDrawer(false) },
    h(".brand.row", null, icon("logo"), vaultName),
    top,
    h("nav", { "aria-label": "Views" }, links),
    middle,
    h("footer.row.small.muted", null, h(".row.grow", null, status), themeButton()),
  );
  const menu = iconButton("menu", "Menu", () => setDrawer(true));
  let shown = null;

  function setDrawer(open) {
    const narrow = Boolean(menu.offsetParent);
    document.body.classList.toggle("drawer-open", open && narrow);
    menu.ariaExpanded = open;
    if (open) links[0].focus();
  }

  function focusSearch() {
    setDrawer(true);
    top.querySelector("input").focus();
    top.querySelector("input").select();
  }

  async function show() {
    const route = { ...currentRoute(), place: arrive() };
    const name = Object.hasOwn(views, route.view) ? route.view : Object.keys(views)[0];
    if (shown?.name !== name) {
      shown?.close?.();
      shown = { name, ...views[name].open() };
      fill(main, shown.element).scrollTop = 0;

      document.title = `${views[name].title} · memtool`;
      for (const link of links) link.ariaCurrent = link.dataset.view === name;
    }
    const [view, drawn] = [shown, shown.show(route)];
    onroute?.({ ...route, view: name });
    await drawn;
    if (route.place && view === shown) main.scrollTop = route.place.main;
  }

  /** A browser does nothing for a link to the address that it shows, though the reader has scrolled away. */
  function followAgain(event) {
    const isPlain = !(event.ctrlKey || event.metaKey || event.shiftKey || event.defaultPrevented);
    if (!isPlain || event.target.closest("a[href]")?.href !== location.href) return;
    event.preventDefault();
    go(location.hash, { replace: true });
  }

  fill(
    document.body,
    h("button.button.skip", { onclick: () => main.focus() }, "Skip to content"),
    h("header.topbar.row", null, menu, barName, top && iconButton("search", "Search", focusSearch)),
    sidebar,
    h(".scrim", { onclick: () => setDrawer(false) }),
    resizer(),
    main,
  );
  addEventListener("hashchange", show);
  addEventListener("click", followAgain);
  addEventListener("keydown", (event) => event.key === "Escape" && setDrawer(false));
  return {
    show,
    setDrawer,
    focusSearch,
    refresh: () => shown?.refresh?.(),
    setName: (name) => (vaultName.textContent = barName.textContent = name),
    setCount: (view, element) => fill(counts[view], element),
  };
}

function themeButton() {
  const theme = stored("theme", "system");
  const element = iconButton("system", "Theme", () => apply(THEMES[(THEMES.indexOf(theme.get()) + 1) % 3]));
  function apply(name) {
    theme.set(name);
    document.documentElement.dataset.theme = name;
    element.title = element.ariaLabel = `Theme: ${name}`;
    fill(element, icon(name));
    dispatchEvent(new Event("themechange"));
  }
  apply(theme.get());
  return element;
}

function resizer() {
  const width = stored("sidebar", 248);
  const element = h(".resizer", {
    role: "separator",
    tabindex: 0,
    "aria-label": "Sidebar width",
    "aria-orientation": "vertical",
    "aria-valuemin": NARROWEST,
    "aria-valuemax": WIDEST,
    onpointerdown(event) {
      event.preventDefault();
      element.setPointerCapture(event.pointerId);
    },
    onpointermove: (event) => element.hasPointerCapture(event.pointerId) && apply(event.clientX),
    onkeydown: (event) => apply(width.get() + ({ ArrowLeft: -16, ArrowRight: 16 }[event.key] ?? 0)),
  });
  function apply(pixels) {
    width.set(Math.round(Math.min(Math.max(pixels, NARROWEST), WIDEST)));
    element.ariaValueNow = width.get();
    document.documentElement.style.setProperty("--sidebar", `${width.get()}px`);
  }
  apply(width.get());
  return element;
}
