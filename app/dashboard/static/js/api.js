// Calls to the JSON API. Addresses are relative, so that a proxy may add a prefix.

import { draft } from "./state.js";

const OWN_PAGE = { "X-Requested-With": "dagfit" };
const BROKEN_OFF = "The answer was broken off before its end. Try again, or ask for less at once.";
// The service's own words follow, and name the setting for its operator.
const HEADLINES = {
  too_costly: "That is too much for one request.",
  busy: "The service is busy.",
  deadline_passed: "That took too long.",
};

export class Problem extends Error {
  constructor({ status = 0, code = "unreachable", detail, option, node, column, row, line } = {}) {
    const said = detail ?? "The service did not answer. Check that it is running, and try again.";
    super(Object.hasOwn(HEADLINES, code) ? `${HEADLINES[code]} ${said}` : said);
    Object.assign(this, { status, code, option, node, column, row, line });
  }
}

let pageLeft = new AbortController().signal;

/** Abort every later read request when `signal` fires. */
export function abortReadsOn(signal) {
  pageLeft = signal;
}

/** A template tag that keeps each value within its own segment of a path. */
export const path = (strings, ...values) => String.raw(strings, ...values.map(encodeURIComponent));

export const versionPath = ({ model, version }) => path`/models/${model}/versions/${version}`;

export function queryString(query = {}) {
  const pairs = Object.entries(query).flatMap(([name, values]) =>
    [values].flat().flatMap((value) => (value == null || value === "" ? [] : [[name, value]])),
  );
  return pairs.length ? `?${new URLSearchParams(pairs)}` : "";
}

export const url = (route, query) => `api/v1${route}${queryString(query)}`;

function refusal(route, status, text) {
  if (status === 401 && route !== "/session") dispatchEvent(new Event("signedout"));
  try {
    return new Problem(JSON.parse(text));
  } catch {
    return new Problem({ status, detail: `The service, or a proxy, answered ${status}.` });
  }
}

async function send(method, route, { query, body, headers, signal } = {}) {
  const response = await fetch(url(route, query), {
    method,
    headers: { ...OWN_PAGE, ...(body && { "Content-Type": "application/json" }), ...headers },
    body: body && JSON.stringify(body),
    signal,
  }).catch(() => Promise.reject(new Problem()));
  if (!response.ok) throw refusal(route, response.status, await response.text().catch(() => ""));
  return response;
}

const whole = (reading) => reading.catch(() => Promise.reject(new Problem({ code: "broken_off", detail: BROKEN_OFF })));
const json = async (sent) => whole((await sent).json());

/** A request without side effects. If it is aborted, its promise never settles and the service stops the work. */
function readRequest(method, route, options, unneeded) {
  const signal = unneeded ? AbortSignal.any([pageLeft, unneeded]) : pageLeft;
  return unlessAborted(json(send(method, route, { ...options, signal })), signal);
}

const unlessAborted = (coming, signal) =>
  new Promise((resolve, reject) =>
    coming.then(
      (answer) => signal.aborted || resolve(answer),
      (error) => signal.aborted || reject(error),
    ),
  );

/** Sends a request with an idempotency key. An unanswered request keeps its key, even across a reload, so a retry is safe. */
async function withIdempotencyKey(request, sending) {
  if (request[0] === "/session") return sending({}); // Its body is a secret.
  const unanswered = draft("unanswered", ...request);
  const key = unanswered.read() ?? crypto.getRandomValues(new Uint32Array(4)).join("-");
  unanswered.write(key);
  try {
    const answer = await sending({ "Idempotency-Key": key });
    unanswered.clear();
    return answer;
  } catch (error) {
    if (error.status >= 400 && error.status < 500) unanswered.clear();
    throw error;
  }
}

export const get = (route, query, signal) => readRequest("GET", route, { query }, signal);
export const askVersion = (version, route, body, signal) => readRequest("POST", `${versionPath(version)}/${route}`, { body }, signal);
export const post = (route, body, query) => withIdempotencyKey([route, body], (headers) => json(send("POST", route, { body, query, headers })));
export const put = (route, body) => json(send("PUT", route, { body }));
export const patch = (route, body) => json(send("PATCH", route, { body }));
export const remove = (route, query) => send("DELETE", route, { query });

/** The result of the request `coming`, or null for a 404. */
export const ifThere = (coming) => coming.catch((error) => (error.status === 404 ? null : Promise.reject(error)));

/** Every item of a list, the newest first. */
export async function fetchAllPages(route) {
  const items = [];
  let cursor;
  do {
    const page = await get(route, { order: "newest", limit: 1000, cursor });
    items.push(...page.items);
    cursor = page.next;
  } while (cursor);
  return items;
}

export function saveFile(name, blob) {
  const href = URL.createObjectURL(blob);
  Object.assign(document.createElement("a"), { href, download: name }).click();
  URL.revokeObjectURL(href);
}

/** Save an answer as a file, through `options.finish` if it has one. Gives the file, and the warnings that concern the whole of it. */
export async function download(name, route, options) {
  const response = await send(options.body ? "POST" : "GET", route, options);
  const sent = await whole(response.blob());
  const file = options.finish ? await options.finish(sent) : sent;
  saveFile(name, file);
  return { file, warnings: JSON.parse(response.headers.get("Dagfit-Warning-Details") ?? "[]") };
}

export const upload = (route, file, query, onProgress) =>
  withIdempotencyKey([route, query, file.name, file.size, file.lastModified], (retry) => sendFile(route, file, query, onProgress, retry));

/** `fetch` cannot tell how much of a body has been sent. */
function sendFile(route, file, query, onProgress, retry) {
  return new Promise((resolve, reject) => {
    const request = new XMLHttpRequest();
    request.open("POST", url(route, query));
    const headers = { ...OWN_PAGE, ...retry, "Content-Type": "application/octet-stream" };
    for (const header of Object.entries(headers)) request.setRequestHeader(...header);
    request.upload.onprogress = (event) => onProgress(event.loaded / event.total);
    request.onerror = () => reject(new Problem());
    request.onload = () => {
      if (request.status === 201) resolve(JSON.parse(request.response));
      else reject(refusal(route, request.status, request.response));
    };
    request.send(file);
  });
}

/**
 * Wraps `ask` so that only its last call settles: a slow answer never replaces a newer one.
 * `ask` is first given a signal, which fires at the next call or at `giveUp`.
 */
export function latestOnly(ask) {
  let call = new AbortController();
  const giveUp = () => call.abort();
  function latest(...given) {
    giveUp();
    const { signal } = (call = new AbortController());
    return unlessAborted(ask(signal, ...given), signal);
  }
  return Object.assign(latest, { giveUp });
}
