// What drifted: the verdict, the graph, the rankings, and the shares that moved.

import { binLabels, overlaid } from "../charts/overlay.js";
import { h } from "../dom.js";
import { counted, fixed, percent } from "../format.js";
import { markedGraph } from "../graph/marked.js";
import { warnings, warningsOf } from "../ui/notices.js";
import { badge, card } from "../ui/parts.js";
import { paged, table } from "../ui/tables.js";

const MOST_NAMED = 5;

const follows = (own) => own.follows.length > 0;
const changedItself = (own) => own.drifted && !follows(own);

function listing(names) {
  const more = names.length > MOST_NAMED ? [counted(names.length - MOST_NAMED, "other")] : [];
  return new Intl.ListFormat("en-GB").format([...names.slice(0, MOST_NAMED), ...more]);
}

function standing(own) {
  if (own.drifted) return follows(own) ? badge("Follows", "warn") : badge("Changed", "bad");
  return h("span.muted", own.p_value == null ? "Not tested" : "No drift");
}

/** By node. What changed of itself comes first, and outranks what only follows. */
function marksOf({ mechanisms, columns }) {
  const marks = new Map();
  function mark(list, isWanted, tone, text) {
    for (const { name } of list.filter(isWanted)) if (!marks.has(name)) marks.set(name, { tone, badge: text });
  }
  mark(mechanisms, changedItself, "bad", "mechanism changed");
  mark(columns, changedItself, "bad", "column changed");
  mark([...columns, ...mechanisms], ({ drifted }) => drifted, "warn", "follows");
  return marks;
}

function verdict(found, marks, [rows, reference]) {
  const named = (tone) => [...marks].filter(([, mark]) => mark.tone === tone).map(([name]) => name);
  const [changed, following] = [named("bad"), named("warn")];
  const where = [changed.length > 0 && `The change is in ${listing(changed)}. `, following.length > 0 && `${listing(following)} moved as a result.`];
  return h(
    "div.card.stack",
    h("p.verdict", { role: "status" }, h("strong", found.drifted ? "These rows have drifted" : "No drift was found")),
    h("p.finding", found.drifted ? where : `No change is both clear and of size ${found.min_size} or more. Few rows can hide one.`),
    h("p.muted", `${counted(found.rows, "row")} of ${rows}, against ${reference}.`),
    warnings(warningsOf(found)),
  );
}

function ranking(title, about, list, note) {
  const columns = [
    ["Name", (own) => [own.name, h("span.hint.under", note(own), own.drifted && follows(own) && ` Follows ${listing(own.follows)}.`)]],
    ["Size", ({ size }) => fixed(size, 2), "number"],
    ["Verdict", standing, "number"],
  ];
  return card({ title, about }, paged(list, 8, (some) => table(columns, some)));
}

function whatMoved({ distribution, missing, unseen }) {
  const examples = unseen.examples.length ? `, such as ${listing(unseen.examples)}` : "";
  const parts = [
    missing.drifted && `Missing went from ${percent(missing.reference)} to ${percent(missing.new)}.`,
    (unseen.drifted || examples) && `${percent(unseen.share)} of values are new or out of range${examples}.`,
    distribution.drifted && "Its shares moved.",
  ];
  return parts.filter(Boolean).join(" ");
}

function shares({ states, cuts, reference, new: now }) {
  if (!(states ?? cuts)?.length) return h("p.muted", "There are no values to compare.");
  return overlaid(states ?? binLabels(cuts, true), [{ name: "Reference", shares: reference }, { name: "New rows", shares: now }], { bins: !states });
}

const charts = (items, draw) => paged(items, 6, (some) => h("div.drift-charts", some.map(draw)));

function columnChart(own) {
  return h("div.stack", { role: "group", "aria-label": own.name }, h("div.row", h("h3", own.name), standing(own)), shares(own.distribution), h("p.hint", whatMoved(own)));
}

function rowChart({ name, row }) {
  const given = Object.entries(row.given).map(([parent, state]) => `${parent} = ${state ?? "missing"}`);
  return h("div.stack", h("h3", `${name}, where ${given.join(" and ")}`), shares(row));
}

/** names: of the new rows and of the reference. */
export function driftReport(found, version, names) {
  const marks = marksOf(found);
  const rows = found.mechanisms.flatMap(({ name, drifted, given, where }) => (drifted && given.length ? where.map((row) => ({ name, row })) : []));
  return h(
    "div.stack.loose",
    verdict(found, marks, names),
    found.drifted &&
      card(
        { title: "Where it drifted", about: "Red nodes changed of themselves. Amber ones only follow a change elsewhere." },
        markedGraph(version.network, marks, { label: "Drift on the graph" }),
      ),
    h(
      "div.halves.rankings",
      ranking("Mechanisms", "Each node given its parents. Size runs from 0, the same, to 1, wholly apart.", found.mechanisms, ({ given }) => given.length > 0 && `Given ${listing(given)}.`),
      ranking("Columns", "Each column by itself, whatever moved it.", found.columns, whatMoved),
    ),
    rows.length > 0 && card({ title: "Where a mechanism changed" }, charts(rows, rowChart)),
    card({ title: "Reference and new rows", about: "Numbers are in bins that hold like shares of the reference." }, charts(found.columns, columnChart)),
  );
}
