async function plugin({ directory }) {
  // KiloCode also loads OpenCode's plugins, so two copies of this file may be running.
  const owners = (globalThis[Symbol.for("ctx-gateway")] ??= new Map());
  const self = {};
  owners.set(directory, self);

  // A subagent has a session of its own, but its work is part of its parent's.
  const parents = new Map();
  const send = async (event, id, input, output) => {
    if (owners.get(directory) !== self) return {};
    const subagent = parents.has(id) ? { agent_id: id } : {};
    const session_id = parents.get(id) ?? id;
    return hook(event, { session_id, ...subagent, cwd: directory, input, output });
  };

  // Context lives in the system prompt, which is rebuilt for every request.
  const contexts = new Map();

  return {
    event: async ({ event: { type, properties } }) => {
      if (type === "session.created" && properties.info?.parentID) {
        const { id, parentID } = properties.info;
        parents.set(id, parents.get(parentID) ?? parentID);
      } else if (type === "session.compacted") {
        contexts.set(properties.sessionID, send(type, properties.sessionID));
      }
    },
    "chat.message": async ({ sessionID }, output) => {
      if (!contexts.has(sessionID)) contexts.set(sessionID, send("session.created", sessionID));
      await contexts.get(sessionID);
      await send("chat.message", sessionID, {}, output);
    },
    "experimental.chat.system.transform": async ({ sessionID }, { system }) => {
      const { context } = (await contexts.get(sessionID)) ?? {};
      if (context) system.push(context);
    },
    "tool.execute.before": async (input, output) => {
      if (!CHECKED.test(input.tool)) return;
      const { deny } = await send("tool.execute.before", input.sessionID, input, output);
      if (deny) throw new Error(deny);
    },
    "tool.execute.after": async (input, result) => {
      const { output, context } = await send("tool.execute.after", input.sessionID, input, result);
      if (output && result.output === undefined && Array.isArray(result.content)) {
        // An MCP result, whose other blocks stay.
        const kept = result.content.filter((block) => block.type !== "text");
        result.content = [{ type: "text", text: output }, ...kept];
      } else if (output) result.output = output;
      if (context && typeof result?.output === "string") result.output += `\n\n${context}`;
    },
  };
}

