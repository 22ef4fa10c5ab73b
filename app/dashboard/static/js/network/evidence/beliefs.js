// What the service believes of each node. A belief is {p} by state, or {mean, sd, quantiles,
// density, masses}, with a `mark` to put before figures that are not exact.

import { askVersion } from "../../api.js";
import { mapOf } from "../../links.js";

const markOf = ({ method }) => (method === "exact" ? "" : "≈");

function byNode(answer) {
  const mark = markOf(answer);
  const [quantiles, density, masses] = [answer.quantiles, answer.density, answer.masses].map(mapOf);
  const ofNumber = (name) => ({ quantiles: quantiles.get(name), density: density.get(name), masses: masses.get(name) });
  return new Map([
    ...Object.entries(answer.marginals).map(([name, p]) => [name, { p, mark }]),
    ...Object.entries(answer.moments).map(([name, moments]) => [name, { ...moments, ...ofNumber(name), mark }]),
  ]);
}

/** Gives a function that asks. Its `before` has the beliefs with nothing set, if something is. */
export function beliefsOf(version, given) {
  const plain = new Map();
  return async (targets, signal) => {
    const ask = (body) => askVersion(version, "query", body, signal);
    const anySet = given.used().length > 0;
    const lacking = anySet ? targets.filter((name) => !plain.has(name)) : [];
    const [answer, without] = await Promise.all([ask({ targets, ...given.fields() }), lacking.length ? ask({ targets: lacking }) : null]);
    const now = byNode(answer);
    for (const [name, belief] of without ? byNode(without) : anySet ? [] : now) plain.set(name, belief);
    return { answer, now, before: anySet ? plain : new Map() };
  };
}
