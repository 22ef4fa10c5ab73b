import { get, ifThere, path } from "../api.js";
import { counted, datasetName } from "../format.js";

/** The newest datasets, followed by any older ones among the ids `wanted` that still exist. */
export async function datasetsToOffer(...wanted) {
  const { items: newest } = await get("/datasets", { order: "newest", limit: 100 });
  const older = [...new Set(wanted)].filter((id) => id && !newest.some((dataset) => dataset.id === id));
  const found = await Promise.all(older.map((id) => ifThere(get(path`/datasets/${id}`))));
  return [...newest, ...found.filter(Boolean)];
}

export const datasetOption = (dataset) => [dataset.id, `${datasetName(dataset)} (${counted(dataset.rows, "row")})`];
