import { path, upload } from "../api.js";
import { h } from "../dom.js";
import { go, links } from "../links.js";
import { can } from "../session.js";
import { fileForm } from "../ui/drop.js";
import { NAME, NAME_RULE, field, nameInput, refuse } from "../ui/forms.js";
import { empty, heading } from "../ui/parts.js";

export function importPage({ query, signal }) {
  const name = nameInput(query.get("model") ?? "");

  async function send(file, onProgress) {
    const model = name.value.trim();
    if (!NAME.test(model)) throw refuse("name", NAME_RULE);
    const version = await upload(path`/models/${model}/versions`, file, { cpds: false }, onProgress);
    if (!signal.aborted) go(links.version(version));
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
    can("write") ? h("div.card", form) : empty("This key can only read", "Sign in with a write key to import."),
  ];
}
