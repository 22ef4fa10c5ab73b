// One series as a picture, with its forecast and its regimes in figures.

import { instant, timeFormat, timeline } from "../charts/timeline.js";
import { h } from "../dom.js";
import { counted, number, percent, range } from "../format.js";
import { stateTitle } from "../network/annotations.js";
import { warnings } from "../ui/notices.js";
import { paged, table } from "../ui/tables.js";

// Every hue but the forecast’s orange.
const [FIRST_HUE, HUES] = [140, 220];

const likeliest = ({ marginals }, name) => Object.entries(marginals[name]).reduce((best, other) => (other[1] > best[1] ? other : best));

function forecastTable({ name, states }, ahead, level) {
  const figures = states
    ? [
        ["Most probable state", (step) => likeliest(step, name)[0]],
        ["Probability", (step) => percent(likeliest(step, name)[1]), "number"],
      ]
    : [
        ["Mean", ({ moments }) => number(moments[name].mean), "number"],
        [`${number(100 * level)}% interval`, ({ intervals }) => range(...intervals[name]), "number"],
      ];
  const timeText = timeFormat(ahead);
  const when = ahead[0].time == null ? [] : [["Time", ({ time }) => timeText(time)]];
  const columns = [["Step", ({ step }) => number(step), when.length ? "wide-only" : null], ...when, ...figures];
  return h("section.stack", { "aria-label": "Steps ahead in figures" }, h("h3", "Forecast"), paged(ahead, 8, (some) => table(columns, some)));
}

function withRegimes(hidden, steps) {
  const looks = new Map(hidden.states.map((state, at) => [state, { name: stateTitle(hidden, state), hue: FIRST_HUE + (HUES * at) / Math.max(hidden.states.length - 1, 1) }]));
  return steps.map((step) => ({ ...step, regime: looks.get(likeliest(step, hidden.name)[0]) }));
}

function regimeTable(hidden, { name, states }, past) {
  const mean = (steps) => steps.reduce((sum, { moments }) => sum + moments[name].mean, 0) / steps.length;
  const columns = [
    ["State", ([regime]) => [h("span.swatch", { style: { "--hue": regime.hue } }), regime.name]],
    ["Rows", ([, steps]) => number(steps.length), "number"],
    !states && ["Their mean", ([, steps]) => number(mean(steps)), "number"],
  ];
  const regimes = [...Map.groupBy(past, ({ regime }) => regime)].sort(([a], [b]) => a.hue - b.hue);
  return h(
    "section.stack",
    { "aria-label": "Regimes in figures" },
    h("h3", "Regimes"),
    paged(regimes, 12, (some) => table(columns.filter(Boolean), some)),
    h("p.hint", `The bands show each row’s most probable state of “${hidden.name}”, given the whole series.`),
  );
}

/** forecasts: one answer for each of the fan's levels, the widest last. hidden: the node of the regimes, if any. */
export function seriesReport({ node, hidden, sequence, mostRows }, smoothed, forecasts) {
  const own = ({ results }) => results.filter((each) => String(each.sequence ?? "") === sequence);
  const [rows, fan, levels] = [own(smoothed), forecasts.map(own), forecasts.map(({ level }) => level)];
  const notices = warnings([smoothed, ...forecasts].flatMap((answer) => answer.warnings));
  if (!rows.length || !fan[0].length) return [notices, h("p.muted", "This dataset has no rows to go on from.")];

  // Results are in the dataset's order, which need not be that of time.
  const last = rows.sort((a, b) => instant(a.time) - instant(b.time) || 0).slice(-mostRows);
  const past = hidden ? withRegimes(hidden, last) : last;
  const ahead = fan.at(-1).map((step, at) => ({ ...step, fan: fan.map((steps) => steps[at].intervals[node.name]) }));
  const shown = past.length < rows.length ? `The last ${number(past.length)} of ${counted(rows.length, "row")}` : counted(rows.length, "row");
  return [
    notices,
    timeline(node, past, ahead, levels),
    h("p.hint", `${shown}. The forecast begins at the dashed line.`, node.states && !node.latent && " A dot is a row’s state, and one under 1 was filled in."),
    h("div", { class: hidden ? "halves" : null }, forecastTable(node, ahead, levels.at(-1)), hidden && regimeTable(hidden, node, past)),
  ];
}
