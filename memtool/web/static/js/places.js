// Where the reader was at each step of the tab's history, so that Back and Reload return there.

import { stored } from "./dom.js";

const SCROLLING = ["main", ".results", ".reader"];
const MOST_STEPS = 100;
const places = stored("places", [], "sessionStorage");
let step = null;

function leave() {
  const tops = SCROLLING.map((selector) => [selector, document.querySelector(selector)?.scrollTop]);
  const others = places.get().filter(([other]) => other !== step);
  places.set([...others.slice(-MOST_STEPS), [step, Object.fromEntries(tops)]]);
}

/** Call it before an address is drawn. It gives each part's offset by its selector, if this step had any. */
export function arrive() {
  if (step) leave();
  if (!history.state?.step) history.replaceState({ step: Math.random() }, "");
  step = history.state.step;
  return places.get().find(([other]) => other === step)?.[1];
}

history.scrollRestoration = "manual";
addEventListener("pagehide", leave);
