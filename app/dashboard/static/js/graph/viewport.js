// Panning and zooming, by pointer, wheel, two fingers, keys and buttons.

import { h, style } from "../dom.js";
import { iconButton } from "../ui/parts.js";

const PADDING = 24;
/** More room below, where the buttons are. */
const BUTTONS = 26;
const [LEAST_SCALE, MOST_SCALE, MOST_FITTED_SCALE] = [0.02, 2.5, 1.15];
/** A graph that would be smaller than the first opens on a part of itself, at the second. */
export const [LEAST_WHOLE_SCALE, READABLE_SCALE] = [0.6, 0.8];
const DRAG_PIXELS = 5;
const ARROWS = { ArrowLeft: [60, 0], ArrowRight: [-60, 0], ArrowUp: [0, 60], ArrowDown: [0, -60] };

export function viewport(world, label) {
  let [x, y, scale, size, focus, moved] = [0, 0, 1, null, null, false];
  const pointers = new Map();
  const room = () => ({
    width: element.clientWidth - 2 * PADDING,
    height: element.clientHeight - 2 * PADDING - BUTTONS,
  });

  function pan(across, down) {
    [x, y, moved] = [x + across, y + down, true];
    style(world, { transform: `translate(${x}px, ${y}px) scale(${scale})` });
    whole.hidden = !size || Math.max(size.width * scale - element.clientWidth, size.height * scale - element.clientHeight) <= 0;
  }

  function zoom(factor, pointer) {
    const box = element.getBoundingClientRect();
    const [a, b] = pointer
      ? [pointer.clientX - box.left, pointer.clientY - box.top]
      : [box.width / 2, box.height / 2];
    const by = Math.min(Math.max(scale * factor, LEAST_SCALE), MOST_SCALE) / scale;
    scale *= by;
    pan((a - x) * (1 - by), (b - y) * (1 - by));
  }

  /** to: the graph's size. around: the point to show, if the whole cannot be read. */
  function open(to, around) {
    [size, focus] = [to, around];
    if (!size) return;
    const { width, height } = room();
    scale = Math.max(Math.min(width / size.width, height / size.height, MOST_FITTED_SCALE), LEAST_SCALE);
    if (focus && scale < LEAST_WHOLE_SCALE) scale = READABLE_SCALE;
    const start = (space, length, at = 0) => PADDING + (length <= space ? (space - length) / 2 : Math.min(Math.max(space / 2 - at * scale, space - length), 0));
    [x, y] = [start(width, size.width * scale, focus?.[0]), start(height, size.height * scale, focus?.[1])];
    pan(0, 0);
    moved = false;
  }

  const fit = () => open(size);

  /** Bring a node into view, at a size at which it can be read. */
  function reveal(node, leastScale = 0) {
    if (scale < leastScale) zoom(leastScale / scale);
    const [box, own] = [element, node].map((each) => each.getBoundingClientRect());
    if (own.left > box.left && own.right < box.right && own.top > box.top && own.bottom < box.bottom) return;
    pan((box.left + box.right - own.left - own.right) / 2, (box.top + box.bottom - own.top - own.bottom) / 2);
  }

  function onpointermove(event) {
    const last = pointers.get(event.pointerId);
    if (!last || !event.buttons) return;
    const apart = (a, b) => Math.hypot(a.clientX - b.clientX, a.clientY - b.clientY);
    if (!element.hasPointerCapture(event.pointerId) && apart(event, last) < DRAG_PIXELS) return;
    // Once captured, the pointer's release is no longer a click on what lies under it.
    element.setPointerCapture(event.pointerId);
    pointers.set(event.pointerId, event);
    const other = [...pointers.values()].find((each) => each !== event);
    if (other) zoom(apart(event, other) / apart(last, other), other);
    else pan(event.clientX - last.clientX, event.clientY - last.clientY);
  }

  function onkeydown(event) {
    if (event.target.matches("input") || event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.key in ARROWS) pan(...ARROWS[event.key]);
    else if (event.key === "+" || event.key === "=") zoom(1.25);
    else if (event.key === "-") zoom(0.8);
    else if (event.key === "0") fit();
    else return;
    event.preventDefault();
  }

  const whole = h("button.button.small.whole", { type: "button", hidden: true, onclick: () => (fit(), element.focus()) }, "This is a part. Show it all");
  const element = h(
    "div.viewport",
    {
      tabindex: 0,
      role: "group",
      "aria-label": label,
      onkeydown,
      onpointermove,
      onpointerdown(event) {
        if (event.isPrimary) pointers.clear();
        if (!event.target.matches("input")) pointers.set(event.pointerId, event);
      },
      onpointerup: (event) => pointers.delete(event.pointerId),
      onfocusin: ({ target }) => world.contains(target) && target.matches(":focus-visible") && reveal(target),
      // A plain wheel is left to scroll the page. A pinch on a touchpad comes with `ctrlKey`.
      onwheel(event) {
        if (!event.ctrlKey && !event.metaKey) return;
        event.preventDefault();
        zoom(Math.exp(-Math.max(Math.min(event.deltaY, 30), -30) / 100), event);
      },
    },
    world,
    whole,
    h(
      "div.zoom",
      iconButton("plus", "Zoom in", () => zoom(1.4)),
      iconButton("minus", "Zoom out", () => zoom(1 / 1.4)),
      iconButton("fit", "Fit to view", fit),
    ),
  );
  new ResizeObserver(() => moved || open(size, focus)).observe(element);
  return { element, room, open, reveal };
}
