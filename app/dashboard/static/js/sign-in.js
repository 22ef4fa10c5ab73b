import { h } from "./dom.js";
import { reload } from "./links.js";
import { signIn, whyEnded } from "./session.js";
import { field, form, submit } from "./ui/forms.js";

export function signInPage() {
  const key = h("input", { type: "password", required: true, autocomplete: "current-password" });
  const hint = ["Whoever runs this service makes one with ", h("code", "dagfit keys create"), "."];
  return h(
    "section.card.sign-in",
    h("img", { src: "static/icon.svg", alt: "", width: 44, height: 44 }),
    h("h1", "Sign in"),
    h("p.muted", "This service needs a key."),
    whyEnded.read() && h("p.notice.warn", { role: "alert" }, whyEnded.read()),
    form(
      { onSubmit: () => signIn(key.value).then(reload), codes: { invalid_key: "key" } },
      field("API key", key, { name: "key", hint }),
      submit("Sign in"),
    ),
  );
}
