// A model's versions: their aliases, and what changed between two.

import { path, put, remove, versionPath } from "../api.js";
import { h } from "../dom.js";
import { moment, number, percent, words } from "../format.js";
import { go, links, reload } from "../links.js";
import { can } from "../session.js";
import { NAME, NAME_RULE, field, form, nameInput, refuse, select, submit } from "../ui/forms.js";
import { icon } from "../ui/icons.js";
import { card, confirmed, toast } from "../ui/parts.js";
import { action } from "../ui/pending.js";
import { paged, table } from "../ui/tables.js";
import { comparison } from "./compare.js";

const quietAction = (name, label, work) =>
  can("admin") && action(icon(name), work, { class: "quiet square", "aria-label": label, title: label });

async function removeAlias(model, alias) {
  if (!(await confirmed(`Remove the alias ${alias}?`, "Clients that ask for it will get an error.", "Remove"))) return;
  await remove(path`/models/${model}/aliases/${alias}`);
  reload();
}

async function erase(version, versions) {
  if (!(await confirmed(`Delete version ${version.version}?`, "This cannot be undone.", "Delete"))) return;
  await remove(versionPath(version));
  go(versions.length > 1 ? links.version({ model: version.model }, "versions") : links.models);
}

function history(versions) {
  const chip = ({ model }, alias) => h("li.chip.accent", h("span", alias), quietAction("close", `Remove ${alias}`, () => removeAlias(model, alias)));
  const columns = [
    ["Version", (each) => h("a.name", { href: links.version(each) }, `Version ${each.version}`)],
    ["Aliases", (each) => h("ul.chips", each.aliases.map((alias) => chip(each, alias)))],
    ["Method", ({ method }) => words(method), "wide-only"],
    ["Created", ({ created_at }) => moment(created_at), "wide-only"],
    ["Parameters", ({ metrics }) => number(metrics.parameters), "number wide-only"],
    ["BIC", ({ metrics }) => number(metrics.bic), "number wide-only"],
    ["Accuracy", ({ metrics }) => percent(metrics.validation?.accuracy), "number wide-only"],
    ["", (each) => quietAction("trash", `Delete version ${each.version}`, () => erase(each, versions)), "number"],
  ];
  return paged(versions, 10, (some) => table(columns, some));
}

function aliasForm(version, versions) {
  if (!can("admin")) return h("p.hint", "Moving an alias needs an admin key.");
  const alias = nameInput(versions.flatMap(({ aliases }) => aliases)[0] ?? "production");
  const target = select(versions.map((each) => [each.version, `Version ${each.version}`]), { value: version.version });
  async function onSubmit() {
    const name = alias.value.trim();
    if (!NAME.test(name)) throw refuse("alias", NAME_RULE);
    const moved = await put(path`/models/${version.model}/aliases/${name}`, { version: Number(target.value) });
    toast(`${moved.alias} now points to version ${moved.version}.`);
    reload();
  }
  return form(
    { onSubmit },
    h("div.inline", field("Alias", alias, { name: "alias" }), field("Points to", target, { name: "version" }), submit("Set the alias")),
    h("p.hint", "Clients that ask for an alias move to another version only when you move it."),
  );
}

export async function versionsTab({ version, versions, query, keep }) {
  const { model } = version;
  const actions = can("write") && [
    h("a.button", { href: links.import({ model }) }, "Import a version"),
    h("a.button", { href: links.fit({ model }) }, "Fit a version"),
  ];
  return [card({ title: "Versions", actions }, history(versions), aliasForm(version, versions)), await comparison(version, versions, query, keep)];
}
