// The frame around one version: its name, the other versions, export, and the tabs.

import { download, fetchAllPages, get, path, versionPath } from "../api.js";
import { causesTab, hasCauses } from "../causes/tab.js";
import { fill, h, newId } from "../dom.js";
import { driftTab } from "../drift/tab.js";
import { counted, words } from "../format.js";
import { everyEdge, isDynamic } from "../graph/lags.js";
import { go, links } from "../links.js";
import { networkTab } from "../network/tab.js";
import { keepView, lastView } from "../state.js";
import { select } from "../ui/forms.js";
import { icon } from "../ui/icons.js";
import { warnings } from "../ui/notices.js";
import { badge, heading } from "../ui/parts.js";
import { answerPlace } from "../ui/pending.js";
import { versionLabel } from "./figures.js";
import { fitTab } from "./fit-report/tab.js";
import { predictTab } from "./predict/tab.js";
import { samplesTab } from "./samples/tab.js";
import { seriesTab } from "./series.js";
import { validationTab } from "./validation/tab.js";
import { versionsTab } from "./versions/tab.js";

function tabsOf(version) {
  const asking = isDynamic(version.network) ? { series: seriesTab } : { predict: predictTab };
  if (hasCauses(version)) asking.causes = causesTab;
  return new Map(Object.entries({ network: networkTab, ...asking, samples: samplesTab, validation: validationTab, drift: driftTab, fit: fitTab, versions: versionsTab }));
}

const FORMATS = { json: "dagfit", bif: "BIF", xmlbif: "XMLBIF", xdsl: "GeNIe", net: "Hugin", dsc: "DSC", uai: "UAI", dot: "Graphviz" };

/** place: where an export shows as pending, and then what its format lost. */
function exportMenu(version, place) {
  const id = newId();
  function item(label, ending, route, format) {
    const name = `${version.model}-${version.version}${ending}.${format}`;
    async function save() {
      const saved = await download(name, versionPath(version) + route, { query: { format } });
      return warnings(saved.warnings.map((notice) => ({ ...notice, message: `${name}: ${notice.message}` })));
    }
    function onclick() {
      menu.hidePopover();
      place.show(save);
    }
    return h("button.button", { type: "button", onclick }, label, h("span.muted", `.${format}`));
  }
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
    fetchAllPages(path`/models/${model}/versions`),
  ]);
  if (signal.aborted) return null;
  const views = tabsOf(version);
  const tab = views.has(wanted) ? wanted : "network";
  // `latest` and aliases move. A link that is copied from here should not.
  const keep = (view) => signal.aborted || keepView(links.version(version, tab, view), model, tab);
  query = lastView(query, model, tab);
  keep(Object.fromEntries(query));

  const choice = select(versions.map((each) => [each.version, versionLabel(each)]), {
    value: version.version,
    "aria-label": "Version",
    "data-key": "version",
    onchange: () => go(links.version({ model, version: choice.value }, tab)),
  });
  async function refresh() {
    const now = await fetchAllPages(path`/models/${model}/versions`);
    fill(choice, now.map((each) => h("option", { value: each.version, selected: each.version === version.version }, versionLabel(each))));
    return now;
  }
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
  const exported = answerPlace();
  let content;
  try {
    content = await views.get(tab)({ version, versions, query, keep, refresh });
  } catch (error) {
    // A view that cannot be shown must not be resumed at every visit.
    if (error.status == null || error.status === 404) keep({});
    throw error;
  }
  const nav = h("nav.tabs", { "aria-label": "Views of the model" }, tabs);
  // On a phone, the open tab may lie beyond the edge.
  setTimeout(() => (nav.scrollLeft = nav.querySelector("[aria-current]").offsetLeft - nav.clientWidth / 2));
  return [
    h(
      "div.version-top",
      heading(model, { about: about.filter(Boolean).join(" · "), actions: [choice, exportMenu(version, exported)] }),
      warnings(version.warnings, `${model}/${version.version}`),
      exported,
      nav,
    ),
    content,
  ];
}
