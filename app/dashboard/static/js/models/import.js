import { get, ifThere, path, upload, versionPath } from "../api.js";
import { h } from "../dom.js";
import { go, links } from "../links.js";
import { can } from "../session.js";
import { fileForm } from "../ui/drop.js";
import { NAME, NAME_RULE, field, nameInput, refuse } from "../ui/forms.js";
import { warnings } from "../ui/notices.js";
import { card, empty, heading } from "../ui/parts.js";

function doubts(version) {
  const open = h("a.button.primary", { href: links.version(version) }, "Open the model");
  const title = `Version ${version.version} of ${version.model} was imported, with warnings`;
  return card({ title, about: "Check that it means what its author meant.", actions: open }, warnings(version.warnings));
}

export async function importPage({ query, signal }) {
  const made = query.has("made") && (await ifThere(get(versionPath({ model: query.get("model"), version: query.get("made") }), { cpds: false })));
  const name = nameInput(query.get("model") ?? "");

  async function send(file, onProgress) {
    const model = name.value.trim();
    if (!NAME.test(model)) throw refuse("name", NAME_RULE);
    const version = await upload(path`/models/${model}/versions`, file, { cpds: false }, onProgress);
    if (!signal.aborted) go(version.warnings.length ? links.import({ model, made: version.version }) : links.version(version));
  }

  const hint = "If a model has this name, the network becomes its next version.";
  const form = fileForm({
    title: "Drop a network here",
    about: "JSON, BIF, XMLBIF, XDSL, NET, DNE, DSC or UAI, gzipped or not",
    before: h("div.fields.broad", field("Model name", name, { name: "name", hint })),
    send,
  });
  return [
    heading("Import a network", { above: h("a", { href: links.models }, "Models") }),
    made && doubts(made),
    can("write") ? h("div.card", form) : empty("This key can only read", "Sign in with a write key to import."),
  ];
}
