async function plugin({ directory }) {
  // KiloCode also loads OpenCode's plugins, so two copies of this file may be running.
  const owners = (globalThis[Symbol.for("ctx-gateway")] ??= new Map());
  const self = {};
  owners.set(directory, self);
  const send = async (event, session_id, fields) =>
    owners.get(directory) === self ? hook(event, { session_id, cwd: directory, ...fields }) : {};

  // Context lives in the system prompt, which is rebuilt for every request.
  const contexts = new Map();
  const start = (event, id) => contexts.set(id, send(event, id));

  return {
    event: async ({ event }) => {
      if (event.type === "session.compacted") start(event.type, event.properties.sessionID);
    },
    "chat.message": async ({ sessionID }, { parts }) => {
      if (!contexts.has(sessionID)) start("session.created", sessionID);
      await contexts.get(sessionID);
      const typed = parts.filter((part) => part.type === "text" && !part.synthetic);
      await send("chat.message", sessionID, { prompt: typed.map((part) => part.text).join("\n") });
    },
    "experimental.chat.system.transform": async ({ sessionID }, { system }) => {
      const { context } = (await contexts.get(sessionID)) ?? {};
      if (context) system.push(context);
    },
    "tool.execute.before": async ({ tool, sessionID }, { args }) => {
      if (tool !== "bash" && tool !== "read") return;
      const fields = { tool_name: tool, tool_input: args };
      const { deny } = await send("tool.execute.before", sessionID, fields);
      if (deny) throw new Error(deny);
    },
    "tool.execute.after": async ({ tool, sessionID, args }, result) => {
      const { output, context } = await send("tool.execute.after", sessionID, {
        tool_name: tool,
        tool_input: args,
        tool_response: result?.output ?? result,
        exit_code: result?.metadata?.exit,
        saved_output: result?.metadata?.outputPath,
      });
      if (output) result.output = output;
      if (context && typeof result?.output === "string") result.output += `\n\n${context}`;
    },
  };
}

