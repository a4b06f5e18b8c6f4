// Written by `atlaso setup`. Remove this line to keep your own changes.
// Cline's CLI gives its hook files no prompt, so this plugin passes each turn to the atlaso hook.
// @RUN_HOOK@

const { CLINE_DIR, CLINE_DATA_DIR, CLINE_SESSION_DATA_DIR } = process.env;
const sessions = CLINE_SESSION_DATA_DIR ?? `${CLINE_DATA_DIR ?? `${CLINE_DIR ?? `${homedir()}/.cline`}/data`}/sessions`;

let session = {};
const briefed = new Set();
const turns = new Map();

function hook(event, snapshot, fields) {
  const { conversationId, parentAgentId } = snapshot ?? {};
  const situation = { taskId: conversationId, parent_agent_id: parentAgentId, turnId: turns.get(conversationId) };
  return runHook(event, { ...situation, ...session, ...fields });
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
      const briefing = briefed.has(snapshot.conversationId) ? "" : hook("setup", snapshot).contextModification;
      briefed.add(snapshot.conversationId);
      turns.set(snapshot.conversationId, message.id);
      const prompt = Array.isArray(message.content) ? message.content.filter((part) => part.type === "text") : message.content;
      const context = together(briefing, hook("beforeRun", snapshot, { prompt, sessions }).contextModification);
      return context ? { appendContext: context } : undefined;
    },
    beforeTool({ snapshot, toolCall, input }) {
      if (!GUARDED.has(toolCall?.toolName)) return undefined;
      const { skip, reason } = hook("beforeTool", snapshot, { tool_call: { name: toolCall.toolName, input } });
      return skip ? { skip, reason } : undefined;
    },
    afterTool({ snapshot, toolCall, input, result }) {
      const call = { id: toolCall?.toolCallId, name: toolCall?.toolName, input, output: result?.output };
      hook("afterTool", snapshot, { tool_result: call });
    },
    afterRun({ snapshot, result }) {
      hook("afterRun", snapshot, { reply: result?.outputText, sessions });
    },
  },
};
