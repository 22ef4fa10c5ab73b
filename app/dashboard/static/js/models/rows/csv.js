// The CSV that the service writes: what its rows were warned of, and the input's columns beside them.

import { get, path } from "../../api.js";

const RECORD = /(?:"[^"]*"|[^"\n])*\n/g;
const CELL = /((?:"[^"]*")*[^,]*),/g;
const FORMULA = /^[=+\-@\t\r]/;
const MOST_EXAMPLES = 3;

const unquoted = (cell) => (cell.startsWith('"') ? cell.slice(1, -1).replaceAll('""', '"') : cell);
const cellsOf = (record) => [...`${record.trimEnd()},`.matchAll(CELL)].map(([, cell]) => unquoted(cell));

/** As the service does, this keeps a spreadsheet from running a user's text. */
const quoted = (text) => `"${FORMULA.test(text) && Number.isNaN(Number(text)) ? "'" : ""}${text.replaceAll('"', '""')}"`;

/** How many rows there are, and how many are `impossible`, `sampled` or `warned`, with `examples` of warnings. */
export async function rowNotes(file) {
  const records = (await file.text()).matchAll(RECORD);
  const header = cellsOf(records.next().value[0]);
  const places = ["impossible", "effective_sample_size", "warnings"].map((name) => header.lastIndexOf(name));
  const notes = { rows: 0, impossible: 0, sampled: 0, warned: 0, examples: [] };
  for (const [record] of records) {
    const cells = cellsOf(record);
    const [impossible, draws, warning] = places.map((at) => cells[at]);
    notes.rows++;
    if (impossible === "true") notes.impossible++;
    if (draws) notes.sampled++;
    if (warning && notes.warned++ < MOST_EXAMPLES) notes.examples.push(warning);
  }
  return notes;
}

/** file: one result for each row of `dataset`. The stored rows are joined, so a blank line shifts nothing. */
export async function withColumns(file, dataset) {
  const [header, ...records] = (await file.text()).match(RECORD);
  const [names, taken] = [dataset.columns.map(({ name }) => name), cellsOf(header)];
  const lines = [[...names.map((name) => quoted(taken.includes(name) ? `${name} (input)` : name)), header].join()];
  let cursor;
  do {
    const page = await get(path`/datasets/${dataset.id}/rows`, { limit: 1000, cursor });
    for (const row of page.items) lines.push([...names.map((name) => (row[name] == null ? "" : quoted(row[name]))), records[lines.length - 1]].join());
    cursor = page.next;
  } while (cursor);
  return new Blob(lines, { type: file.type });
}
