// Written by `atlaso setup`. Remove this line to keep your own changes.
// Passes each turn to the atlaso hook, and gives the model what it recalls.
// @RUN_HOOK@

export const description = "One long-term memory for every coding agent you use";

export default function (amp) {
  const briefed = new Set();

  function hook(event, thread, fields) {
    const root = amp.system?.workspaceRoot;
    const cwd = root ? amp.helpers.filePathFromURI(root) : process.cwd();
    return runHook(event, { session_id: thread.id, cwd, ...fields });
  }

  amp.on("agent.start", ({ thread, id, message }) => {
    const briefing = !briefed.has(thread.id) && hook("SessionStart", thread, { source: "resume" }).context;
    briefed.add(thread.id);
    const content = together(briefing, hook("UserPromptSubmit", thread, { turn_id: String(id), prompt: message }).context);
    return content ? { message: { content } } : {};
  });
  // Amp demands an answer. "allow" means only that this plugin has no objection, and another's rejection still counts.
  amp.on("tool.call", ({ thread, toolUseID, tool, input }) => {
    const call = { tool_name: tool, tool_use_id: toolUseID, tool_input: input };
    const denial = GUARDED.has(tool) && hook("PreToolUse", thread, call).denial;
    return denial ? { action: "reject-and-continue", message: denial } : { action: "allow" };
  });
  amp.on("tool.result", ({ thread, toolUseID, tool, input, status, error, output }) => {
    const call = { tool_name: tool, tool_use_id: toolUseID, tool_input: input };
    const notes = hook("PostToolUse", thread, { ...call, tool_response: { status, error, result: output } }).context;
    if (!notes) return undefined;
    if (status === "error") return { status, output, error: together(error, notes) };
    if (Array.isArray(output)) return { status, output: [...output, { type: "text", text: notes }] };
    if (typeof output !== "object") return { status, output: together(output, notes) };
    const key = ["output", "content", "diff"].find((name) => typeof output?.[name] === "string") ?? "notes";
    return { status, output: { ...output, [key]: together(output?.[key], notes) } };
  });
  amp.on("agent.end", ({ thread, id, messages }) => {
    const reply = messages.findLast((message) => message.role === "assistant")?.content;
    hook("Stop", thread, { turn_id: String(id), last_assistant_message: reply });
  });
}
