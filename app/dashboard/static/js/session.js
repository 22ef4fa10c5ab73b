// Who is signed in. The key is exchanged for a cookie that scripts cannot read, and is not kept.

import { get, post, remove } from "./api.js";
import { forgetAll } from "./state.js";

const SCOPES = ["read", "write", "admin"];

export const session = { keys_required: false, scope: null };

export const can = (scope) => SCOPES.indexOf(session.scope) >= SCOPES.indexOf(scope);

/** Attributes for a button that needs `scope`. The service checks again. */
export const needs = (scope) =>
  can(scope) ? {} : { disabled: true, title: `This needs a key with the scope “${scope}”.` };

export const refreshSession = async () => Object.assign(session, await get("/session"));

export const signIn = async (key) => Object.assign(session, await post("/session", { key }));

export async function signOut() {
  await remove("/session");
  session.scope = null;
  forgetAll();
}
