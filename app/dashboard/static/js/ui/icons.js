import { svg } from "../dom.js";

// Strokes on a grid of 20 by 20.
const STROKES = {
  plus: "M10 4v12M4 10h12",
  minus: "M4 10h12",
  close: "M5 5l10 10M15 5 5 15",
  fit: "M3 7V3h4M13 3h4v4M17 13v4h-4M7 17H3v-4",
  upload: "M10 13V3M6 7l4-4 4 4M3 13v4h14v-4",
  download: "M10 3v10M6 9l4 4 4-4M3 13v4h14v-4",
  link: "M8 12l4-4M9 5.5l1-1a3.9 3.9 0 0 1 5.5 5.5l-1 1M11 14.5l-1 1A3.9 3.9 0 0 1 4.5 10l1-1",
  theme: "M16.5 11.5A6.8 6.8 0 1 1 8.5 3.5a5.8 5.8 0 0 0 8 8z",
  swap: "M3 7h13l-3-3M17 13H4l3 3",
  left: "M12 5l-5 5 5 5",
  right: "M8 5l5 5-5 5",
  trash: "M3 6h14M8 6V3h4v3M5 6l1 11h8l1-11",
  widen: "M3 10h14M6 7l-3 3 3 3M14 7l3 3-3 3",
};

export const icon = (name) =>
  svg("svg.icon", { viewBox: "0 0 20 20", "aria-hidden": true }, svg("path", { d: STROKES[name] }));
