import { get, path } from "../api.js";
import { counted, datasetName } from "../format.js";

/** The newest datasets, and the one that is wanted even if it is older. */
export async function datasetsToOffer(wanted) {
  const { items } = await get("/datasets", { order: "newest", limit: 100 });
  if (wanted && !items.some(({ id }) => id === wanted)) items.push(await get(path`/datasets/${wanted}`));
  return items;
}

export const datasetOption = (dataset) => [dataset.id, `${datasetName(dataset)} (${counted(dataset.rows, "row")})`];
