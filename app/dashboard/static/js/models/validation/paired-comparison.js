// Two versions scored on the same rows: which is better, by how much, and how surely.

import { h } from "../../dom.js";
import { counted, number, percent } from "../../format.js";
import { badge, card } from "../../ui/parts.js";
import { table } from "../../ui/tables.js";
import { labelled } from "../figures.js";

/** [the API's name, the title, the name within a sentence, which way is better] */
const FIGURES = [
  ["accuracy", "Accuracy", "accuracy", "higher"],
  ["log_loss", "Log loss", "log loss", "lower"],
  ["brier", "Brier score", "Brier score", "lower"],
  ["auc", "AUC", "AUC", "higher"],
  ["rmse", "RMSE", "RMSE", "lower"],
  ["mae", "Mean absolute error", "mean absolute error", "lower"],
  ["crps", "CRPS", "CRPS", "lower"],
  ["coverage", "Coverage", "coverage", "nearer 90%"],
  ["mean_log_likelihood", "Log-likelihood of a row", "log-likelihood", "higher"],
];
const SHARES = ["accuracy", "coverage"];
const listing = (figures) => new Intl.ListFormat("en-GB").format(figures.map(({ name }) => name));
const withSign = (value) => (value > 0 ? "+" : "") + number(Number(value.toPrecision(3)));

function gap({ key, difference, interval }) {
  if (difference == null) return "–";
  const [scale, unit] = SHARES.includes(key) ? [100, " points"] : [1, ""];
  return [withSign(scale * difference) + unit, interval && h("span.hint.under", interval.map((end) => withSign(scale * end)).join(" to "))];
}

function verdict(figures, names) {
  const wins = Object.keys(names).map((side) => [names[side], figures.filter(({ better }) => better === side)]).filter(([, won]) => won.length);
  const open = figures.filter(({ better, difference }) => !better && difference != null);
  if (!wins.length) return [h("strong", "These rows do not show that either version is better."), " The intervals say how large a difference could still be."];
  return [h("strong", wins.map(([name, won]) => `${name} is better in ${listing(won)}.`).join(" ")), open.length > 0 && ` There is no clear difference in ${listing(open)}.`];
}

export function differenceCard({ version, difference }) {
  const { against, level, target, rows, rows_left_out: leftOut } = difference;
  const names = { this: `Version ${version}`, other: `Version ${against.version}` };
  const figures = FIGURES.filter(([key]) => difference[key]).map(([key, title, name, way]) => ({ key, title, name, way, ...difference[key] }));
  const value = (side) => labelled(names[side], (figure) => (SHARES.includes(figure.key) ? percent : number)(figure[side]));
  const columns = [
    ["Figure", ({ title, way }) => [title, h("span.hint.under", `${way} is better`)]],
    value("this"),
    value("other"),
    labelled(`Difference, ${100 * level}% interval`, gap),
    labelled("Better", (figure) => (figure.better ? badge(names[figure.better], "good") : h("span.muted", figure.difference == null ? "–" : "Not clear"))),
  ];
  const about = `${names.this} minus version ${against.version}, on the same ${counted(rows, "row")}${target ? `, predicting ${target}` : ""}.`;
  return card(
    { title: `${names.this} against version ${against.version}`, about: about + (leftOut ? ` ${counted(leftOut, "row")} could not be scored by both.` : "") },
    figures.length ? [h("p.finding", { role: "status" }, verdict(figures, names)), h("div.stacking", table(columns, figures))] : h("p", "They have no figure in common. Choose a column to score."),
  );
}
