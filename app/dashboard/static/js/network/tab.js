// A version as a drawn graph whose bars follow the evidence.

import { fill, h, refill } from "../dom.js";
import { counted, number } from "../format.js";
import { lagLabel, lagsByPair } from "../graph/lags.js";
import { picture } from "../graph/picture.js";
import { edgeKey } from "../graph/relations.js";
import { iconButton } from "../ui/parts.js";
import { answerPlace } from "../ui/pending.js";
import { edgeMeasures } from "./edge-weights.js";
import { unsavedEdits } from "./editing/unsaved-edits.js";
import { beliefsOf } from "./evidence/beliefs.js";
import { evidencePanel, remarks } from "./evidence/panel.js";
import { explanation } from "./inspector/analyses.js";
import { inspector, linkTo, overview } from "./inspector/panel.js";
import { nodeCard } from "./node-card.js";
import { toolbar } from "./toolbar.js";
import { MOST_CARDS, NEIGHBOURS_AT_ONCE, View } from "./view.js";

const NO_BELIEFS = { now: new Map(), before: new Map() };

function hubPager(view, onSkip) {
  const [size, end] = [view.hubSize(), view.skipped + NEIGHBOURS_AT_ONCE];
  if (!size) return null;
  // They go round, so that neither button is ever disabled under the focus.
  const last = NEIGHBOURS_AT_ONCE * Math.floor((size - 1) / NEIGHBOURS_AT_ONCE);
  return [
    h("span", `Neighbours ${view.skipped + 1}–${Math.min(end, size)} of ${number(size)}, strongest first`),
    iconButton("left", "Previous neighbours", () => onSkip(view.skipped ? Math.max(view.skipped - NEIGHBOURS_AT_ONCE, 0) : last), { "data-key": "back" }),
    iconButton("right", "Next neighbours", () => onSkip(end < size ? end : 0), { "data-key": "forward" }),
  ];
}

export async function networkTab({ version, query, keep }) {
  const view = new View(version, query);
  const { given } = view;
  // Cards are as wide as their texts, which are measured in this font.
  const [measures] = await Promise.all([edgeMeasures(version), document.fonts.load("1em Inter").catch(() => null)]);
  if (!measures.has(view.weight)) view.weight = null;
  const measure = () => measures.get(view.weight ?? measures.keys().next().value);
  const unoriented = new Set(version.fit.unoriented?.map(edgeKey));
  const lagged = lagsByPair(version.network);
  const ownPast = new Map(lagged.filter(({ edge }) => edge[0] === edge[1]).map(({ edge, lags }) => [edge[0], lagLabel(lags)]));
  const drawing = picture("The network", `${version.model}-${version.version}`);
  const [caption, pager, details, said] = [h("p.caption"), h("div.hub"), h("div.details"), answerPlace()];
  const believe = beliefsOf(version, given);
  let [cards, compact, panel, beliefs] = [new Map(), false, null, NO_BELIEFS];

  function show(latest) {
    const { now, before } = (beliefs = latest);
    for (const [name, card] of cards) card.show(now.get(name), before.get(name), given.of(name));
    panel.refresh(now.get(view.selected), before.get(view.selected));
  }

  /** What is set shows at once. The old figures stay, dimmed, until the new ones come. */
  function infer() {
    keep(view.query());
    evidence.refresh();
    if (view.dynamic) return;
    explained.refresh();
    show(beliefs);
    const targets = [...new Set([...(compact ? [] : cards.keys()), view.selected ?? view.centre])];
    said.show(async (signal) => {
      show(await believe(targets, signal).catch((error) => (show(NO_BELIEFS), Promise.reject(error))));
      return remarks(given, beliefs.answer);
    });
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
    const notes = [
      view.steps > 0 && `${number(cards.size)} of ${counted(view.nodes.size, "node")}, around ${view.centre}.`,
      compact && !view.dynamic && "Too many nodes for bars: choose one, and show its neighbours.",
      shown.length + earlier.length > 0 && `Thicker edges have more ${measure().title.toLowerCase()}.`,
      dashed && "The data cannot tell which way a dashed one runs.",
      earlier.length > 0 && "A dotted edge comes from so many steps before.",
      ownPast.size > 0 && "A badge gives the lags of a node’s own past.",
    ];
    fill(caption, notes.filter(Boolean).join(" "));
    const line = (edge) => ({ ...measure().of(edge), kind: unoriented.has(edgeKey(edge)) && "unoriented", cut: given.of(edge[1])?.forced });
    return [...shown.map(line), ...earlier.map(laggedLine)];
  }

  function draw() {
    const names = view.visible(measure());
    compact = view.dynamic || names.length > MOST_CARDS;
    const card = (name) =>
      nodeCard(view.nodes.get(name), {
        compact,
        ownPast: ownPast.get(name),
        isTarget: name === version.target,
        onSelect: () => select(name),
        onEvidence: (text) => on.onEvidence(name, text),
      });
    cards = new Map(names.map((name) => [name, card(name)]));
    drawing.draw(new Map([...cards].map(([name, own]) => [name, own.element])), edges(), view.positions(), cards.has(view.selected) ? view.selected : view.centre);
    refill(pager, hubPager(view, (skipped) => redraw({ skipped })));
  }

  function select(name) {
    const hadFocus = details.contains(document.activeElement);
    view.selected = name;
    drawing.stress(name);
    panel?.giveUp();
    panel = name ? inspector(version, view, edits, on) : overview(version, view, measure(), on);
    fill(details, panel.element);
    if (name && element.clientHeight) details.querySelector("header").scrollIntoView({ block: "nearest" });
    if (hadFocus) (details.querySelector("h2[tabindex]") ?? drawing.element).focus({ preventScroll: true });
    infer();
  }

  function redraw(changes) {
    Object.assign(view, changes);
    draw();
    select(view.selected);
  }

  const on = {
    /** Gives why the node was not set, or null. */
    onEvidence(name, text, forced) {
      const fault = given.set(name, text, forced);
      if (fault) return fault;
      drawing.restyle(edges());
      infer();
      return null;
    },
    onClear() {
      given.all.clear();
      drawing.restyle(edges());
      infer();
    },
    onMode(forcing) {
      given.forcing = forcing;
      keep(view.query());
    },
    onFind(name) {
      Object.assign(view, { centre: name, selected: name, skipped: 0 });
      if (view.steps) draw();
      select(name);
      drawing.reveal(name);
    },
    onReach: (steps) => redraw({ steps, centre: view.selected ?? view.centre, skipped: 0 }),
    onLayout: (automatic) => redraw({ automatic }),
    onWeight(weight) {
      if (view.hubSize()) return redraw({ weight, skipped: 0 });
      view.weight = weight;
      drawing.restyle(edges());
      select(view.selected);
    },
    onClose: () => select(null),
    onWiden: () => element.classList.toggle("widened"),
  };

  const link = linkTo(view, on.onFind);
  const edits = unsavedEdits(version, link, () => (select(view.selected), drawing.element.focus({ preventScroll: true })));
  const explained = explanation(version, view, link);
  explained.element.open = view.explained && !view.dynamic;
  explained.element.addEventListener("toggle", () => {
    view.explained = explained.element.open;
    keep(view.query());
  });
  const evidence = evidencePanel(view, on, said, !view.dynamic && explained.element);
  const element = h(
    "div.network",
    h("div.stage", toolbar(view, measures, on), pager, drawing.element, caption),
    h("aside", evidence.element, h("div.sheet", details, edits.element)),
  );
  redraw();
  return element;
}
