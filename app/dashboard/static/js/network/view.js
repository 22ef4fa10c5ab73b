// What the network tab shows, and its form in an address.

import { everyEdge, isDynamic, laggedName } from "../graph/lags.js";
import { neighbourhood, neighbours, relations } from "../graph/relations.js";
import { packed, unpacked } from "../links.js";
import { hasLayout } from "./annotations.js";

/** Past this, a network opens on a neighbourhood, and is drawn without bars when it is whole. */
export const MOST_CARDS = 60;
const MOST_NEIGHBOURS_AT_FIRST = 8;

export class View {
  constructor({ network, target }, query) {
    this.nodes = new Map(network.nodes.map((node) => [node.name, node]));
    this.dynamic = isDynamic(network);
    this.edges = everyEdge(network);
    this.related = relations([...this.nodes.keys()], this.edges);
    /** Whatever a CPD names as a parent. */
    this.variables = new Map(this.nodes);
    for (const [parent, , lag] of network.lagged_edges ?? []) {
      this.variables.set(laggedName(parent, lag), { ...this.nodes.get(parent), name: laggedName(parent, lag) });
    }
    const known = (name) => (this.nodes.has(name) ? name : null);
    this.evidence = unpacked(this.dynamic ? null : query.get("evidence"));
    this.intervene = query.get("mode") === "do";
    this.selected = known(query.get("node"));
    this.weight = query.get("weight");
    this.hasLayout = hasLayout(network.nodes);
    this.automatic = query.get("layout") === "automatic";
    this.large = this.nodes.size > MOST_CARDS;
    const steps = query.get("steps");
    /** 0 shows the whole network. */
    this.steps = ["0", "1", "2", "3"].includes(steps) ? Number(steps) : Number(this.large);
    this.centre = known(query.get("around")) ?? this.selected ?? target ?? this.#wellConnected();
  }

  #wellConnected() {
    const degree = (name) => neighbours(this.related.get(name)).length;
    const distance = (name) => Math.abs(degree(name) - MOST_NEIGHBOURS_AT_FIRST);
    return [...this.nodes.keys()].reduce((best, name) => (distance(name) < distance(best) ? name : best));
  }

  visible() {
    const near = this.steps > 0 && neighbourhood(this.related, this.centre, this.steps);
    return [...this.nodes.keys()].filter((name) => !near || near.has(name));
  }

  /** Those of the author, for the whole network. A neighbourhood would be scattered among them. */
  positions() {
    return this.hasLayout && !this.automatic && !this.steps ? [...this.nodes.values()].map(({ position }) => position) : null;
  }

  /** The evidence as the fields of a question. */
  given() {
    return { [this.intervene ? "do" : "evidence"]: Object.fromEntries(this.evidence) };
  }

  query() {
    return {
      node: this.selected,
      evidence: packed(this.evidence),
      mode: this.intervene ? "do" : null,
      weight: this.weight,
      layout: this.automatic ? "automatic" : null,
      steps: this.steps || this.large ? this.steps : null,
      around: this.steps ? this.centre : null,
    };
  }
}
