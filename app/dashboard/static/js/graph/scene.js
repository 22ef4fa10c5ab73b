// What a drawn graph looks like, read from the page as plain shapes that need no style sheet.
// A shape is a path {d, matrix, fill, stroke, width, dashes} or a text {text, x, y, length, …}.

const MARGIN = 20;
/** How far it lies below the middle of a line, as a share of the size of the font. */
const BASELINE = 0.36;

/** As [red, green, blue, alpha]. Other programs know neither `color()` nor `color-mix()`. */
function colourReader() {
  const pixel = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
  const known = new Map([["none", null]]);
  function read(colour) {
    pixel.clearRect(0, 0, 1, 1);
    pixel.fillStyle = colour;
    pixel.fillRect(0, 0, 1, 1);
    const [red, green, blue, alpha] = pixel.getImageData(0, 0, 1, 1).data;
    return alpha ? [red, green, blue, alpha / 255] : null;
  }
  return (colour) => (known.has(colour) ? known : known.set(colour, read(colour))).get(colour);
}

function outline({ x, y, width, height }, corners) {
  const [a, b, c, d] = corners.map((radius) => Math.min(radius, width / 2, height / 2));
  const turn = (radius, toX, toY) => `A${radius} ${radius} 0 0 1 ${toX} ${toY}`;
  const [right, bottom] = [x + width, y + height];
  return `M${x + a} ${y}H${right - b}${turn(b, right, y + b)}V${bottom - c}${turn(c, right - c, bottom)}H${x + d}${turn(d, x, bottom - d)}V${y + a}${turn(a, x + a, y)}z`;
}

/** The lines that the browser broke a text into, without what overflows its element. */
function linesOf(text) {
  const [lines, letter, limit] = [[], new Range(), text.parentElement.getBoundingClientRect()];
  let at = 0;
  for (const character of text.data) {
    letter.setStart(text, at);
    letter.setEnd(text, (at += character.length));
    const { left, right, top, bottom, width } = letter.getBoundingClientRect();
    const [line, middle] = [lines.at(-1), (top + bottom) / 2];
    if (!width) continue;
    if (right > limit.right + 1 || middle > limit.bottom) {
      if (line) line.text = line.text.replace(/.$/u, "…");
      break;
    }
    if (line && Math.abs(line.middle - middle) < 5) Object.assign(line, { text: line.text + character, left: Math.min(left, line.left), right: Math.max(right, line.right) });
    else lines.push({ text: character, left, right, middle });
  }
  return lines;
}

function boxShapes(element, look, colour) {
  const box = element.getBoundingClientRect();
  if (!box.width) return [];
  const corners = ["TopLeft", "TopRight", "BottomRight", "BottomLeft"].map((corner) => parseFloat(look[`border${corner}Radius`]));
  const border = parseFloat(look.borderTopWidth);
  const [fill, stroke] = [colour(look.backgroundColor), border ? colour(look.borderTopColor) : null];
  const rule = !border && parseFloat(look.borderBottomWidth) > 0;
  return [
    (fill || stroke) && { d: outline(box, corners), fill, stroke, width: border, dashes: look.borderTopStyle === "dashed" ? [4, 3] : [] },
    rule && { d: `M${box.left} ${box.bottom}H${box.right}`, stroke: colour(look.borderBottomColor), width: 1, dashes: [] },
  ];
}

function pathShape(path, look, colour) {
  const { a, b, c, d, e, f } = path.getScreenCTM();
  const [fill, stroke, dashes] = [colour(look.fill), colour(look.stroke), look.strokeDasharray.match(/[\d.]+/g)?.map(Number) ?? []];
  return (fill || stroke) && { d: path.getAttribute("d"), matrix: [a, b, c, d, e, f], fill, stroke, width: parseFloat(look.strokeWidth), dashes };
}

/** A box's text cannot be measured, so its length is a guess. */
function typedShape(input, pen) {
  const { left, top, width, height } = input.getBoundingClientRect();
  const length = Math.min(0.54 * pen.size * input.value.length, width);
  return length > 0 && !input.ariaInvalid && { ...pen, text: input.value, x: left + 2, y: top + height / 2 + BASELINE * pen.size, length };
}

function shapesOf(element, colour) {
  const look = getComputedStyle(element);
  if (element.matches("title, .fault") || look.display === "none") return [];
  if (element.matches("path")) return [pathShape(element, look, colour)];
  const drawn = element instanceof SVGElement;
  const pen = { size: parseFloat(look.fontSize), weight: look.fontWeight, fill: colour(drawn ? look.fill : look.color), halo: drawn && colour(look.stroke) };
  if (element.matches("input")) return [typedShape(element, pen)];
  const written = (text) => linesOf(text).map((line) => ({ ...pen, text: line.text, x: line.left, y: line.middle + BASELINE * pen.size, length: line.right - line.left }));
  const inner = [...element.childNodes].flatMap((child) => (child instanceof Text ? written(child) : shapesOf(child, colour)));
  return drawn ? inner : [...boxShapes(element, look, colour), ...inner];
}

/** The whole of `world` at its full size, wherever it has been moved and zoomed to. */
export function sceneOf(world) {
  const { transform } = world.style;
  world.style.transform = "none";
  const colour = colourReader();
  const boxes = [...world.querySelectorAll(".node, .edge")].map((each) => each.getBoundingClientRect());
  const [left, top] = ["left", "top"].map((side) => Math.floor(Math.min(...boxes.map((box) => box[side]))) - MARGIN);
  const [right, bottom] = ["right", "bottom"].map((side) => Math.ceil(Math.max(...boxes.map((box) => box[side]))) + MARGIN);
  const shapes = shapesOf(world, colour).filter(Boolean);
  world.style.transform = transform;
  return { left, top, width: right - left, height: bottom - top, background: colour(getComputedStyle(world.parentElement).backgroundColor), shapes };
}
