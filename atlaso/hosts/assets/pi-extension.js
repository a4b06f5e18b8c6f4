// Written by `atlaso setup`. Remove this line to keep your own changes.
// Passes each turn to the atlaso hook, and gives the model what it recalls.
// @RUN_HOOK@

export default function (pi) {
  let source = "startup"; // why the model needs a briefing, until it has had one

  function hook(event, host, fields) {
    const { sessionManager: session, cwd, hasUI: shows } = host;
    const situation = { session_id: session.getSessionId(), transcript_path: session.getSessionFile(), cwd, shows };
    const answer = runHook(event, { ...situation, ...fields });
    if (answer.line) host.ui.notify(answer.line, "info");
    return answer;
  }

  const hidden = (content) => ({ customType: "atlaso", content, display: false });

  pi.on("session_start", ({ reason }) => {
    source = reason === "reload" ? "resume" : reason;
  });
  pi.on("session_compact", () => {
    source = "compact";
  });
  pi.on("before_agent_start", ({ prompt }, host) => {
    const briefing = source && hook("SessionStart", host, { source }).context;
    source = undefined;
    const context = together(briefing, hook("UserPromptSubmit", host, { prompt }).context);
    return context ? { message: hidden(context) } : undefined;
  });
  pi.on("tool_call", ({ toolName, toolCallId, input }, host) => {
    const call = { tool_name: toolName, tool_use_id: toolCallId, tool_input: input };
    const reason = GUARDED.has(toolName) && hook("PreToolUse", host, call).denial;
    return reason ? { block: true, reason } : undefined;
  });
  // A message typed meanwhile starts no agent. The transcript has it, filled in, when the turn ends.
  pi.on("tool_result", ({ toolName, toolCallId, input, content, isError }, host) => {
    const call = { tool_name: toolName, tool_use_id: toolCallId, tool_input: input, tool_response: { content, isError } };
    const text = hook("PostToolUse", host, call).context;
    return text ? { content: [...content, { type: "text", text }] } : undefined;
  });
  pi.on("agent_end", ({ messages }, host) => {
    const [user, assistant] = ["user", "assistant"].map((role) => messages.findLast((each) => each.role === role));
    hook("Stop", host, { prompt: user?.content, last_assistant_message: assistant?.content });
  });
  pi.on("session_shutdown", ({ reason }, host) => {
    if (reason !== "reload") hook("SessionEnd", host);
  });
}
