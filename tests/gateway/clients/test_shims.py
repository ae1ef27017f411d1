"""The in-process clients' plugins, run by stand-ins for their hosts against the real command."""

import json
import runpy
import shutil
import subprocess

import pytest

from gateway.clients.registry import profile
from gateway.clients.routing_text import ROUTING_TEXT
from gateway.hooks.oversized import WAS_CUT
from tests.support.scratch import PROGRAM

# Each host plays one story: a prompt, a denied command, a large output, compaction, a prompt.
OPENCODE = """
const on = await (shim.CtxGateway ?? shim.default.server)({ directory: process.cwd() });
const sessionID = "s";
const system = async (sessionID) => {
  const output = { system: [] };
  await on["experimental.chat.system.transform"]({ sessionID }, output);
  return output.system[0];
};
await on["chat.message"]({ sessionID }, { parts: [{ type: "text", text: prompt }] });
seen.routing = await system(sessionID);
await on["tool.execute.before"]({ tool: "bash", sessionID }, { args: denied })
  .catch((error) => (seen.denial = error.message));
const result = { output: big, metadata: { exit: 0 } };
await on["tool.execute.after"]({ tool: "bash", sessionID, args: build }, result);
seen.output = result.output;
await on.event({ event: { type: "session.compacted", properties: { sessionID } } });
seen.guide = await system(sessionID);
"""
PI = """
const on = {};
shim.default({ on: (event, handler) => (on[event] = handler), getAllTools: () => ["ctx_search"] });
const ctx = { cwd: process.cwd(), sessionManager: { getSessionId: () => "s" } };
await on.session_start({}, ctx);
seen.routing = (await on.before_agent_start({ prompt }, ctx))?.message.content;
seen.denial = (await on.tool_call({ toolName: "bash", input: denied }, ctx))?.reason;
const content = [{ type: "text", text: big }];
const result = await on.tool_result({ toolName: "bash", input: build, content }, ctx);
seen.output = (result?.content ?? content)[0].text;
await on.session_compact({}, ctx);
seen.guide = (await on.before_agent_start({ prompt: "Go on" }, ctx))?.message.content;
"""
OPENCLAW = """
const on = {};
shim.default.register({
  on: (event, handler) => (on[event] = handler),
  registerAgentToolResultMiddleware: (handler) => (on.result = handler),
});
const ctx = { sessionId: "s", agentId: "main", workspaceDir: process.cwd() };
seen.routing = (await on.before_prompt_build({ prompt }, ctx))?.prependContext;
seen.denial = (await on.before_tool_call({ toolName: "exec", params: denied }, ctx))?.blockReason;
const result = { content: [{ type: "text", text: big }] };
const shrunk = await on.result({ toolName: "exec", args: build, result }, ctx);
seen.output = (shrunk?.result ?? result).content[0].text;
await on.after_compaction({}, ctx);
seen.guide = (await on.before_prompt_build({ prompt: "Go on" }, ctx))?.prependContext;
"""
HOSTS = {"opencode": OPENCODE, "kilocode": OPENCODE, "pi": PI, "omp": PI, "openclaw": OPENCLAW}
STORY = {
    "prompt": "Never use tabs.",
    "denied": {"command": "make deploy"},
    "build": {"command": "./build"},
}


@pytest.fixture(autouse=True)
def _rules(policy, serving):
    policy('permissions.deny = ["Bash(make deploy)"]')


def play(client, program, scratch, big):
    if client == "hermes":
        return play_hermes(program, scratch, big, **STORY)
    if not shutil.which("node"):
        pytest.skip("Node is not installed")
    shim = next(iter(profile(client).plugin_files([program]).values()))
    (scratch.root / "shim.mjs").write_text(shim, encoding="utf-8")
    (scratch.root / "host.mjs").write_text(
        'import * as shim from "./shim.mjs";\n'
        f"const {{ prompt, denied, build, big }} = {json.dumps({**STORY, 'big': big})};"
        "const seen = {};"
        f"{HOSTS[client]}console.log(JSON.stringify(seen));",
        encoding="utf-8",
    )
    return json.loads(subprocess.check_output(["node", scratch.root / "host.mjs"], env=scratch.env))


def play_hermes(program, scratch, big, prompt, denied, build):
    plugin = scratch.root / "plugin.py"
    plugin.write_text(profile("hermes").plugin_files([program])["__init__.py"], encoding="utf-8")

    class Host(dict):
        register_hook = dict.__setitem__

        def fire(self, event, key=None, **given):
            answer = self[event](session_id="s", **given)
            return answer and (answer[key] if key else answer)

    host = Host()
    runpy.run_path(str(plugin))["register"](host)
    host.fire("on_session_start")
    result = json.dumps({"output": big, "exit_code": 0, "error": None})
    terminal = {"tool_name": "terminal"}
    seen = {
        "routing": host.fire(
            "pre_llm_call", "context", user_message=prompt, conversation_history=[{}] * 40
        ),
        "denial": host.fire("pre_tool_call", "message", **terminal, args=denied),
        "output": host.fire("transform_tool_result", **terminal, args=build, result=result) or big,
        "guide": host.fire("pre_llm_call", "context", conversation_history=[{}] * 3),
    }
    return {key: value for key, value in seen.items() if value}


@pytest.mark.parametrize("client", [*HOSTS, "hermes"])
def test_a_shim_routes_denies_and_restores(client, scratch, big_output):
    seen = play(client, PROGRAM, scratch, big_output)
    assert seen["routing"] == ROUTING_TEXT
    assert "Bash(make deploy)" in seen["denial"]
    assert "- Never use tabs." in seen["guide"]
    # So much would not have reached OpenClaw's plugin.
    assert (WAS_CUT if client == "openclaw" else f"{len(big_output):,} B") in seen["output"]
    assert len(seen["output"].encode()) <= 4000


@pytest.mark.parametrize("client", ["opencode", "pi", "openclaw", "hermes"])
def test_a_shim_whose_program_is_gone_changes_nothing(client, scratch, big_output):
    assert play(client, str(scratch.root / "it's gone"), scratch, big_output) == {
        "output": big_output
    }
