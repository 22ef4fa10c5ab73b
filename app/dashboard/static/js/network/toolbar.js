import { h, newId } from "../dom.js";
import { select } from "../ui/forms.js";
import { icon } from "../ui/icons.js";
import { toast } from "../ui/parts.js";
import { action } from "../ui/pending.js";

const REACH = [
  [0, "Whole network"],
  [1, "Neighbours"],
  [2, "Within 2 edges"],
  [3, "Within 3 edges"],
];

const LAYOUTS = [
  ["author", "Author’s layout"],
  ["automatic", "Automatic layout"],
];

function search(nodes, onFind) {
  const id = newId();
  const titled = nodes.filter(({ title }) => title);
  const names = [...nodes.map(({ name }) => [name, name]), ...titled.map(({ title, name }) => [title, name])];
  function find() {
    const text = box.value.trim().toLowerCase();
    const tests = [(name) => name === box.value, (name) => name.toLowerCase() === text, (name) => name.toLowerCase().includes(text)];
    const found = text && tests.map((test) => names.find(([shown]) => test(shown))).find(Boolean)?.[1];
    if (found) {
      box.value = "";
      onFind(found);
    } else if (text) {
      box.setCustomValidity("No node has that in its name.");
      box.reportValidity();
    }
  }
  const box = h("input", {
    type: "search",
    list: id,
    placeholder: "Find a node",
    "aria-label": "Find a node",
    onkeydown: ({ key }) => key === "Enter" && find(),
    oninput({ inputType }) {
      box.setCustomValidity("");
      // A choice from the list, as opposed to typing, which may be on its way to a longer name.
      if (!inputType || inputType === "insertReplacementText") find();
    },
  });
  return [box, h("datalist", { id }, nodes.map(({ name, title }) => h("option", { value: name, label: title })))];
}

async function copyLink() {
  // Browsers keep the clipboard from pages that are served over plain HTTP.
  if (!navigator.clipboard) throw new Error("Copy the link from the address bar. It holds this view.");
  await navigator.clipboard.writeText(location.href);
  toast("The link to this view is copied.");
}

export function toolbar(view, measures, { onFind, onReach, onLayout, onWeight }) {
  const reach = select(REACH, { value: view.steps, "aria-label": "Nodes shown", onchange: () => onReach(Number(reach.value)) });
  const widths = [...measures].map(([name, { title }]) => [name, `Edges by ${title.toLowerCase()}`]);
  const weight = select(widths, { value: view.weight, "aria-label": "Width of edges", onchange: () => onWeight(weight.value) });
  const layout = select(LAYOUTS, {
    value: view.automatic ? "automatic" : "author",
    "aria-label": "Layout",
    onchange: () => onLayout(layout.value === "automatic"),
  });
  return h(
    "div.toolbar",
    search([...view.nodes.values()], onFind),
    reach,
    view.hasLayout && layout,
    measures.size > 1 && weight,
    action([icon("link"), "Copy link"], copyLink, { class: "quiet" }),
  );
}
