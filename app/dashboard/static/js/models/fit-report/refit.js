// A version's own request, on one dataset or on several as one table.

import { post, versionPath } from "../../api.js";
import { datasetsToOffer } from "../../datasets/choices.js";
import { h, newId } from "../../dom.js";
import { go, links } from "../../links.js";
import { can } from "../../session.js";
import { draft } from "../../state.js";
import { form, submit } from "../../ui/forms.js";
import { icon } from "../../ui/icons.js";
import { card, iconButton } from "../../ui/parts.js";
import { matchingDataset, rowsField } from "../rows/field.js";

export async function refitCard(version) {
  if (!can("write") || !(version.lineage.request ?? version.training?.first_request)) return null;
  const kept = draft("refit", version.model);
  const wanted = kept.read() ?? [null];
  const datasets = await datasetsToOffer(...wanted);
  const parts = new Set();
  const chosen = () => [...parts].map((part) => part.dataset()?.id);
  const list = h("div.stack", { onchange: () => kept.write(chosen()) });

  function add(id) {
    function drop() {
      parts.delete(part);
      part.element.remove();
      kept.write(chosen());
      another.focus();
    }
    const further = parts.size > 0 && { label: "Followed by", name: newId(), more: iconButton("close", "Leave this dataset out", drop) };
    const part = rowsField(datasets, { chosen: id ?? matchingDataset(version, datasets.filter((dataset) => !chosen().includes(dataset.id))), unknown: false, ...further });
    parts.add(part);
    list.append(part.element);
    return part;
  }

  function addAnother() {
    add().element.querySelector("select").focus();
    kept.write(chosen());
  }

  async function onSubmit() {
    const ids = [...parts].flatMap((part) => Object.values(part.values()));
    const job = await post(`${versionPath(version)}/refit`, { dataset: ids.length > 1 ? ids : ids[0] });
    kept.clear();
    if (list.isConnected) go(links.job(job.id));
  }

  const another = h("button.button", { type: "button", onclick: addAnother }, icon("plus"), "Add a dataset");
  for (const id of wanted) add(id);
  const actions = h("a.button", { href: links.fit({ model: version.model, version: version.version }) }, "Fit with other options");
  const about = "The request of the first fit, on other rows. Several datasets count as one table. It makes the next version.";
  return card({ title: "Refit", about, actions }, form({ onSubmit }, list, h("div.row", submit("Refit"), another)));
}
