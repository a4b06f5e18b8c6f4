// Written by `atlaso setup`. Remove this line to keep your own changes.
// Passes each turn to the atlaso hook, and gives the model what it recalls.
// @RUN_HOOK@

const PLACES = ["HOME", "USERPROFILE", "XDG_DATA_HOME", `${TOOL.toUpperCase()}_DB`];
const env = Object.fromEntries(PLACES.map((name) => [name, process.env[name]]));
const given = process.argv.slice(2);
const headless = given.includes("run") && !given.includes("--interactive") && !given.includes("-i");

// What both versions of the host need. `lookUp` gives a session's parent and folder; `show` gives the user a line.
function connect(lookUp, show) {
  const sessions = new Map();

  async function known(id) {
    if (!sessions.has(id)) {
      const { parentID, directory } = await lookUp(id);
      sessions.set(id, { directory, root: parentID ? (await known(parentID)).root : id });
    }
    return sessions.get(id);
  }

  async function hook(event, id, input, fields) {
    const { root, directory } = await known(id);
    const situation = { directory, subagent: root === id ? undefined : id, shows: Boolean(show), headless };
    const { context, line, denial } = runHook(event, { ...situation, input: { ...input, sessionID: root }, ...fields });
    if (line) show?.(line);
    if (denial) throw new Error(denial); // which stops the call, and is given to the model as its result
    return context;
  }

  return {
    async prompt(id, messageID, parts) {
      const session = await known(id);
      // The briefing waits for the first message, which is the first thing that can carry it.
      const briefing = session.briefed || session.root !== id ? "" : await hook("session.created", id);
      session.briefed = true;
      return together(briefing, await hook("chat.message", id, {}, { output: { message: { id: messageID }, parts } }));
    },
    async check(id, input) {
      if (GUARDED.has(input.tool)) await hook("tool.execute.before", id, input);
    },
    tool: (id, input, output) => hook("tool.execute.after", id, input, { output }),
    said(id, text) {
      if (sessions.has(id)) sessions.get(id).reply = text;
    },
    // Never waits: a headless run exits as soon as it is idle.
    ended(id, event) {
      const session = sessions.get(id);
      if (session?.root !== id) return;
      const { directory, reply } = session;
      const { line } = runHook(event, { directory, input: { sessionID: id }, reply, env, shows: Boolean(show) });
      if (line) show?.(line);
      session.reply = undefined;
      if (event === "session.compacted") session.briefed = false;
    },
  };
}

// OpenCode 1 and Kilo.
async function server({ client, directory }) {
  const parents = new Map();
  const toast = (message) => client.tui.showToast({ body: { message, variant: "info" } }).catch(() => {});
  const lookUp = async (id) => {
    const session = parents.has(id) ? undefined : await client.session.get({ path: { id } }).catch(() => {});
    return { parentID: parents.get(id) ?? session?.data?.parentID, directory };
  };
  const atlaso = connect(lookUp, toast);
  return {
    event: async ({ event: { type, properties } }) => {
      if (type === "session.created") parents.set(properties.info.id, properties.info.parentID);
      if (type === "session.idle" || type === "session.compacted") atlaso.ended(properties.sessionID, type);
    },
    "chat.message": async ({ sessionID }, { message, parts }) => {
      if (!parts.length) return;
      const text = await atlaso.prompt(sessionID, message.id, parts.filter((part) => part.type === "text" && !part.synthetic));
      const id = `${parts.at(-1).id}m`; // parts are ordered by id
      if (text) parts.push({ id, sessionID, messageID: message.id, type: "text", text, synthetic: true });
    },
    "tool.execute.before": (input, { args }) => atlaso.check(input.sessionID, { ...input, args }),
    // Marks the agent's shell as version 2 does, so that `atlaso rules` can tell it from the user's.
    "shell.env": async ({ sessionID, callID }, output) => {
      if (sessionID && callID) output.env.OPENCODE_SESSION_ID = sessionID;
    },
    "tool.execute.after": async (input, output) => {
      const text = await atlaso.tool(input.sessionID, input, output);
      if (text && Array.isArray(output.content)) output.content.push({ type: "text", text });
      else if (text) output.output = together(output.output, text);
    },
    "experimental.text.complete": async ({ sessionID }, { text }) => atlaso.said(sessionID, text),
  };
}

// OpenCode 2.
async function setup(host) {
  if (!host.session?.hook) return undefined;
  const atlaso = connect(async (sessionID) => {
    const session = await host.session.get({ sessionID }).catch(() => {});
    return { parentID: session?.parentID, directory: session?.location?.directory ?? host.location.directory };
  });
  const recalled = new Map(); // by the id of the user's message
  await host.session.hook("prompt", async ({ sessionID, messageID, prompt }) => {
    const text = await atlaso.prompt(sessionID, messageID, [{ type: "text", text: prompt.text }]);
    if (text) recalled.set(messageID, text);
  });
  // Added to each request and not to the message, which the user would see.
  await host.session.hook("context", (request) => {
    request.messages.forEach((message, place) => {
      const text = recalled.get(message.id);
      if (text) request.messages[place] = { ...message, content: [...message.content, { type: "text", text }] };
    });
  });
  await host.tool.hook("execute.before", (call) => atlaso.check(call.sessionID, { tool: call.tool, callID: call.id, args: call.input }));
  await host.tool.hook("execute.after", async (call) => {
    const output = { content: call.result?.content, metadata: call.result?.metadata, error: call.error };
    const text = await atlaso.tool(call.sessionID, { tool: call.tool, callID: call.id, args: call.input }, output);
    if (text && Array.isArray(output.content)) call.result = { ...call.result, content: [...output.content, { type: "text", text }] };
  });
  const stop = new AbortController();
  (async () => {
    for await (const { type, data } of host.event.subscribe({ signal: stop.signal })) {
      if (type === "session.text.ended") atlaso.said(data.sessionID, data.text);
      if (/^session\.execution\.(succeeded|failed|interrupted)/.test(type)) atlaso.ended(data.sessionID, "session.idle");
      if (type === "session.compaction.ended") atlaso.ended(data.sessionID, "session.compacted");
    }
  })().catch(() => {});
  return () => stop.abort();
}

export default { id: "atlaso", setup, server };
