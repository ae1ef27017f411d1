"""`ctx_tools` finds and describes upstream tools, and `ctx_call` runs them."""

from anyio import to_thread

from gateway.catalog import schemas
from gateway.catalog.catalog import Catalog
from gateway.catalog.entries import UpstreamTool
from gateway.catalog.listing import signatures
from gateway.catalog.own_tools import ADDED_BY_CLIENTS, READ_ONLY, Tool
from gateway.pipeline.calls import Call, Outcome
from gateway.pipeline.gateway import Gateway
from gateway.pipeline.workspace import Workspace
from gateway.tools.query import ask_of_result
from policies.base.errors import UserError
from policies.base.json_values import Json, compact_json
from policies.base.utf8 import well_formed

_QUESTIONS = ("sql", "jq")
_SPREAD = "spread arguments"
_OTHER_SPELLINGS = {
    "name": ("tool", "tool_name", "toolName"),
    "arguments": ("args", "params", "parameters", "input"),
}


async def find_tools(gateway: Gateway, call: Call) -> Outcome:
    """`ctx_tools`: a definition or an upstream's instructions by name, or tools by a query."""
    await gateway.pool.renew_tools()
    catalog = gateway.catalog
    if name := call.arguments.get("name"):
        if name not in catalog.entries and (link := gateway.pool.upstreams.get(name)):
            return Outcome.text(well_formed(link.instructions or f"{name} has no instructions."))
        return Outcome.text(well_formed(compact_json(_definition(catalog, name))))
    if need := call.arguments.get("query", "").strip():
        found = await to_thread.run_sync(_search, gateway.workspace, catalog, need)
        return Outcome.text(gateway.with_problems(found))
    raise UserError("ctx_tools needs `query`, what you want to do, or the `name` of a tool.")


async def call_tool(gateway: Gateway, call: Call) -> Outcome:
    """`ctx_call`: check the arguments, call the upstream's tool, and query its result if asked."""
    if call.arguments["name"] not in gateway.catalog.entries:
        await gateway.pool.renew_tools(call.arguments["name"])
    entry = await gateway.route_indirect(call.arguments["name"], "dispatch")
    given = _with_arguments(call.arguments, entry)
    question = {key: given[key] for key in _QUESTIONS if given.get(key, "").strip()}
    if question:
        _check_question(gateway.catalog, entry, given, question)
    if not given.get("unchecked"):
        await to_thread.run_sync(_check, entry, given["arguments"])
    inner = call._replace(name=entry.name, arguments=given["arguments"])
    if not question:
        return await gateway.forward(entry, inner, given.get("intent"), given.get("raw", False))
    outcome = await gateway.forward(entry, inner, raw=True)
    if outcome.raw is None:
        return outcome  # Not a result yet: the upstream asks for input, or has begun a task.
    answered = await ask_of_result(gateway, inner, outcome.result, question, entry.rule)
    return answered._replace(tool=entry.name)


def _with_arguments(given: Json, entry: UpstreamTool) -> Json:
    """Where the tool's arguments are spread beside `name`, an `sql` that it takes is its own."""
    if "arguments" in given:
        return given
    own = schemas.named(schemas.named(entry.definition, "inputSchema")).keys() & _QUESTIONS
    rest = {key: value for key, value in given.items() if key not in own}
    return {**rest, "arguments": given[_SPREAD] | {key: given[key] for key in own & given.keys()}}


def _check_question(catalog: Catalog, entry: UpstreamTool, given: Json, question: Json) -> None:
    if len(question) > 1 or given.get("intent") or given.get("raw"):
        raise UserError("Give only one of sql, jq, intent and raw. The tool was not called.")
    if entry.rule.passthrough or not catalog.own("ctx_query"):
        raise UserError(f"The policy allows no query of {entry.name}. Call it without sql or jq.")


def _definition(catalog: Catalog, name: str) -> Json:
    if tool := catalog.own(name):
        return tool.definition(whole=True)
    return {**catalog.entry(name).definition, "name": name}


def _search(workspace: Workspace, catalog: Catalog, need: str) -> str:
    if not catalog.modes:
        return "No upstream offers a tool."
    finder, meaning = catalog.finder, workspace.meaning()
    found = finder.rank(need, meaning.of_tools(finder.servers, need) if meaning else {})
    if found.entries:
        return signatures(found.entries, found.by_meaning)
    return "No tool matches. Name the action and its object in other words, or name the server."


def _check(entry: UpstreamTool, arguments: Json) -> None:
    from gateway.catalog.arguments import why_invalid

    if reason := why_invalid(entry, arguments):
        raise UserError(reason)


class _Dispatcher(Tool):
    def accept(self, arguments: Json) -> Json:
        """Also takes the inner arguments under another key, or spread beside `name`."""
        given = dict(arguments)
        for key, spellings in _OTHER_SPELLINGS.items():
            used = [spelling for spelling in spellings if spelling in given]
            if key not in given and len(used) == 1 and _could_be(key, given[used[0]]):
                given[key] = given.pop(used[0])
        if given.get("arguments") == "":
            del given["arguments"]
        known = {*self.parameters, *self.rare, *ADDED_BY_CLIENTS}
        if given.get("arguments") is not None:
            return super().accept(given)
        spread = {key: given.pop(key) for key in list(given) if key not in known}
        return {**super().accept(given), _SPREAD: spread}


def _could_be(key: str, value: object) -> bool:
    """A plain string under `input` is one inner argument, not all of them."""
    return key == "name" or isinstance(value, dict) or str(value).lstrip().startswith("{")


TOOLS = [
    Tool(
        "ctx_tools",
        "Find upstream tools by `query`, what you need to do. `name` gives any tool's full "
        "definition.",
        parameters={"query": {"type": "string"}, "name": {"type": "string"}},
        annotations=READ_ONLY,
    ),
    _Dispatcher(
        "ctx_call",
        "Run an upstream tool. To save a turn, `sql` or `jq` queries its result as ctx_query does, "
        "or `intent` finds words in it. `raw` returns it whole.",
        parameters={
            "name": {"type": "string"},
            "arguments": {"type": "object"},
            "sql": {"type": "string"},
            "jq": {"type": "string"},
            "intent": {"type": "string"},
            "raw": {"type": "boolean"},
        },
        required=("name",),
        rare={"unchecked": {"type": "boolean", "description": "Skip the check of `arguments`."}},
        # It reaches tools that write and delete, so clients must ask before running it.
        annotations={"readOnlyHint": False, "destructiveHint": True},
    ),
]
