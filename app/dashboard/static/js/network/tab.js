// A version as a drawn graph whose bars follow the evidence.

import { latestOnly, question, versionPath } from "../api.js";
import { fill, h } from "../dom.js";
import { counted, number } from "../format.js";
import { lagLabel, lagsByPair } from "../graph/lags.js";
import { picture } from "../graph/picture.js";
import { edgeKey } from "../graph/relations.js";
import { evidenceList, modeSwitch } from "./evidence.js";
import { inspector, overview } from "./inspector.js";
import { nodeCard } from "./node-card.js";
import { toolbar } from "./toolbar.js";
import { MOST_CARDS, View } from "./view.js";
import { edgeMeasures } from "./weights.js";

const byNode = (answer) => new Map(Object.entries({ ...answer?.marginals, ...answer?.moments }));

export async function networkTab({ version, query, keep }) {
  const view = new View(version, query);
  const measures = await edgeMeasures(version);
  if (!measures.has(view.weight)) view.weight = null;
  const measure = () => measures.get(view.weight ?? measures.keys().next().value);
  const unoriented = new Set(version.fit.unoriented?.map(edgeKey));
  const lagged = lagsByPair(version.network);
  const ownPast = new Map(lagged.filter(({ edge }) => edge[0] === edge[1]).map(({ edge, lags }) => [edge[0], lagLabel(lags)]));
  const drawing = picture("The network");
  const [caption, evidence, details] = [h("p.caption"), h("div.stack"), h("div")];
  let [cards, compact, panel] = [new Map(), false, null];
  const before = new Map();

  const ask = latestOnly(async (signal, targets) => {
    const marginals = (body) => question(`${versionPath(version)}/query`, body, signal);
    const lacking = view.evidence.size ? targets.filter((name) => !before.has(name)) : [];
    const [answer, plain] = await Promise.all([marginals({ targets, ...view.given() }), lacking.length ? marginals({ targets: lacking }) : null]);
    for (const [name, own] of byNode(plain)) before.set(name, own);
    return answer;
  });

  async function infer() {
    keep(view.query());
    if (view.dynamic) return;
    element.ariaBusy = "true";
    const targets = [...new Set([...(compact ? [] : cards.keys()), view.selected ?? view.centre])];
    const outcome = await ask(targets).then((answer) => ({ answer }), (error) => ({ error }));
    const now = byNode(outcome.answer);
    for (const [name, card] of cards) {
      const moved = outcome.answer && view.evidence.size > 0 && !view.evidence.has(name);
      card.show(now.get(name), moved ? before.get(name) : null, view.evidence.get(name));
    }
    fill(evidence, evidenceList(view, outcome, on));
    panel.refresh(now.get(view.selected));
    element.ariaBusy = "false";
  }

  /** One line for all the lags of a pair, as thick as the strongest. */
  function laggedLine({ edge, lags }) {
    const each = lags.map((lag) => measure().of([...edge, lag]));
    const note = each.map((own, at) => `${own.note} at lag ${lags[at]}`).join(", ");
    return { edge, lags: lagLabel(lags), weight: Math.max(...each.map(({ weight }) => weight)), note };
  }

  function edges() {
    const visible = (edge) => edge[0] !== edge[1] && edge.every((end) => cards.has(end));
    const [shown, earlier] = [version.network.edges.filter(visible), lagged.filter(({ edge }) => visible(edge))];
    const dashed = shown.some((edge) => unoriented.has(edgeKey(edge)));
    const remarks = [
      view.steps > 0 && `${number(cards.size)} of ${counted(view.nodes.size, "node")}, around ${view.centre}.`,
      compact && !view.dynamic && "Too many nodes for bars: choose one, and show its neighbours.",
      shown.length + earlier.length > 0 && `Thicker edges have more ${measure().title.toLowerCase()}.`,
      dashed && "The data cannot tell which way a dashed one runs.",
      earlier.length > 0 && "A dotted edge comes from so many steps before.",
      ownPast.size > 0 && "A badge gives the lags of a node’s own past.",
    ];
    fill(caption, remarks.filter(Boolean).join(" "));
    return [...shown.map((edge) => ({ ...measure().of(edge), kind: unoriented.has(edgeKey(edge)) && "unoriented" })), ...earlier.map(laggedLine)];
  }

  function draw() {
    const names = view.visible();
    compact = view.dynamic || names.length > MOST_CARDS;
    const card = (name) =>
      nodeCard(view.nodes.get(name), {
        compact,
        ownPast: ownPast.get(name),
        isTarget: name === version.target,
        onSelect: () => select(name),
        onEvidence: (value) => on.onEvidence(name, value),
      });
    cards = new Map(names.map((name) => [name, card(name)]));
    drawing.draw(new Map([...cards].map(([name, own]) => [name, own.element])), edges(), view.positions());
  }

  function select(name) {
    const hadFocus = details.contains(document.activeElement);
    view.selected = name;
    drawing.stress(name);
    panel?.giveUp();
    panel = name ? inspector(version, view, on) : overview(version, view, measure(), on);
    fill(details, panel.element);
    if (hadFocus) (details.querySelector("h2[tabindex]") ?? drawing.element).focus({ preventScroll: true });
    infer();
  }

  const on = {
    onEvidence(name, value) {
      if (value == null) view.evidence.delete(name);
      else view.evidence.set(name, value);
      infer();
    },
    onClear() {
      view.evidence.clear();
      infer();
    },
    onFind(name) {
      view.centre = name;
      if (view.steps) draw();
      select(name);
      drawing.reveal(name);
    },
    onReach(steps) {
      Object.assign(view, { steps, centre: view.selected ?? view.centre });
      draw();
      select(view.selected);
    },
    onLayout(automatic) {
      view.automatic = automatic;
      draw();
      select(view.selected);
    },
    onWeight(name) {
      view.weight = name;
      drawing.restyle(edges());
      select(view.selected);
    },
    onClose: () => select(null),
    onWiden: () => element.classList.toggle("widened"),
  };

  const mode = modeSwitch(view, (intervene) => {
    view.intervene = intervene;
    infer();
  });
  const element = h(
    "div.network",
    h("div.stage", toolbar(view, measures, on), drawing.element, caption),
    h("aside", !view.dynamic && h("section.stack", { "aria-label": "Evidence" }, h("header", h("h2", "Evidence"), mode), evidence), details),
  );
  draw();
  select(view.selected);
  return element;
}
