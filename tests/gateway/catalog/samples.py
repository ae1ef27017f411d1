"""Made-up tools, and catalogues of them."""

from gateway.catalog.catalog import Catalog
from gateway.tools.toolbox import OWN_TOOLS
from policies.file import model


def tool(name, description="", /, *, required=(), read_only=None, **properties):
    properties = {k: {"type": v} if isinstance(v, str) else v for k, v in properties.items()}
    schema = {"type": "object", "properties": properties}
    schema |= {"required": list(required)} if required else {}
    hints = {} if read_only is None else {"annotations": {"readOnlyHint": read_only}}
    return {"name": name, "description": description, "inputSchema": schema, **hints}


def catalog(offered, mode="auto", budget=30_000, client=None, rules=None, **upstreams):
    policy = model.Policy(
        upstreams={name: model.Upstream(**upstreams.get(name, {})) for name in sorted(offered)},
        catalog=model.CatalogSettings(mode, budget),
        tools={glob: model.ToolRule(**rule) for glob, rule in (rules or {}).items()},
    )
    return Catalog(policy, offered, OWN_TOOLS, client)


def listed(catalog):
    """The upstreams' listed definitions by name."""
    return {tool["name"]: tool for tool in catalog.listing if not catalog.own(tool["name"])}


def many(count, stem="operation"):
    return [tool(f"{stem}_{n}", f"Does thing {n}.", first="string") for n in range(count)]


TRACKER = [
    tool("get_issue", "Get one issue.", required=["number"], read_only=True, number="integer"),
    tool("get_issue_comments", "Get an issue's comments.", read_only=True, number="integer"),
    tool("create_issue", "Open an issue.", required=["title"], title="string", body="string"),
    tool("delete_issue", "Delete an issue.", read_only=False, number="integer"),
    tool("mergePullRequest", "Merges it.", method={"enum": ["squash", "rebase"]}),
    tool("add_watcher", "Adds a watcher.", login="string"),
    tool("tenki", "指定した都市の天気予報を取得します。", city="string"),
]
