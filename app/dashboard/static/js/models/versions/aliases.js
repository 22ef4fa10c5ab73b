// Moving an alias, and where it has pointed.

import { get, ifThere, path, put } from "../../api.js";
import { fill, h, newId } from "../../dom.js";
import { moment } from "../../format.js";
import { can } from "../../session.js";
import { draft } from "../../state.js";
import { NAME, NAME_RULE, field, form, nameInput, refuse, select, submit } from "../../ui/forms.js";
import { card, toast } from "../../ui/parts.js";
import { answerPlace } from "../../ui/pending.js";
import { paged, table } from "../../ui/tables.js";

const MOST_MOVES = 200;
const MOVES = {
  set: ({ version }) => `Set to version ${version}`,
  move: ({ previous, version }) => `Moved from version ${previous} to ${version}`,
  delete: ({ previous }) => `Removed from version ${previous}`,
  found: ({ version }) => `Found at version ${version}`,
};

export const aliasPath = (model, alias) => path`/models/${model}/aliases/${alias}`;

async function history(model, alias, signal) {
  const moves = NAME.test(alias) && (await ifThere(get(`${aliasPath(model, alias)}/history`, { limit: MOST_MOVES }, signal)))?.items;
  if (!moves?.length) return null;
  const columns = [["History", (move) => MOVES[move.action](move)], ["When", ({ at }) => moment(at)]];
  if (moves.some(({ by }) => by)) columns.push(["By", ({ by }) => by?.name ?? by?.id ?? "–"]);
  return paged(moves, 5, (some) => table(columns, some));
}

/** refresh(): reads the versions again, and hands them to `update`. */
export function aliasCard(version, versions, refresh) {
  const { model } = version;
  const typed = draft("alias", model);
  const alias = nameInput(typed.read() ?? versions.flatMap(({ aliases }) => aliases)[0] ?? "production");
  const name = () => alias.value.trim();
  const current = () => versions.find(({ aliases }) => aliases.includes(name()))?.version ?? null;
  // It starts where the alias points, so that a second press moves nothing.
  const target = select(versions.map((each) => [each.version, `Version ${each.version}`]), { value: current() ?? version.version });
  const [now, moves, known] = [h("p", { role: "status" }), answerPlace(), h("datalist", { id: newId() })];

  function update(latest = versions) {
    versions = latest;
    fill(known, versions.flatMap(({ aliases }) => aliases).map((value) => h("option", { value })));
    fill(now, name() && (current() ? `${name()} points to version ${current()}.` : `There is no alias ${name()} yet.`));
    moves.show((signal) => history(model, name(), signal));
  }

  async function onSubmit() {
    if (!NAME.test(name())) throw refuse("alias", NAME_RULE);
    const [wanted, expected] = [Number(target.value), current()];
    try {
      const moved = await put(aliasPath(model, name()), { version: wanted, expected });
      toast(`${moved.alias} now points to version ${moved.version}.`);
    } catch (error) {
      if (error.code !== "alias_moved") throw error;
      await refresh();
      // The answer to an earlier press may have been lost.
      if (current() === wanted) return;
      throw refuse("version", "Someone changed this alias meanwhile, so nothing was done. Press again to move it all the same.");
    }
    await refresh();
  }

  alias.setAttribute("list", known.id);
  alias.addEventListener("input", () => {
    typed.write(alias.value);
    update();
  });
  update();
  const moving = can("admin") && [field("Points to", target, { name: "version" }), submit("Set the alias")];
  const about = `Clients that ask for an alias get another version only when it is moved${can("admin") ? "" : ", which needs an admin key"}.`;
  const fields = h("div.inline", field("Alias", alias, { name: "alias" }), known, moving);
  return { update, element: card({ title: "Aliases", about }, moving ? form({ onSubmit }, fields) : fields, now, moves) };
}
