// A drawn graph as a file of its own. The page may load no picture of its making, so a PNG is painted.

import { saveFile } from "../api.js";
import { h, svg } from "../dom.js";
import { icon } from "../ui/icons.js";
import { action } from "../ui/pending.js";
import { sceneOf } from "./scene.js";

const FONTS = "Inter, Helvetica, Arial, sans-serif";
const HALO = 5;
/** What every browser's canvas can hold. */
const [MOST_PIXELS, LONGEST_SIDE] = [16e6, 16000];
const NOT_IN_XML = /[\p{Cc}\p{Cs}\ufffe\uffff]/gu;

const rounded = (text) => String(text).replace(/(\.\d{3})\d+/g, "$1");
const paint = (name, colour) => ({ [name]: colour ? `rgb(${colour.slice(0, 3)})` : "none", [`${name}-opacity`]: colour?.[3] < 1 ? rounded(colour[3]) : null });

function asSvg({ left, top, width, height, background, shapes }) {
  const path = (shape) =>
    svg("path", {
      d: rounded(shape.d),
      transform: shape.matrix && rounded(`matrix(${shape.matrix.join(" ")})`),
      ...paint("fill", shape.fill),
      ...(shape.stroke && { ...paint("stroke", shape.stroke), "stroke-width": shape.width, "stroke-dasharray": shape.dashes.join(" ") || null }),
    });
  // With its length stated, a text fits its place in whichever font the reader has.
  function words({ text, x, y, length, size, weight, fill, halo }) {
    const place = { x: rounded(x), y: rounded(y), textLength: rounded(length), lengthAdjust: "spacingAndGlyphs", "font-size": size, "font-weight": weight >= 550 ? "bold" : null };
    const pens = [halo && { ...paint("stroke", halo), "stroke-width": HALO, "stroke-linejoin": "round" }, paint("fill", fill)];
    return pens.filter(Boolean).map((pen) => svg("text", { ...place, ...pen, "xml:space": "preserve" }, text.replace(NOT_IN_XML, "\ufffd")));
  }
  const root = svg(
    "svg",
    { width, height, viewBox: `${left} ${top} ${width} ${height}`, "font-family": FONTS },
    svg("rect", { x: left, y: top, width, height, ...paint("fill", background) }),
    shapes.map((shape) => (shape.d ? path(shape) : words(shape))),
  );
  return new Blob(['<?xml version="1.0" encoding="UTF-8"?>\n', new XMLSerializer().serializeToString(root)], { type: "image/svg+xml" });
}

function asPng({ left, top, width, height, background, shapes }) {
  const scale = Math.min(2, Math.sqrt(MOST_PIXELS / (width * height)), LONGEST_SIDE / Math.max(width, height));
  const canvas = new OffscreenCanvas(Math.ceil(width * scale), Math.ceil(height * scale));
  const pen = canvas.getContext("2d");
  const css = (colour) => `rgba(${colour ?? [0, 0, 0, 0]})`;
  pen.fillStyle = css(background);
  pen.fillRect(0, 0, canvas.width, canvas.height);
  for (const shape of shapes) {
    pen.setTransform(scale, 0, 0, scale, -left * scale, -top * scale);
    if (shape.matrix) pen.transform(...shape.matrix);
    pen.setLineDash(shape.dashes ?? []);
    Object.assign(pen, { fillStyle: css(shape.fill), strokeStyle: css(shape.stroke || shape.halo || null), lineWidth: shape.width ?? HALO, lineJoin: "round" });
    if (shape.d) {
      pen.fill(new Path2D(shape.d));
      pen.stroke(new Path2D(shape.d));
    } else {
      pen.font = `${shape.weight} ${shape.size}px ${FONTS}`;
      pen.strokeText(shape.text, shape.x, shape.y, shape.length + 1);
      pen.fillText(shape.text, shape.x, shape.y, shape.length + 1);
    }
  }
  return canvas.convertToBlob({ type: "image/png" });
}

export function saveButtons(world, fileName) {
  const button = (format, file) =>
    action([icon("download"), format], async () => saveFile(`${fileName}.${format.toLowerCase()}`, await file(sceneOf(world))), {
      class: "quiet small",
      "aria-label": `Save as ${format}`,
    });
  return h("div.saving", button("SVG", asSvg), button("PNG", asPng));
}
