// Written by `atlaso setup`. Remove this line to keep your own changes.
// Cline's CLI gives its hook files no prompt, so this plugin passes each turn to the atlaso hook.
import { spawnSync } from "node:child_process";

const LAUNCHER = "@LAUNCHER@";
const TIMEOUT_MS = 1300; // Cline allows a callback 3 s, and the first run makes two calls

let session = {};
const briefed = new Set();
const turns = new Map();

// Returns the context for the model. It never throws, because Cline switches off a plugin that keeps failing.
function hook(event, snapshot, fields) {
  try {
    const payload = {
      taskId: snapshot.conversationId,
      parent_agent_id: snapshot.parentAgentId,
      turnId: turns.get(snapshot.conversationId),
      ...session,
      ...fields,
    };
    const options = { input: JSON.stringify(payload), encoding: "utf8", timeout: TIMEOUT_MS };
    return JSON.parse(spawnSync(LAUNCHER, ["cline", event], options).stdout).contextModification ?? "";
  } catch {
    return "";
  }
}

export default {
  name: "atlaso",
  manifest: { capabilities: ["hooks"] },
  setup(_api, context) {
    session = { workspaceRoots: [context?.workspaceInfo?.rootPath ?? context?.cwd ?? process.cwd()] };
    // Name the session as this client's hook files do, so that what both report is stored once.
    if (!/vscode/i.test(context?.client?.name ?? "")) {
      session.sessionContext = { rootSessionId: context?.session?.sessionId };
    }
  },
  hooks: {
    beforeRun({ snapshot }) {
      const message = snapshot?.messages?.findLast((each) => each.metadata?.displayRole !== "system");
      if (message?.role !== "user") return undefined;
      const briefing = briefed.has(snapshot.conversationId) ? "" : hook("setup", snapshot);
      briefed.add(snapshot.conversationId);
      turns.set(snapshot.conversationId, message.id);
      const prompt = Array.isArray(message.content) ? message.content.filter((part) => part.type === "text") : message.content;
      const context = [briefing, hook("beforeRun", snapshot, { prompt })].filter(Boolean).join("\n\n");
      return context ? { appendContext: context } : undefined;
    },
    afterTool({ snapshot, toolCall, input, result }) {
      const call = { id: toolCall?.toolCallId, name: toolCall?.toolName, input, output: result?.output };
      hook("afterTool", snapshot, { tool_result: call });
    },
    afterRun({ snapshot, result }) {
      hook("afterRun", snapshot, { reply: result?.outputText });
    },
  },
};
