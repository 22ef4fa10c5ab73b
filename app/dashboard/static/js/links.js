// The dashboard's own addresses. All that a view shows is in its address, so it can be shared.

import { path, queryString } from "./api.js";

export const links = {
  models: "#/",
  datasets: "#/datasets",
  jobs: "#/jobs",
  list: (name, query) => links[name] + queryString(query),
  dataset: (id, query) => path`#/datasets/${id}` + queryString(query),
  job: (id) => path`#/jobs/${id}`,
  /** {task, dataset}; or {from: a job's id} or {model, version}, to start from that request. */
  fit: (query) => `#/fit${queryString(query)}`,
  import: (query) => `#/import${queryString(query)}`,
  version: ({ model, version = "latest" }, tab = "network", query = {}) =>
    path`#/models/${model}/${version}/${tab}` + queryString(query),
};

export const reload = () => dispatchEvent(new Event("hashchange"));

export function go(link) {
  if (location.hash === link) reload();
  else location.hash = link;
}

// Names are kept in Maps throughout, because a column may be called `constructor`.
export const mapOf = (object) => new Map(Object.entries(object ?? {}));

export const packed = (map) => (map.size ? JSON.stringify(Object.fromEntries(map)) : null);

export function unpacked(text, read = String) {
  try {
    return new Map([...mapOf(JSON.parse(text))].map(([name, value]) => [name, read(value)]));
  } catch {
    throw new Error("This link is damaged: part of it may have been cut off. Copy it again.");
  }
}
