// Tables, and two ways to show a long one a page at a time.

import { get } from "../api.js";
import { fill, h, refill } from "../dom.js";
import { number } from "../format.js";
import { failure } from "./notices.js";
import { iconButton } from "./parts.js";

const MOST_ROOMY_COLUMNS = 8;

/** A table of many columns is set closer. One that is still too wide scrolls by itself, by keyboard too. */
export function scrolling(table) {
  const many = table.querySelector("tbody tr")?.cells.length > MOST_ROOMY_COLUMNS;
  return h("div.scrolling", { tabindex: 0, class: many ? "close" : null }, table);
}

/** columns: [title, the cell of an item, a class: `number` or `wide-only`]. */
export function table(columns, items) {
  const head = columns.map(([title, , kind]) => h("th", { scope: "col", class: kind }, title));
  const row = (item) => h("tr", columns.map(([, cell, kind]) => h("td", { class: kind }, cell(item))));
  return scrolling(h("table", h("thead", h("tr", head)), h("tbody", items.map(row))));
}

// A button that is `disabled` could not keep the focus on the first and the last page.
const turner = (name, label, onclick) => iconButton(name, label, onclick || null, { "aria-disabled": !onclick, "data-key": label });

const pager = (text, back, forward) =>
  (back || forward) && h("div.pager", h("span.muted", text), turner("left", "Previous page", back), turner("right", "Next page", forward));

/** Items that are all at hand. `draw` is given one page of them. */
export function paged(items, size, draw) {
  const place = h("div.paged");
  function show(start) {
    const end = Math.min(start + size, items.length);
    refill(
      place,
      draw(items.slice(start, end)),
      pager(
        `${number(start + 1)}–${number(end)} of ${number(items.length)}`,
        start > 0 && (() => show(start - size)),
        end < items.length && (() => show(end)),
      ),
    );
  }
  show(0);
  return place;
}

/** `paged`, with a box that narrows a long list by the items' `name`. */
export function searchablePages(items, size, label, draw) {
  if (items.length <= size) return draw(items);
  const place = h("div", paged(items, size, draw));
  function oninput({ target }) {
    const found = items.filter(({ name }) => name.toLowerCase().includes(target.value.toLowerCase()));
    refill(place, found.length ? paged(found, size, draw) : h("p.muted", "No name matches."));
  }
  const box = h("input.filter", { type: "search", placeholder: label, "aria-label": label, oninput });
  return h("div.stack", box, place);
}

/**
 * One of the API's lists. query: its parameters, or a function that gives them. `draw` is given a
 * page's items, and the page. after: the cursors that lead to the page to start on. onTurn: is told
 * those of each later one. `refresh` fetches the page that is shown again, and `restart` the first.
 */
export async function apiList(route, query, draw, { after = [], onTurn } = {}) {
  const [element, problem] = [h("div.paged"), h("div")];
  let [wanted, drawn] = [after, null];
  async function show(cursors) {
    const page = await get(route, { ...(query.call ? query() : query), cursor: cursors.at(-1) });
    if (wanted !== cursors) return;
    const state = JSON.stringify([cursors, page, query.call && query()]);
    fill(problem);
    if (state === drawn) return;
    const content = await draw(page.items, page);
    if (wanted !== cursors) return;
    drawn = state;
    const back = cursors.length > 0 && (() => turn(cursors.slice(0, -1)));
    refill(element, content, pager(`Page ${cursors.length + 1}`, back, page.next && (() => turn([...cursors, page.next]))), problem);
  }
  async function turn(cursors) {
    wanted = cursors;
    onTurn?.(cursors);
    element.ariaBusy = "true";
    await show(cursors).catch((error) => fill(problem, failure(error)));
    if (wanted === cursors) element.ariaBusy = "false";
  }
  await show(after);
  return { element, refresh: () => show(wanted), restart: () => turn([]) };
}
