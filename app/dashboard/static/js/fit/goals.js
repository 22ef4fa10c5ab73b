// What people come to do. Each goal has a form, and a tab where its model is put to use.

import { draft } from "../state.js";

export const GOALS = new Map(
  Object.entries({
    classifier: ["Predict a class", "Which of a few outcomes, and why."],
    regressor: ["Predict a number", "With an interval, and readable curves."],
    structure: ["Understand a table", "Find what depends on what."],
    joint: ["Fill gaps or make rows", "Model the whole table at once."],
    series: ["Model a series", "Fill its gaps, and forecast it."],
    effect: ["Estimate an effect", "What one thing does to another."],
    graph: ["Draw a graph", "Give the edges; it learns the rest."],
    update: ["Update a model", "Add new rows to what it has learnt."],
  }),
);

const INVITATIONS = {
  predict: "Make predictions",
  samples: "Fill gaps or draw rows",
  series: "See the forecast",
  causes: "Estimate the effect",
  drift: "Check for drift",
};

/** {tab, query}: the question that a job was started for, which its request does not say. */
export const purposeOf = (job) => draft("purpose", job);

function usualTab({ network, target, fit }) {
  if (network.timing) return "series";
  if (target != null) return "predict";
  return fit.method === "joint" ? "samples" : null;
}

/** Where a job's version is used next, or null if that is its graph. */
export function nextStep(job, version) {
  const { tab = usualTab(version), query } = purposeOf(job).read() ?? {};
  return tab && { tab, query, label: INVITATIONS[tab] };
}
