// The options that make a table's rows the steps of series.

import { h, newId } from "../../dom.js";
import { field, select } from "../../ui/forms.js";
import { columnChoice, optionFields } from "./options.js";

const MOST_TIME_COLUMNS = 6;
const ORDERS = [
  ["column", "A series, by a time column"],
  ["rows", "A series, in the rows’ order"],
];
const FORMATS = ["day_first", "month_first", "number", "serial", "unix", "unix_ms"];
const HELD_OUT = [
  ["future", "The future of each series"],
  ["series", "Whole series"],
];

/** Every column is offered, because one of dates is usually ignored as a variable. */
export function seriesFields(dataset, { continues, findsLags, isSeries }, onChange) {
  const names = dataset.columns.map(({ name }) => name);
  const onchange = () => [update(), onChange()];
  function choice(blank, attributes) {
    const own = columnChoice(blank, { onchange, ...attributes });
    own.offer(names);
    return own;
  }

  const usual = continues ? "As before" : "Automatic";
  const order = select(isSeries ? ORDERS : [["", continues ? usual : "Independent"], ...ORDERS], { onchange });
  const times = names.slice(0, MOST_TIME_COLUMNS).map((_, at) => choice(at ? "None" : "Choose a column", { required: !at }));
  const dated = dataset.columns.find(({ reason }) => /\bdates\b/.test(reason));
  if (isSeries && dated) times[0].value = dated.name;
  const timeFields = times.map((own, at) =>
    field(at ? `Time column ${at + 1}` : "Time column", own, { name: "time", hint: at === 1 && "Such as a time of day, after a date." }),
  );
  const sequence = choice(continues ? usual : "None");
  const sequenceField = field("Series column", sequence, { name: "sequence", hint: "It names each row’s series, if there are several." });
  const formats = newId();
  const texts = [
    ["step", "Step", "Such as 15 minutes, 1 month or business day."],
    ["time_format", "Time format", "From the list, or a pattern such as %d/%m/%Y.", { list: formats }],
    ["time_zone", "Time zone", "Such as Europe/Rome, for its clock changes.", { placeholder: continues ? usual : "None" }],
  ].map(([name, label, hint, attributes]) => {
    const input = h("input", { placeholder: usual, ...attributes });
    return { name, input, place: field(label, input, { name, hint }) };
  });
  const lag = optionFields("StructureJob", findsLags ? [{ name: "max_lag", label: "Longest lag", hint: "In steps." }] : []);
  const heldOut = select([["", "Automatic"], ...HELD_OUT]);
  const more = h("div.contents", texts.map(({ place }) => place), lag.fields, field("Validation holds out", heldOut, { name: "validate.by" }));

  function update() {
    const timed = order.value === "column";
    timeFields.forEach((place, at) => (place.hidden = !timed || times.slice(0, at).some(({ value }) => !value)));
    for (const { place } of texts) place.hidden = !timed;
    sequenceField.hidden = more.hidden = !order.value;
  }
  update();

  function values() {
    if (!order.value) return {};
    const filled = texts.filter(({ input, place }) => !place.hidden && input.value.trim());
    const given = Object.fromEntries(filled.map(({ name, input }) => [name, input.value.trim()]));
    return {
      time: order.value === "rows" || times.filter(({ value }, at) => value && !timeFields[at].hidden).map(({ value }) => value),
      ...(sequence.value && { sequence: sequence.value }),
      ...given,
      ...(Number.isFinite(Number(given.step)) && { step: Number(given.step) }),
      ...lag.values(),
    };
  }

  return {
    main: h("div.fields", field("The rows are", order, { name: "time.order" }), sequenceField, timeFields),
    more: [more, h("datalist", { id: formats }, FORMATS.map((value) => h("option", { value })))],
    values,
    validation: () => (order.value && heldOut.value ? { by: heldOut.value } : {}),
  };
}

/** Whether those options take a column to place the rows, so that it is no node. */
export const placesRows = ({ time, sequence }, name) => name === sequence || (Array.isArray(time) && time.includes(name));
