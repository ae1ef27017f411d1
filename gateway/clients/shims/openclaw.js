// OpenClaw loads the plugin a second time for its middleware, and the copies must agree.
const { workspaces, reported } = (globalThis[Symbol.for("ctx-gateway")] ??= {
  workspaces: new Map(), // Only some events name the workspace, and each agent has its own.
  reported: new Set(),
});

export default {
  id: "ctx-gateway",
  register(api) {
    const send = (event, ctx = {}, fields = {}) => {
      if (ctx.workspaceDir) workspaces.set(ctx.agentId, ctx.workspaceDir);
      const session_id = ctx.sessionId ?? ctx.sessionKey;
      return hook(event, { session_id, cwd: workspaces.get(ctx.agentId), ...fields });
    };
    const call = (event) => ({ tool_name: event.toolName, tool_input: event.params });

    api.on("before_prompt_build", async ({ prompt }, ctx) => {
      const { context } = await send("before_prompt_build", ctx, { prompt });
      if (context) return { prependContext: context };
    });

    api.on("before_tool_call", async (event, ctx) => {
      if (!CHECKED.test(event.toolName)) return;
      const { deny } = await send("before_tool_call", ctx, call(event));
      if (deny) return { block: true, blockReason: deny };
    });

    // Only middleware can replace a result. It gets the first 100,000 characters.
    const shrink = async ({ toolCallId, toolName, args, result, isError }, ctx) => {
      if (!/^(exec|web_fetch)$/.test(toolName)) return;
      reported.add(toolCallId);
      const texts = result.content.filter((block) => block.type === "text");
      const { output } = await send("after_tool_call", ctx, {
        ...call({ toolName, params: args }),
        tool_response: texts,
        was_cut: texts.some(({ text }) => text.length >= 99_999),
        exit_code: result.details?.exitCode,
        is_error: isError,
      });
      if (output) return { result: { ...result, content: [{ type: "text", text: output }] } };
    };
    api.registerAgentToolResultMiddleware?.(shrink, { runtimes: ["openclaw"] });

    api.on("after_tool_call", async (event, ctx) => {
      if (reported.delete(event.toolCallId)) return;
      const outcome = { tool_response: event.result, error: event.error };
      await send("after_tool_call", ctx, { ...call(event), ...outcome });
    });

    api.on("after_compaction", async (_, ctx) => void (await send("after_compaction", ctx)));
  },
};
