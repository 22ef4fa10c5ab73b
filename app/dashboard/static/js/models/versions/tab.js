// A model's versions: their aliases and notes, what changed between two, and deleting them.

import { get, path, remove, versionPath } from "../../api.js";
import { fill, h } from "../../dom.js";
import { counted, moment, number, percent, words } from "../../format.js";
import { go, links } from "../../links.js";
import { can } from "../../session.js";
import { icon } from "../../ui/icons.js";
import { card, confirmed, toast } from "../../ui/parts.js";
import { action } from "../../ui/pending.js";
import { paged, table } from "../../ui/tables.js";
import { labelled } from "../figures.js";
import { aliasCard, aliasPath } from "./aliases.js";
import { diffCard } from "./diff.js";
import { notesCard, notesOf } from "./notes.js";

const quietAction = (name, label, work) =>
  can("admin") && action(icon(name), work, { class: "quiet square", "aria-label": label, title: label });

async function removeAlias({ model, version }, alias, refresh) {
  if (!(await confirmed(`Remove the alias ${alias}?`, "Clients that ask for it will get an error.", "Remove"))) return;
  await remove(aliasPath(model, alias), { expected: version });
  await refresh();
}

/** current(): the versions as they are now, so that the question says what will happen. */
async function deleteVersion({ model, version }, shown, current) {
  const versions = await current();
  const aliases = versions.find((each) => each.version === version)?.aliases ?? [];
  if (aliases.length) throw new Error(`Version ${version} is in use as ${aliases.join(" and ")}. To delete it, first move or remove the alias.`);
  const last = versions.length === 1;
  const consequence = last ? `It is the only version, so the model ${model} goes too, with its description and tags. ` : "";
  if (!(await confirmed(`Delete version ${version}?`, `${consequence}This cannot be undone.`, "Delete"))) return;
  await remove(versionPath({ model, version }));
  toast(last ? `Deleted ${model}.` : `Deleted version ${version}.`);
  go(last ? links.models : links.version(version === shown.version ? { model } : shown, "versions"));
}

async function deleteModel(model, current) {
  const versions = await current();
  const aliases = versions.flatMap((each) => each.aliases);
  const inUse = aliases.length ? ` Clients that ask for ${aliases.join(" or ")} will get an error.` : "";
  if (!(await confirmed(`Delete the model ${model}?`, `Its ${counted(versions.length, "version")} will be gone.${inUse} This cannot be undone.`, "Delete"))) return;
  await remove(path`/models/${model}`, { force: aliases.length > 0 });
  toast(`Deleted ${model}.`);
  go(links.models);
}

/** Each says what it is a figure of, since versions may differ in their rows and their target. */
function heldOut({ metrics: { validation: found } }) {
  if (found?.accuracy == null && found?.rmse == null) return "–";
  return [found.rmse == null ? `${percent(found.accuracy)} right` : `RMSE ${number(found.rmse)}`, h("span.hint.under", `${found.target}, ${counted(found.rows, "row")}`)];
}

function listing(versions, shown, current, refresh) {
  const chip = (each, alias) => h("li.chip.accent", h("span", alias), quietAction("close", `Remove ${alias}`, () => removeAlias(each, alias, refresh)));
  const name = (each) => h("a.name", { href: links.version(each) }, `Version ${each.version}`);
  const columns = [
    ["Version", (each) => [h("div.row", name(each), h("ul.chips", each.aliases.map((alias) => chip(each, alias)))), notesOf(each)]],
    labelled("Method", ({ method }) => words(method)),
    labelled("Created", ({ created_at }) => moment(created_at)),
    labelled("Rows", ({ metrics }) => number(metrics.total_rows ?? metrics.rows_used)),
    labelled("Parameters", ({ metrics }) => number(metrics.parameters)),
    labelled("On its held-out rows", heldOut),
    ["", (each) => quietAction("trash", `Delete version ${each.version}`, () => deleteVersion(each, shown, current)), "number"],
  ];
  return paged(versions, 10, (some) => table(columns, some));
}

export async function versionsTab({ version, versions, query, keep, refresh: current }) {
  const { model } = version;
  const [about, compared] = await Promise.all([get(path`/models/${model}`), diffCard(version, versions, query, keep)]);
  const list = h("div.stacking.versions", { tabindex: -1 }, listing(versions, version, current, refresh));
  const aliases = aliasCard(version, versions, refresh);
  async function refresh() {
    const latest = await current();
    if (list.contains(document.activeElement)) list.focus({ preventScroll: true });
    fill(list, listing(latest, version, current, refresh));
    aliases.update(latest);
  }
  const actions = can("write") && [
    h("a.button", { href: links.import({ model }) }, "Import a version"),
    h("a.button", { href: links.fit({ model, version: version.version }) }, "Fit a version"),
    can("admin") && action([icon("trash"), "Delete the model"], () => deleteModel(model, current)),
  ];
  return [
    card({ title: "Versions", actions }, list),
    aliases.element,
    compared,
    h("div.halves", notesCard("the model", path`/models/${model}`, about), notesCard(`version ${version.version}`, versionPath(version), version, refresh)),
  ];
}
