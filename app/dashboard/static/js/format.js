// Numbers and times as text. The decimal mark is always a point, as it is in the forms.

import { asPair } from "./graph/lags.js";

const NONE = "–";
const formatter = (options) => new Intl.NumberFormat("en-US", options).format;
// Four digits may be a year, so they are not grouped.
const tenths = formatter({ maximumFractionDigits: 1, useGrouping: "min2" });
const significant = formatter({ maximumSignificantDigits: 4, useGrouping: "min2" });
const grouped = formatter({ maximumFractionDigits: 1 });
const withMinus = (text) => text.replace(/^-/, "−");

export function number(value) {
  if (value == null) return NONE;
  const size = Math.abs(value);
  if (size >= 1e12 || (size && size < 1e-4)) return withMinus(value.toExponential(2));
  return withMinus((size >= 1000 ? tenths : significant)(value + 0));
}

/** Numbers that stand together, with as many digits as it takes to tell unequal ones apart. */
export function numbers(values) {
  let texts = values.map(number);
  for (let digits = 5; digits <= 17 && new Set(texts).size < new Set(values).size; digits++) {
    const longer = formatter({ maximumSignificantDigits: digits, useGrouping: "min2" });
    texts = values.map((value) => (value == null ? NONE : withMinus(longer(value + 0))));
  }
  return texts;
}

/** "1 to 1.0001", for the ends of a bin or an interval. */
export const range = (low, high) => numbers([low, high]).join(" to ");

export const fixed = (value, digits = 3) =>
  value == null ? NONE : withMinus(value.toFixed(digits));

export const signed = (value) => (value > 0 ? "+" : "") + fixed(value, 2);

/** Only what is impossible shows as 0%, and only what is certain as 100%. What is rare keeps two digits. */
export function percent(p) {
  if (p == null) return NONE;
  if (p === 0 || Math.abs(p - 1) < 1e-14) return `${Math.round(100 * p)}%`;
  if (p < 1e-5) return `${Number((100 * p).toPrecision(2)).toExponential().replace("-", "−")}%`;
  if (p < 0.001) return `${Number((100 * p).toPrecision(2))}%`;
  const nearlyAll = [1, 2, 3, 4].map((digits) => (100 * p).toFixed(digits)).find((text) => Number(text) !== 100);
  return nearlyAll ? `${nearlyAll}%` : ">99.999%";
}

export const counted = (count, noun) => `${count == null ? NONE : grouped(count)} ${noun}${count === 1 ? "" : "s"}`;

export function duration(seconds) {
  if (seconds == null) return NONE;
  if (seconds < 60) return `${seconds.toFixed(seconds < 1 ? 2 : 1)} s`;
  return `${Math.floor(seconds / 60)} min ${Math.floor(seconds % 60)} s`;
}

export const moment = (time) =>
  new Date(time).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });

const WORDS = new Map(
  Object.entries({
    mle: "Maximum likelihood",
    bayesian: "Bayesian",
    em: "Expectation maximisation",
    sgd: "Stochastic gradient",
    structure: "Structure search",
    joint: "Joint model",
    import: "Imported",
    edit: "Edited",
    auto: "Best by cross-validation",
    naive_bayes: "Naive Bayes",
    tan: "Tree-augmented naive Bayes",
    kdb: "k-dependence",
    search: "Searched network",
    order: "Order search",
    hill_climb: "Hill climbing",
    tabu: "Tabu search",
    anneal: "Simulated annealing",
    chow_liu: "Chow–Liu tree",
    noisy_or: "Noisy-OR",
    log_likelihood: "Log-likelihood",
    bdeu: "BDeu",
    bge: "BGe",
    bge_standardised: "BGe, standardised",
    qnml: "qNML",
    g2: "G²",
    chi2: "χ²",
    fisher_z: "Fisher’s z",
    backdoor: "Back door",
    id_algorithm: "ID algorithm",
    plug_in: "Plug-in",
  }),
);
const INITIALS = new Set(["pc", "fci", "mcmc", "bic", "aic", "mdl", "map"]);

/** One of the API's own names, for people. Never for a user's labels. */
export function words(name) {
  if (INITIALS.has(name)) return name.toUpperCase();
  return WORDS.get(name) ?? name[0].toUpperCase() + name.slice(1).replaceAll("_", " ");
}

/** "A = a, B = b", for the states of a row's parents. */
export const condition = (given) => Object.entries(given).map((pair) => pair.join(" = ")).join(", ");

export const arrow = (edge) => asPair(edge).join(" → ");

export const datasetName = (dataset) => dataset.name || `Dataset ${dataset.id.slice(0, 8)}`;
