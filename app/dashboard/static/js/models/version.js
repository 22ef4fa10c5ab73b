// The frame around one version: its name, the other versions, export, and the tabs.

import { download, everything, get, path, versionPath } from "../api.js";
import { causesTab, hasCauses } from "../causes/tab.js";
import { h, newId } from "../dom.js";
import { counted, words } from "../format.js";
import { everyEdge, isDynamic } from "../graph/lags.js";
import { go, links } from "../links.js";
import { networkTab } from "../network/tab.js";
import { keepView, lastView } from "../state.js";
import { select } from "../ui/forms.js";
import { icon } from "../ui/icons.js";
import { badge, heading, toast } from "../ui/parts.js";
import { action } from "../ui/pending.js";
import { fitTab } from "./fit.js";
import { predictTab } from "./predict.js";
import { samplesTab } from "./samples.js";
import { seriesTab } from "./series.js";
import { validationTab } from "./validation.js";
import { versionsTab } from "./versions.js";

function tabsOf(version) {
  const asking = isDynamic(version.network) ? { series: seriesTab } : { predict: predictTab };
  if (hasCauses(version)) asking.causes = causesTab;
  return new Map(Object.entries({ network: networkTab, ...asking, samples: samplesTab, validation: validationTab, fit: fitTab, versions: versionsTab }));
}

const FORMATS = { json: "dagfit", bif: "BIF", xmlbif: "XMLBIF", xdsl: "GeNIe", net: "Hugin", dsc: "DSC", uai: "UAI", dot: "Graphviz" };

function exportMenu(version) {
  const id = newId();
  const item = (label, ending, route, format) =>
    action([label, h("span.muted", `.${format}`)], async () => {
      const name = `${version.model}-${version.version}${ending}.${format}`;
      menu.hidePopover();
      const { warnings: warned } = await download(name, versionPath(version) + route, { query: { format } });
    for (const { message } of warned) toast(message);
    });
  const menu = h(
    "div.menu",
    { id, popover: true },
    Object.entries(isDynamic(version.network) ? { json: FORMATS.json } : FORMATS).map(([format, label]) => item(label, "", "/export", format)),
    item("Every parameter", "-cpds", "/cpds", "csv"),
  );
  function onclick() {
    const { bottom, right } = button.getBoundingClientRect();
    Object.assign(menu.style, { top: `${bottom + scrollY + 6}px`, left: `${Math.max(right - 220, 8)}px` });
  }
  const button = h("button.button", { popovertarget: id, onclick }, icon("download"), "Export");
  return [button, menu];
}

export async function versionPage({ parts: [model, ref = "latest", wanted], query, signal }) {
  const [version, versions] = await Promise.all([
    get(versionPath({ model, version: ref }), { cpds: false }),
    everything(path`/models/${model}/versions`),
  ]);
  if (signal.aborted) return null;
  const views = tabsOf(version);
  const tab = views.has(wanted) ? wanted : "network";
  // `latest` and aliases move. A link that is copied from here should not.
  const keep = (view) => signal.aborted || keepView(links.version(version, tab, view), model, tab);
  query = lastView(query, model, tab);
  keep(Object.fromEntries(query));

  const choices = versions.map((each) => [each.version, [`Version ${each.version}`, ...each.aliases].join(" · ")]);
  const choice = select(choices, {
    value: version.version,
    "aria-label": "Version",
    onchange: () => go(links.version({ model, version: choice.value }, tab)),
  });
  const { network } = version;
  const about = [words(version.fit.method), isDynamic(network) && "dynamic", counted(network.nodes.length, "node"), counted(everyEdge(network).length, "edge")];
  const tabs = [...views.keys()].map((name) =>
    h(
      "a",
      { href: links.version(version, name), "aria-current": name === tab ? "page" : null },
      words(name),
      name === "fit" && version.warnings.length > 0 && h("span", { title: counted(version.warnings.length, "warning") }, badge(version.warnings.length, "warn")),
    ),
  );
  return [
    h(
      "div.version-top",
      heading(model, { about: about.filter(Boolean).join(" · "), actions: [choice, exportMenu(version)] }),
      h("nav.tabs", { "aria-label": "Views of the model" }, tabs),
    ),
    await views.get(tab)({ version, versions, query, keep }),
  ];
}
