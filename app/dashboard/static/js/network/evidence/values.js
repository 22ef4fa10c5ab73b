// What may be typed for a number: one value, or a range.

const NUMBER = String.raw`([+-]?(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?)`;
/** What lies just beyond a number, since the API's ranges hold their ends. */
const beyond = (value, sign) => value + sign * Math.max(Math.abs(value) * Number.EPSILON, 1e-300);
const FORMS = [
  [NUMBER, (value) => value],
  [`(?:>=|≥) *${NUMBER}`, (min) => ({ min })],
  [`(?:<=|≤) *${NUMBER}`, (max) => ({ max })],
  [`> *${NUMBER}`, (min) => ({ min: beyond(min, 1) })],
  [`< *${NUMBER}`, (max) => ({ max: beyond(max, -1) })],
  [`${NUMBER} *(?:to|–|-) *${NUMBER}`, (min, max) => (min === max ? min : min < max ? { min, max } : null)],
].map(([pattern, read]) => [new RegExp(`^${pattern}$`, "i"), read]);

export const HOW_TO_TYPE = "a number such as 12.5, or a range such as 10 to 20, >= 10 or < 20";

/** A number, {min, max}, or null if the text is neither. */
export function readNumbers(text) {
  for (const [pattern, read] of FORMS) {
    const ends = pattern.exec(text.trim().replaceAll("−", "-"))?.slice(1).map(Number);
    if (ends?.every(Number.isFinite)) return read(...ends);
  }
  return null;
}

export const takesNumbers = (node) => !node.states || node.bins != null;

/** As the API takes it, or null if the node cannot have it. */
export const evidenceValue = (node, text) => (node.states?.includes(text) ? text : takesNumbers(node) ? readNumbers(text) : null);

export const isRange = (value) => value?.constructor === Object;

/** Why a node cannot be set to what was typed, or null. */
export function faultOf(node, text, forced) {
  const value = evidenceValue(node, text);
  if (value == null) return takesNumbers(node) ? `“${text}” is not ${HOW_TO_TYPE}.` : `It has no state “${text}”.`;
  return forced && isRange(value) ? "It can be forced to one value, not to a range." : null;
}
