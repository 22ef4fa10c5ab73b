// The only way that elements are made. A string is always text, never markup.

const SVG = "http://www.w3.org/2000/svg";
const PROPERTIES = new Set(["value", "checked", "selected"]);
const shown = (child) => child != null && child !== false && child !== "";

/** Replace what `element` holds. Lists are flattened; null and false are left out. */
export function fill(element, ...children) {
  const all = document.createDocumentFragment();
  for (const child of children.flat(Infinity).filter(shown)) all.append(child);
  element.replaceChildren(all);
  return element;
}

function build(create, selector, parts) {
  const [tag, ...classes] = selector.split(".");
  const element = create(tag);
  const attributes = parts[0]?.constructor === Object ? parts.shift() : {};
  fill(element, parts);
  for (const [name, value] of Object.entries(attributes)) {
    if (value == null || (value === false && !name.startsWith("aria-"))) continue;
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name === "class") classes.push(...value.split(" ").filter(Boolean));
    else if (name === "style") style(element, value);
    else if (PROPERTIES.has(name)) element[name] = value;
    else element.setAttribute(name, value === true && !name.startsWith("aria-") ? "" : value);
  }
  if (classes.length) element.classList.add(...classes);
  return element;
}

/** `h("a.button", {href}, "Open")`. The attributes may be left out. */
export const h = (selector, ...parts) =>
  build((tag) => document.createElement(tag), selector, parts);

export const svg = (selector, ...parts) =>
  build((tag) => document.createElementNS(SVG, tag), selector, parts);

/** The content security policy forbids the `style` attribute, but not this. */
export function style(element, properties) {
  for (const [name, value] of Object.entries(properties)) element.style.setProperty(name, value);
}

let ids = 0;
export const newId = () => `id${++ids}`;

/** Redraw `element`, and give the focus back to the control that has the same `data-key`. */
export function refill(element, ...children) {
  const key = element.contains(document.activeElement) && document.activeElement.dataset.key;
  fill(element, children);
  if (!key) return;
  [...element.querySelectorAll("[data-key]")].find((each) => each.dataset.key === key)?.focus();
}
