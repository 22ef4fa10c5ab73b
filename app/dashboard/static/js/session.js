// Who is signed in. The key is exchanged for a cookie that scripts cannot read, and is not kept.

import { get, post, remove } from "./api.js";
import { draft, forgetAll } from "./state.js";

const SCOPES = ["read", "write", "admin"];

export const session = { keys_required: false, scope: null };

export const can = (scope) => SCOPES.indexOf(session.scope) >= SCOPES.indexOf(scope);

/** Attributes for a button that needs `scope`. The service checks again. */
export const needs = (scope) =>
  can(scope) ? {} : { disabled: true, title: `This needs a key with the scope “${scope}”.` };

/** Why a key is asked for, if this tab was let in before. It is forgotten on signing out. */
export const whyEnded = draft("session");

function begin(answer) {
  Object.assign(session, answer);
  if (!session.scope) return;
  const ended = "Your session has ended: its key was revoked, or it expired.";
  whyEnded.write(`${session.keys_required ? ended : "This service has begun to ask for a key."} Sign in to go on where you were.`);
}

export const refreshSession = async () => begin(await get("/session"));

export const signIn = async (key) => begin(await post("/session", { key }));

export async function signOut() {
  await remove("/session");
  session.scope = null;
  forgetAll();
}
