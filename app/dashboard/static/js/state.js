// The one way that state is kept. It belongs to the browser's tab, and outlives a reload.
//
// A view, which can be shared, is the query of the address: `keepView`. Links to a place that name
// no view resume its last one. Work in progress, which is too large or too private for that, is a
// `draft`.

const PREFIX = `dagfit:${location.pathname}:`;
const CONTROLS = "input:not([type=file], [type=password], [type=search]), select, textarea";

/** A value of JSON. Storage that is full or forbidden loses only what a reload would. */
export function draft(...key) {
  const name = PREFIX + JSON.stringify(key);
  const trying = (work) => {
    try {
      return work();
    } catch {
      return null;
    }
  };
  return {
    read: () => trying(() => JSON.parse(sessionStorage.getItem(name))),
    write: (value) => trying(() => sessionStorage.setItem(name, JSON.stringify(value))),
    clear: () => trying(() => sessionStorage.removeItem(name)),
  };
}

/** On signing out, since drafts may hold rows. */
export function forgetAll() {
  for (const name of Object.keys(sessionStorage)) if (name.startsWith(PREFIX)) sessionStorage.removeItem(name);
}

/** Change the address without drawing the page again. place: where `lastView` will find its query. */
export function keepView(link, ...place) {
  history.replaceState(null, "", link);
  if (place.length) draft("view", ...place).write(link.split("?")[1] ?? "");
}

/** `query` if it says anything, and else the last one that was kept for `place`. */
export const lastView = (query, ...place) => (query.size ? query : new URLSearchParams(draft("view", ...place).read() ?? ""));

const isTicked = (control) => ["checkbox", "radio"].includes(control.type);

/** By their labels, which do not change when the form is made again. */
function controlsOf(element) {
  const found = new Map();
  for (const control of element.querySelectorAll(CONTROLS)) {
    if (control.closest("[data-unkept]")) continue;
    // `labels` is empty until the form is on the page.
    const label = control.closest("label") ?? element.querySelector(`label[for="${control.id}"]`);
    let name = control.ariaLabel ?? label?.textContent ?? "";
    while (found.has(name)) name += "'";
    found.set(name, control);
  }
  return found;
}

/**
 * Fill the controls within `element` as the user last left them, and keep what they enter from now
 * on in `kept`, a `draft`. Those within `[data-unkept]` are left out.
 */
export function keepFields(element, kept) {
  const entered = new Map(kept.read());
  // One choice may bring other controls, so they are looked for again after each.
  for (const [name, value] of entered) {
    const control = controlsOf(element).get(name);
    const offered = control && (!control.options || [...control.options].some((option) => option.value === value));
    const property = control && (isTicked(control) ? "checked" : "value");
    if (!offered || control[property] === value) continue;
    control[property] = value;
    for (const type of ["input", "change"]) control.dispatchEvent(new Event(type, { bubbles: true }));
  }
  function save({ target }) {
    const [name] = [...controlsOf(element)].find(([, control]) => control === target) ?? [];
    if (name == null) return;
    // Radio buttons that were chosen earlier must come back earlier.
    if (target.type === "radio") entered.delete(name);
    kept.write([...entered.set(name, isTicked(target) ? target.checked : target.value)]);
  }
  for (const type of ["input", "change"]) element.addEventListener(type, save, { capture: true });
  return element;
}
