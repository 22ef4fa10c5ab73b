import { words } from "../format.js";
import { badge } from "../ui/parts.js";

const TONES = { running: "accent", succeeded: "good", failed: "bad" };

export const isLive = ({ state }) => state === "queued" || state === "running";

export const stateBadge = ({ state }) => badge(words(state), TONES[state]);
