// What sets each class of a hidden node apart.

import { track } from "../../charts/bars.js";
import { h } from "../../dom.js";
import { numbers, percent } from "../../format.js";
import { paged } from "../../ui/tables.js";
import { stateTitle } from "../annotations.js";

function trait({ column, state, in_class: own, overall }) {
  const [here, everywhere] = state == null ? numbers([own, overall]) : [own, overall].map(percent);
  return h("li", h("span", state == null ? `Mean of ${column}` : `${column} = ${state}`), h("span.figure", h("strong", here), h("span.muted", ` (${everywhere})`)));
}

export function profilesView(node, profiles) {
  const one = ({ state, share, traits }) =>
    h("div.profile", h("header", h("strong", stateTitle(node, state)), track(share), h("span.figure", percent(share))), h("ul", traits.map(trait)));
  return h(
    "section.stack",
    { "aria-label": "Its classes" },
    h("div", h("h3", "Its classes"), h("p.hint", "Each one’s share, and what sets it apart. In brackets: the same over all classes.")),
    paged(profiles, 6, (some) => h("div.stack", some.map(one))),
  );
}
