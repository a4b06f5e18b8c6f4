// Written by `atlaso setup`. Remove this line to keep your own changes.
// Passes each turn to the atlaso hook, and gives the model what it recalls.
import { spawnSync } from "node:child_process";

const LAUNCHER = "@LAUNCHER@";
const TIMEOUT_MS = 2000;

export const Atlaso = async ({ directory }) => {
  const parents = new Map(); // a subagent's session -> the user's
  const briefed = new Set();
  const replies = new Map();

  // Returns the context for the model, and never throws. It waits, since `opencode run` exits as soon as it is idle.
  const hook = (event, payload) => {
    try {
      const options = { input: JSON.stringify({ ...payload, directory }), encoding: "utf8", timeout: TIMEOUT_MS };
      return JSON.parse(spawnSync(LAUNCHER, ["opencode", event], options).stdout).context ?? "";
    } catch {
      return "";
    }
  };

  return {
    event: async ({ event: { type, properties } }) => {
      const { sessionID, info } = properties ?? {};
      if (type === "session.created" && info?.parentID) parents.set(info.id, parents.get(info.parentID) ?? info.parentID);
      if (parents.has(sessionID)) return;
      if (type === "session.idle") hook(type, { properties, reply: replies.get(sessionID) });
      if (type === "session.compacted") {
        hook(type, { properties });
        briefed.delete(sessionID);
      }
      if (type === "session.idle" || type === "session.compacted") replies.delete(sessionID);
    },
    "chat.message": async (input, output) => {
      const { sessionID } = input;
      if (parents.has(sessionID) || !output.parts.length) return;
      // The briefing waits for the first message, which is the first thing that can carry it.
      const briefing = briefed.has(sessionID) ? "" : hook("session.created", { input });
      briefed.add(sessionID);
      const parts = output.parts.filter((part) => part.type === "text" && !part.synthetic);
      const notes = hook("chat.message", { input, output: { message: { id: output.message.id }, parts } });
      const text = [briefing, notes].filter(Boolean).join("\n\n");
      if (!text) return;
      const id = `${output.parts.at(-1).id}m`; // parts are ordered by id
      output.parts.push({ id, sessionID, messageID: output.message.id, type: "text", text, synthetic: true });
    },
    "tool.execute.after": async (input, output) => {
      hook("tool.execute.after", { input: { ...input, sessionID: parents.get(input.sessionID) ?? input.sessionID }, output });
    },
    "experimental.text.complete": async ({ sessionID }, { text }) => {
      if (!parents.has(sessionID)) replies.set(sessionID, text);
    },
  };
};
