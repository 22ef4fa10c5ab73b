// A page's main list, with its search, filters, order and total. All of that is in the address.

import { h } from "../dom.js";
import { counted } from "../format.js";
import { keepView } from "../state.js";
import { select } from "./forms.js";
import { apiList } from "./tables.js";

const ORDERS = { newest: "Newest first", oldest: "Oldest first", name: "By name" };
const TYPING_MILLISECONDS = 200;

/**
 * page: what a page is given. list: {route, noun, limit, sortsByName: it takes the order `name`,
 * filters: [name, label, options], link: from a view to its address, none: shown if there are none}.
 */
export async function searchableList({ query, signal }, { route, noun, limit, sortsByName, filters = [], link, none }, draw) {
  let typing;
  const oninput = () => [clearTimeout(typing), (typing = setTimeout(restart, TYPING_MILLISECONDS))];
  const search = `Find a ${noun}`;
  const choice = (name, label, options) => [name, select(options, { value: query.get(name) ?? options[0][0], "aria-label": label, onchange: restart })];
  const controls = [
    ["q", h("input.filter", { type: "search", value: query.get("q") ?? "", maxlength: 200, placeholder: search, "aria-label": search, oninput })],
    ...filters.map((filter) => choice(...filter)),
    choice("order", "Order", Object.entries(ORDERS).slice(0, sortsByName ? 3 : 2)),
  ];
  const view = () => Object.fromEntries(controls.map(([name, { value }]) => [name, value.trim()]));
  const total = h("span.muted", { role: "status" });
  const tools = h("div.row.list-tools", controls.map(([, control]) => control), total);

  function content(items, page) {
    const narrowed = Object.entries(view()).some(([name, value]) => value && name !== "order");
    const text = `${counted(page.total, noun)}${narrowed ? " found" : ""}`;
    if (total.textContent !== text) total.textContent = text;
    tools.hidden = !page.total && !narrowed;
    if (items.length) return draw(items);
    return tools.hidden ? none : h("p.muted", narrowed ? "Nothing matches." : "Nothing is left on this page.");
  }

  const onTurn = (after) => signal.aborted || keepView(link({ ...view(), order: view().order === "newest" ? null : view().order, after }));
  const list = await apiList(route, () => ({ ...view(), limit }), content, { after: query.getAll("after"), onTurn });
  function restart() {
    if (!signal.aborted) list.restart();
  }
  return { element: h("div.stack", tools, list.element), isEmpty: tools.hidden, refresh: list.refresh };
}

/** Refresh a list for as long as its page is seen. pause: gives the milliseconds until the next time. */
export function keepFresh(list, signal, pause) {
  setTimeout(async () => {
    if (signal.aborted) return;
    // After a failure, the next turn tries again.
    if (!document.hidden) await list.refresh().catch(() => {});
    keepFresh(list, signal, pause);
  }, pause());
}
