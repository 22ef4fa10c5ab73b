// What the network tab shows, and its form in an address.

import { everyEdge, isDynamic, laggedName } from "../graph/lags.js";
import { neighbourhood, neighbours, relations } from "../graph/relations.js";
import { hasLayout } from "./annotations.js";
import { Given } from "./evidence/given.js";

/** Past this, a network opens on a neighbourhood, and is drawn without bars when it is whole. */
export const MOST_CARDS = 60;
const MOST_NEIGHBOURS_AT_FIRST = 8;
/** A hub's neighbours are shown so many at a time. */
export const NEIGHBOURS_AT_ONCE = 8;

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
    this.given = new Given(this.dynamic ? new Map() : this.nodes, query);
    this.explained = query.has("explain");
    this.selected = known(query.get("node"));
    this.weight = query.get("weight");
    this.hasLayout = hasLayout(network.nodes);
    this.automatic = query.get("layout") === "automatic";
    this.large = this.nodes.size > MOST_CARDS;
    const steps = query.get("steps");
    /** 0 shows the whole network. */
    this.steps = ["0", "1", "2", "3"].includes(steps) ? Number(steps) : Number(this.large);
    this.centre = known(query.get("around")) ?? this.selected ?? target ?? this.#wellConnected();
    /** How many of a hub's strongest neighbours are passed over. */
    this.skipped = Math.max(parseInt(query.get("skip")) || 0, 0);
    if (this.skipped >= this.hubSize()) this.skipped = 0;
  }

  #wellConnected() {
    const degree = (name) => neighbours(this.related.get(name)).length;
    const distance = (name) => Math.abs(degree(name) - MOST_NEIGHBOURS_AT_FIRST);
    return [...this.nodes.keys()].reduce((best, name) => (distance(name) < distance(best) ? name : best));
  }

  /** How many neighbours the centre has, if they are too many to show at once. Otherwise 0. */
  hubSize() {
    const count = this.steps === 1 ? neighbourhood(this.related, this.centre, 1).size - 1 : 0;
    return count > NEIGHBOURS_AT_ONCE ? count : 0;
  }

  #someNeighbours(measure) {
    const own = this.edges.filter((edge) => edge.slice(0, 2).includes(this.centre)).map(measure.of).sort((a, b) => b.weight - a.weight);
    const ranked = [...new Set(own.flatMap(({ edge }) => edge.slice(0, 2)))].filter((name) => name !== this.centre);
    return new Set([this.centre, ...ranked.slice(this.skipped, this.skipped + NEIGHBOURS_AT_ONCE)]);
  }

  /** measure: what ranks the neighbours of a hub. */
  visible(measure) {
    const near = this.hubSize() ? this.#someNeighbours(measure) : this.steps > 0 && neighbourhood(this.related, this.centre, this.steps);
    return [...this.nodes.keys()].filter((name) => !near || near.has(name));
  }

  /** Those of the author, for the whole network. A neighbourhood would be scattered among them. */
  positions() {
    return this.hasLayout && !this.automatic && !this.steps ? [...this.nodes.values()].map(({ position }) => position) : null;
  }

  query() {
    return {
      node: this.selected,
      ...this.given.query(),
      explain: this.explained ? 1 : null,
      weight: this.weight,
      layout: this.automatic ? "automatic" : null,
      steps: this.steps || this.large ? this.steps : null,
      around: this.steps ? this.centre : null,
      skip: this.skipped || null,
    };
  }
}
