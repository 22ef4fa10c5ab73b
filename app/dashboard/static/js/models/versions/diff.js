// What changed between two versions, or from a stored graph to a version.

import { get, path, versionPath } from "../../api.js";
import { bars } from "../../charts/bars.js";
import { h } from "../../dom.js";
import { arrow, counted, moment, number, numbers, words } from "../../format.js";
import { asPair, everyEdge } from "../../graph/lags.js";
import { picture } from "../../graph/picture.js";
import { edgeKey } from "../../graph/relations.js";
import { links } from "../../links.js";
import { field, select } from "../../ui/forms.js";
import { warnings } from "../../ui/notices.js";
import { card, empty, tiles } from "../../ui/parts.js";
import { answerPlace } from "../../ui/pending.js";
import { paged } from "../../ui/tables.js";

const MOST_NODES_IN_FULL = 60;
const CHANGES = ["added", "removed", "reversed"];
const GRAPH = "graph:";

/** A diff names a lagged parent as a CPD does, so each is drawn as a node of its own. */
function drawing(diff, network) {
  const [nodes, edges] = [network.nodes, everyEdge(network).map(asPair)];
  const changed = CHANGES.flatMap((kind) => diff.edges[kind].map((edge) => ({ edge, kind, note: kind, weight: 0.4 })));
  const keys = new Set(changed.map(({ edge }) => edgeKey(edge)));
  const touched = new Set([...changed.flatMap(({ edge }) => edge), ...diff.nodes.added, ...diff.nodes.removed]);
  const names = new Set(nodes.length > MOST_NODES_IN_FULL ? touched : [...nodes.map(({ name }) => name), ...edges.flat(), ...touched]);
  if (!names.size) return null;
  const same = edges.filter((edge) => !keys.has(edgeKey(edge)) && edge.every((end) => names.has(end)));
  const node = (name) => h("span.node.plain", { title: name, class: CHANGES.find((kind) => diff.nodes[kind]?.includes(name)) }, name);
  const { element, draw } = picture("The changes as a graph");
  draw(new Map([...names].map((name) => [name, node(name)])), [...same.map((edge) => ({ edge, weight: 0 })), ...changed]);
  return element;
}

function changeList(diff) {
  const items = CHANGES.flatMap((kind) => [
    ...(diff.nodes[kind] ?? []).map((name) => [kind, name]),
    ...diff.edges[kind].map((edge) => [kind, arrow(edge)]),
  ]);
  if (!items.length) return h("p.muted", "The two graphs are the same.");
  return paged(items, 30, (some) => h("ul.chips", { "aria-label": "Changes" }, some.map(([kind, text]) => h("li.chip", { class: kind }, h("span", `${words(kind)}: ${text}`)))));
}

function moved({ model, to, cpds }, { nodes }) {
  const names = new Set(nodes.map(({ name }) => name));
  if (!cpds.length) return h("p.muted", "No node of both versions has changed.");
  const most = Math.max(...cpds.map((change) => change.largest_difference), 1);
  const item = ({ node, change, largest_difference: difference }) => [
    h("a", { href: links.version({ model, version: to }, "network", { node: names.has(node) ? node : node.replace(/\[0]$/, "") }) }, node),
    difference / most,
    difference == null ? `new ${change}` : number(difference),
  ];
  const ranked = cpds.toSorted((a, b) => b.largest_difference - a.largest_difference);
  return paged(ranked, 12, (some) => bars(some.map(item)));
}

/** What a likelihood was taken of. Only if all of it is equal can two be compared. */
function scoredCells({ network, lineage, metrics, training }) {
  const datasets = lineage.datasets ?? (lineage.dataset ? [lineage.dataset] : training?.datasets);
  const columns = network.nodes.filter(({ latent }) => !latent).map(({ name, states, bins }) => JSON.stringify([name, Boolean(states), bins]));
  return {
    "datasets or rows": JSON.stringify([datasets, metrics.rows_used, metrics.weight, training?.weights, training?.interventions]),
    "columns or bins": JSON.stringify([columns.sort(), network.timing]),
    "treatments of missing cells": training?.missing,
  };
}

function scores(from, to) {
  const [before, after] = [from, to].map(scoredCells);
  const unlike = Object.keys(before).find((part) => before[part] !== after[part]);
  const [old, current] = numbers([from.metrics.bic, to.metrics.bic]);
  const said = unlike
    ? `Their BICs cannot be compared, since they come from different ${unlike}. `
    : `On the same rows, BIC goes from ${old} to ${current}. Higher is better. `;
  const link = h("a", { href: links.version(to, "validation", { against: from.version }) }, "Compare their predictions on a dataset");
  return h("p", from.metrics.bic != null && to.metrics.bic != null && said, link);
}

async function differences(signal, model, from, to) {
  const graph = from.startsWith(GRAPH) && from.slice(GRAPH.length);
  const whole = (version) => get(versionPath({ model, version }), { cpds: false }, signal);
  const [diff, earlier, later] = await Promise.all([
    get(path`/models/${model}/diff`, graph ? { graph, to } : { from, to }, signal),
    !graph && whole(from),
    whole(to),
  ]);
  const { network } = later;
  return [
    tiles([
      ...CHANGES.map((kind) => [`Edges ${kind}`, number(diff.edges[kind].length)]),
      ["Hamming distance", number(diff.shd), "between equivalence classes"],
    ]),
    earlier && scores(earlier, later),
    h(
      "div.halves.compared",
      h("div.stack", drawing(diff, network), changeList(diff)),
      graph
        ? h("p.muted", "Beside a stored graph, only nodes and edges are compared.")
        : h("div.stack", h("h3", "Tables that moved most"), h("p.hint", "The largest change in any one parameter."), moved(diff, network)),
    ),
  ];
}

/** The newest stored graphs, and the one that is wanted even if it is older or gone. */
async function graphChoices(wanted, notices) {
  const { items } = await get("/graphs", { order: "newest", limit: 100 }).catch((error) => {
    // Graphs are listed whole, which may be refused. Versions can still be compared.
    notices.push({ message: `Stored graphs are not listed. ${error.message}` });
    return { items: [] };
  });
  const untitled = (id) => `Graph ${id.slice(0, 8)}`;
  const choices = new Map(items.map(({ id, title, nodes, created_at }) => [GRAPH + id, `${title || untitled(id)} (${counted(nodes.length, "node")}, ${moment(created_at)})`]));
  if (wanted?.startsWith(GRAPH) && !choices.has(wanted)) choices.set(wanted, untitled(wanted.slice(GRAPH.length)));
  return [...choices];
}

export async function diffCard(version, versions, query, keep) {
  const notices = [];
  const graphs = await graphChoices(query.get("from"), notices);
  const listed = versions.map((each) => String(each.version));
  const isDeleted = (side) => /^\d+$/.test(side) && !listed.includes(side);
  const deleted = [...new Set([query.get("from"), query.get("to")])].filter(isDeleted);
  const alone = versions.length < 2;
  if (alone && !graphs.length && !deleted.length) {
    return h("div.card", warnings(notices), empty("Nothing to compare yet", "Fit or import a second version, and see here what changed."));
  }
  const at = Math.max(Math.min(listed.indexOf(String(version.version)), listed.length - 2), 0);
  const choices = [...listed.map((each) => [each, `Version ${each}`]), ...deleted.map((each) => [each, `Version ${each} (deleted)`])];
  const from = select([...(alone ? [["", "Choose a stored graph"]] : []), ...choices, ...graphs], { value: query.get("from") ?? listed[at + 1], onchange });
  const to = select(choices, { value: query.get("to") ?? listed[at], onchange });
  const place = answerPlace();
  function answer(signal) {
    const gone = [from.value, to.value].find(isDeleted);
    if (gone) return h("p.notice.warn", `Version ${gone} has been deleted, so there is nothing to compare. Choose another.`);
    if (from.value === to.value) return h("p.muted", "Choose two different versions.");
    return from.value && differences(signal, version.model, from.value, to.value);
  }
  function onchange() {
    keep({ from: from.value, to: to.value });
    place.show(answer);
  }
  place.show(answer);
  return card({ title: "Compare" }, warnings(notices), h("div.inline", field("From", from), field("To", to)), place);
}
