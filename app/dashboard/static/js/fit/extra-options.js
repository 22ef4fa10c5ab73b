// What an earlier request says beyond the form's controls. It is shown and sent again, until it is
// removed or its own part of the form is changed.

import { h, refill } from "../dom.js";
import { words } from "../format.js";
import { group } from "../ui/forms.js";
import { iconButton } from "../ui/parts.js";
import { optionsOf } from "./fields/options.js";

const LONGEST_SHOWN = 60;
const NEVER_CARRIED = ["model", "dataset", "method"];
const text = (value) => JSON.stringify(value ?? null);

/** Whether `own` says all that `earlier` does. */
function covers(own, earlier) {
  if (earlier == null || typeof earlier !== "object") return earlier == null || String(own) === String(earlier);
  if (Array.isArray(earlier) && (own?.length ?? 0) !== earlier.length) return false;
  return Object.entries(earlier).every(([name, part]) => name === "format_version" || covers(own?.[name], part));
}

/** The form makes a node of every column in use, where a graph may name only some. */
function addsNodes(own, { nodes, edges, lagged_edges: lagged }) {
  const named = new Set([...(nodes ?? []).map(({ name }) => name), ...(edges ?? []).flat(), ...(lagged ?? []).flat()]);
  return own?.nodes.some(({ name }) => !named.has(name));
}

/** request: gives what the form's controls say now. */
export function extraOptions(kept, request) {
  const chips = h("ul.chips");
  const element = group("carried", h("p.hint", "Also kept from the earlier fit, beyond what this form shows:"), chips);

  function inForce(own = request()) {
    return (kept.read() ?? []).filter(({ name, shown }) => text(own[name]) === shown && name in optionsOf(own.method));
  }

  function chip({ name, value }) {
    const said = name === "graph" || text(value).length > LONGEST_SHOWN ? "exactly as it was" : text(value);
    const remove = () => [kept.write(kept.read().filter((other) => other.name !== name)), draw()];
    return h("li.chip", h("span", `${words(name)}: ${said}`), iconButton("close", `Leave out ${words(name)}`, remove));
  }

  function draw() {
    refill(chips, kept.read()?.length > 0 && inForce().map(chip));
    element.hidden = !chips.children.length;
  }

  return {
    element,
    draw,
    values: () => Object.fromEntries(inForce().map(({ name, value }) => [name, value])),
    takeFrom(earlier) {
      const own = request();
      const usual = (name) => optionsOf(own.method)[name]?.default;
      const differs = (name, value) => !covers(own[name] ?? usual(name), value) || (name === "graph" && addsNodes(own.graph, value ?? {}));
      const lacking = Object.entries(earlier).filter(([name, value]) => !NEVER_CARRIED.includes(name) && differs(name, value));
      // A null can mean something, such as that a file's own weights are not used.
      const nulls = ["weights", "interventions"].filter((name) => earlier[name] === null).map((name) => [name, null]);
      kept.write([...lacking, ...nulls].map(([name, value]) => ({ name, value, shown: text(own[name]) })));
    },
  };
}
