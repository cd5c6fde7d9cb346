// A note's pictures. They are shown from data: addresses, under which an SVG can never act as this page.

import { download } from "./api.js";
import { h } from "./dom.js";

// Inside a picture, `currentColor` is black, but the media query follows this page's theme.
const INK =
  "<style>:where(svg:root:not([color])){color:#1f2128}" +
  "@media(prefers-color-scheme:dark){:where(svg:root:not([color])){color:#e6e7eb}}</style>";
const loading = new Set();

/** It resolves once the pictures that were asked for have taken up their room. */
export const picturesLoaded = () => Promise.allSettled(loading);

/** `standIn` is replaced by the picture: the vault's file `name`, or the text `svg`. */
export function showPicture(standIn, { name, svg, alt, width }) {
  async function load() {
    const blob = svg ? new Blob([svg], { type: "image/svg+xml" }) : await download("image", { name });
    const drawing = blob.type === "image/svg+xml" && (await blob.text());
    const isInked = drawing && /currentcolor/i.test(drawing);
    const src = await dataAddress(drawing && (isInked || svg) ? completed(drawing) : blob);
    const picture = h(drawing && !isInked ? "img.on-paper" : "img", { src, alt, width });
    await picture.decode();
    standIn.replaceWith(picture);
  }
  const loaded = load().catch((error) => (standIn.title = error.message));
  loading.add(loaded);
  loaded.then(() => loading.delete(loaded));
  return standIn;
}

function completed(drawing) {
  const space = /\sxmlns\s*=/.test(drawing) ? "" : ' xmlns="http://www.w3.org/2000/svg"';
  const text = drawing.replace("<svg", `<svg${space}`).replace(/<\/svg>\s*$/, `${INK}</svg>`);
  return new Blob([text], { type: "image/svg+xml" });
}

function dataAddress(blob) {
  return new Promise((resolve) => {
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result);
    reader.readAsDataURL(blob);
  });
}
