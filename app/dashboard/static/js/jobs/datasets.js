import { get, path } from "../api.js";
import { h } from "../dom.js";
import { datasetName } from "../format.js";
import { links } from "../links.js";

/** Gives a function from an id to a link that bears the dataset's name. Each is fetched once. */
export function datasetLinks() {
  const names = new Map();
  return async (id, key = id) => {
    if (!names.has(id)) names.set(id, get(path`/datasets/${id}`).then(datasetName, ({ status }) => (status === 404 ? null : "its dataset")));
    const name = await names.get(id);
    return name ? h("a", { href: links.dataset(id), "data-key": key }, name) : h("span.muted", "a deleted dataset");
  };
}
