// The nodes that are set, each either observed or forced, and their form in an address.

import { packed, unpacked } from "../../links.js";
import { evidenceValue, faultOf, isRange } from "./values.js";

export class Given {
  /** nodes: those that can be set, by name. */
  constructor(nodes, query) {
    this.nodes = nodes;
    // In older links, `mode=do` made all the evidence forced.
    const allForced = query.get("mode") === "do";
    const read = (key, forced) => [...unpacked(query.get(key))].map(([name, text]) => [name, { text, forced }]);
    /** {text, forced} by name. It may come from another version, and is kept even if this one cannot use it. */
    this.all = new Map([...read("evidence", allForced), ...read("do", true)]);
    /** Whether the next node that is set is forced. */
    this.forcing = allForced || query.get("next") === "do";
  }

  /** Why this version cannot use a setting, or null. */
  fault(name, { text, forced } = this.all.get(name)) {
    return this.nodes.has(name) ? faultOf(this.nodes.get(name), text, forced) : "This version has no such node to set.";
  }

  /** A node's setting, if it is used. */
  of(name) {
    return this.all.has(name) && !this.fault(name) ? this.all.get(name) : null;
  }

  /** An empty text clears it. Gives why it was not set, or null. */
  set(name, text, forced = this.forcing) {
    const fault = text ? this.fault(name, { text, forced }) : null;
    if (!text) this.all.delete(name);
    else if (!fault) this.all.set(name, { text, forced });
    return fault;
  }

  /** {name, value, forced} for each that is used. */
  used() {
    return [...this.all].filter(([name]) => this.of(name)).map(([name, { text, forced }]) => ({ name, forced, value: evidenceValue(this.nodes.get(name), text) }));
  }

  /** As the fields of a question. */
  fields() {
    const part = (wanted) => Object.fromEntries(this.used().filter(({ forced }) => forced === wanted).map(({ name, value }) => [name, value]));
    return { evidence: part(false), do: part(true) };
  }

  /** Only `query` takes interventions and ranges. */
  isPlain() {
    return this.used().every(({ forced, value }) => !forced && !isRange(value));
  }

  query() {
    const part = (wanted) => packed(new Map([...this.all].filter(([, { forced }]) => forced === wanted).map(([name, { text }]) => [name, text])));
    return { evidence: part(false), do: part(true), next: this.forcing ? "do" : null };
  }
}
