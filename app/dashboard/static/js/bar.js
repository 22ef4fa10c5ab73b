// The bar at the top of every page.

import { fill, h } from "./dom.js";
import { links, reload } from "./links.js";
import { can, session, signOut } from "./session.js";
import { icon } from "./ui/icons.js";
import { badge, iconButton } from "./ui/parts.js";
import { action } from "./ui/pending.js";

const THEME = "dagfit.theme";
const SECTIONS = { models: "Models", datasets: "Datasets", jobs: "Jobs" };
const root = document.documentElement;

root.dataset.theme = localStorage.getItem(THEME) ?? "";

function switchTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const next = (root.dataset.theme || system) === "dark" ? "light" : "dark";
  // Choosing the system's theme goes back to following the system.
  root.dataset.theme = next === system ? "" : next;
  localStorage.setItem(THEME, root.dataset.theme);
}

export function drawBar(current) {
  const sections = Object.entries(SECTIONS).map(([name, label]) =>
    h("a", { href: links[name], "aria-current": name === current ? "page" : null }, label),
  );
  const logo = h("img", { src: "static/icon.svg", alt: "", width: 26, height: 26 });
  const signedIn = session.keys_required && session.scope;
  fill(
    document.getElementById("bar"),
    h("button.skip", { onclick: () => document.getElementById("page").focus() }, "Skip to content"),
    h("a.brand", { href: links.models }, logo, "dagfit"),
    session.scope && h("nav", { "aria-label": "Sections" }, sections),
    h(
      "div.row.tools",
      h("a.button.quiet", { href: "docs" }, "API"),
      iconButton("theme", "Switch between light and dark", switchTheme),
      signedIn && h("span.wide-only", badge(`${session.scope} key`)),
      signedIn && action("Sign out", () => signOut().then(reload), { class: "quiet" }),
      can("write") && h("a.button", { href: links.fit() }, icon("plus"), "New fit"),
    ),
  );
}
