// A form that sends a file as soon as it is dropped or chosen, and keeps it for another try.

import { fill, h } from "../dom.js";
import { form, group, refuse, submit } from "./forms.js";
import { icon } from "./icons.js";

/** send(file, onProgress). before, after: the fields around the drop zone. */
export function fileForm({ title, about, send, codes, before, after }) {
  let file;
  const status = h("p.muted", about);
  const bar = h("progress", { hidden: true, "aria-label": "Upload" });
  const again = submit("Try again", { hidden: true });

  function take([first, ...others]) {
    if (!first) return;
    file = others.length ? null : first;
    element.requestSubmit();
  }

  function onProgress(share) {
    if (share < 1) bar.value = share;
    else bar.removeAttribute("value");
    fill(status, `${share < 1 ? "Sending" : "Reading"} ${file.name}…`);
  }

  async function onSubmit() {
    if (!file) throw refuse("file", "Choose one file.");
    bar.hidden = false;
    onProgress(0);
    try {
      await send(file, onProgress);
    } catch (error) {
      fill(status, `${file.name} was not stored.`);
      throw error;
    } finally {
      bar.hidden = true;
    }
  }

  function onchange({ target }) {
    take([...target.files]);
    // Otherwise the same file, once mended, could not be chosen again.
    target.value = "";
  }

  const zone = h(
    "label.drop",
    {
      ondragover: () => zone.classList.add("over"),
      ondragleave: () => zone.classList.remove("over"),
      ondrop(event) {
        zone.classList.remove("over");
        take([...event.dataTransfer.files]);
      },
    },
    h("input.unseen", { type: "file", onchange }),
    icon("upload"),
    h("strong", title, " or ", h("span.link", "choose a file")),
    status,
    bar,
  );
  const element = form({ onSubmit, codes, look: "stack.file-form" }, before, group("file", zone), after, h("div.retry", again));
  element.addEventListener("submit", () => (again.hidden = !file));
  return element;
}
