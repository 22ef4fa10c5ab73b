import { h, newId } from "../dom.js";
import { select } from "../ui/forms.js";
import { icon } from "../ui/icons.js";
import { action, toast } from "../ui/parts.js";

const REACH = [
  [0, "Whole network"],
  [1, "Neighbours"],
  [2, "Within 2 edges"],
  [3, "Within 3 edges"],
];

function search(names, onFind) {
  const id = newId();
  function find() {
    const text = box.value.trim().toLowerCase();
    const tests = [(name) => name === box.value, (name) => name.toLowerCase() === text, (name) => name.toLowerCase().includes(text)];
    const found = text && tests.map((test) => names.find(test)).find(Boolean);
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
  return [box, h("datalist", { id }, names.map((value) => h("option", { value })))];
}

async function copyLink() {
  // Browsers keep the clipboard from pages that are served over plain HTTP.
  if (!navigator.clipboard) return toast("Copy the link from the address bar. It holds this view.");
  await navigator.clipboard.writeText(location.href);
  toast("The link to this view is copied.");
}

export function toolbar(view, measures, { onFind, onReach, onWeight }) {
  const reach = select(REACH, { value: view.steps, "aria-label": "Nodes shown", onchange: () => onReach(Number(reach.value)) });
  const widths = [...measures].map(([name, { title }]) => [name, `Edges by ${title.toLowerCase()}`]);
  const weight = select(widths, { value: view.weight, "aria-label": "Width of edges", onchange: () => onWeight(weight.value) });
  return h(
    "div.toolbar",
    search([...view.nodes.keys()], onFind),
    reach,
    measures.size > 1 && weight,
    action([icon("link"), "Copy link"], copyLink, { class: "quiet" }),
  );
}
