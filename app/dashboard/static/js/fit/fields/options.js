// A job's plain options as fields. Choices, limits and defaults come from the service's OpenAPI
// document, so the form cannot fall behind it.

import { Problem } from "../../api.js";
import { h } from "../../dom.js";
import { words } from "../../format.js";
import { field, select } from "../../ui/forms.js";

let schemas;

export async function loadSchemas() {
  schemas ??= (await (await fetch("openapi.json").catch(() => Promise.reject(new Problem()))).json()).components.schemas;
}

export const familyNames = () => schemas.NodeDocument.properties.family["x-choices"];

/** The schemas of a method's options, by name. */
export const optionsOf = (method) => schemas[`${method[0].toUpperCase()}${method.slice(1)}Job`].properties;

function flattened(schema) {
  if (schema.$ref) return flattened(schemas[schema.$ref.split("/").at(-1)]);
  const branches = (schema.anyOf ?? []).filter(({ type }) => type !== "null").map(flattened);
  const choices = [schema, ...branches].flatMap((each) => each.enum ?? each.const ?? []);
  return { ...branches[0], ...schema, choices: choices.filter((choice) => choice != null) };
}

function control({ type, choices, default: usual, minimum, maximum }, blank) {
  if (type === "boolean") return select([["", "No"], ["true", "Yes"]]);
  if (choices.length) {
    const own = choices.map((choice) => [choice === usual ? "" : choice, words(choice)]);
    return select(usual == null ? [["", blank], ...own] : own, { value: "" });
  }
  const step = type === "integer" ? 1 : "any";
  return h("input", { type: "number", step, min: minimum, max: maximum, placeholder: usual ?? blank });
}

/**
 * job: the name of a request's schema. options: {name, label, hint, blank, when}, where `when` is
 * given a function from a name to its value, and tells whether the option applies.
 * `values` leaves out what was not filled in, so that the service's defaults hold.
 */
export function optionFields(job, options, elsewhere) {
  const all = options.map((option) => {
    const schema = flattened(schemas[job].properties[option.name]);
    const input = control(schema, option.blank ?? "Automatic");
    return { ...option, schema, input, place: field(option.label, input, option) };
  });

  function valueOf(name) {
    const own = all.find((option) => option.name === name);
    if (!own) return elsewhere.valueOf(name);
    const { input, schema } = own;
    if (input.value === "") return schema.default;
    if (schema.type === "boolean") return true;
    return input.type === "number" ? input.valueAsNumber : input.value;
  }

  function update() {
    for (const { place, when } of all) place.hidden = when ? !when(valueOf) : false;
  }
  for (const source of [...all, ...(elsewhere?.all ?? [])]) source.input.addEventListener("input", update);
  update();

  const filled = () => all.filter(({ input, place }) => input.value !== "" && !place.hidden);
  return {
    all,
    valueOf,
    fields: all.map(({ place }) => place),
    values: () => Object.fromEntries(filled().map(({ name }) => [name, valueOf(name)])),
  };
}

/** The prior of tables. `blank` says what the method does without one. */
export function priorFields(blank) {
  const kind = select([["", blank], ["uniform", "Uniform"], ["bdeu", "BDeu"]], {
    onchange: () => (strengthField.hidden = !kind.value),
  });
  const strength = h("input", { placeholder: "1" });
  const hint = "A number, or “auto” to choose it by held-out likelihood.";
  const strengthField = field("Prior strength", strength, { name: "prior", hint });
  strengthField.hidden = true;
  return {
    fields: [field("Prior", kind, { name: "prior.kind" }), strengthField],
    values() {
      const text = strength.value.trim() || "1";
      const value = Number.isFinite(Number(text)) ? Number(text) : text;
      return kind.value ? { prior: { kind: kind.value, [kind.value === "bdeu" ? "ess" : "alpha"]: value } } : {};
    },
  };
}

/** A choice among columns, which `offer` renews while keeping what was chosen. */
export function columnChoice(blank, attributes) {
  const choice = select([["", blank]], attributes);
  choice.offer = (names, chosen = choice.value) => {
    choice.replaceChildren(choice.options[0], ...names.map((name) => h("option", { value: name }, name)));
    choice.value = names.includes(chosen) ? chosen : "";
  };
  return choice;
}

export const merged = (...parts) => Object.assign({}, ...parts.map((part) => part.values()));
