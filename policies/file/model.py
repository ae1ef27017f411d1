"""Every key of the policy file, with its type, default and help.

Validation and the JSON Schema are both derived from these annotations. They are named tuples
because hooks and start-up read the policy, and cannot afford to import a modelling library.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Literal, NamedTuple

Mode = Literal["auto", "full", "compact", "deferred"]
Pack = Literal["off", "json", "table"]
Strings = tuple[str, ...]
RULED_TOOLS = ("Bash", "Read", "Edit")
SHORTEST_CREDENTIAL = 8
"""A shorter value is not masked for its name alone, since innocent text may hold it too."""


class AtLeast(NamedTuple):
    minimum: float


class OAuth(NamedTuple):
    client_id: Annotated[str | None, "For a server that does not register clients itself."] = None
    issuer: Annotated[str | None, "The authorization server that issued `client_id`."] = None
    client_secret: Annotated[str | None, "The secret of that client."] = None
    scopes: Annotated[Strings, "Scopes to ask for, in place of those the server names."] = ()
    callback_port: Annotated[int, "Loopback port of the redirect; 0 picks one.", AtLeast(0)] = 0
    callback_host: Annotated[Literal["127.0.0.1", "localhost", "::1"], "Its host."] = "127.0.0.1"
    callback_path: Annotated[str | None, "Its path, as the application was registered."] = None


class Upstream(NamedTuple):
    command: Annotated[str | None, "The program of a stdio server."] = None
    args: Annotated[Strings, "Its arguments."] = ()
    env: Annotated[Mapping[str, str], "Its variables, beside a small safe set."] = {}
    inherit_env: Annotated[
        bool | Strings, "The gateway's variables that it also gets: all, or names and globs."
    ] = False
    if_unset: Annotated[
        Literal["disable", "keep", "empty"], "What a `${NAME}` that is not set does."
    ] = "disable"
    env_file: Annotated[str | None, "A dotenv file with more variables."] = None
    cwd: Annotated[str | None, "The folder it starts in."] = None
    url: Annotated[str | None, "The address of a remote server."] = None
    headers: Annotated[Mapping[str, str], "HTTP headers for every request."] = {}
    bearer_token: Annotated[str | None, "Sent as the Authorization header."] = None
    oauth: Annotated[OAuth, "Settings for `ctx-gateway login`."] = OAuth()
    transport: Annotated[Literal["stdio", "http", "sse"] | None, "Found out if not given."] = None
    prefix: Annotated[str | None, 'Before its tool names: its name, or "" for none.'] = None
    timeout: Annotated[float | None, "Seconds that a call may take.", AtLeast(0.001)] = None
    enabled: Annotated[bool, "Whether to connect to it."] = True
    mode: Annotated[Mode | None, "How its tools are listed, in place of `catalog.mode`."] = None
    lazy: Annotated[bool, "Start it at its first call, and stop it when idle."] = False
    idle: Annotated[float, "Seconds without a call that make it idle.", AtLeast(0.1)] = 300
    pin: Annotated[bool, "Withhold new and changed tools until `servers approve`."] = False
    shared: Annotated[bool, "One connection for all clients of `serve --http`."] = False
    read_only: Annotated[bool, "Offer only the tools that it marks read-only."] = False
    allow: Annotated[Strings, "Globs over its own tool names; if given, only these exist."] = ()
    deny: Annotated[Strings, "Globs over its own tool names that are withheld."] = ()

    def listed_prefix(self, name: str) -> str:
        """What its tools' names begin with, such as `git__`. `name` is its key in the policy."""
        prefix = name if self.prefix is None else self.prefix
        return prefix and f"{prefix}__"


class Results(NamedTuple):
    threshold: Annotated[int, "A result above this many bytes is stored.", AtLeast(0)] = 10_000
    intent_threshold: Annotated[int, "The same, for a call with an intent.", AtLeast(0)] = 5_000
    code_threshold: Annotated[int, "The same, for source code and diffs.", AtLeast(0)] = 32_000
    digest: Annotated[int, "Bytes in the reply that replaces a result.", AtLeast(300)] = 2_000
    page: Annotated[int, "Bytes in a reply of `ctx_read` without `limit`.", AtLeast(300)] = 10_000
    pack: Annotated[Pack, "Upstreams' JSON without indentation, or also as rows."] = "off"


class Catalog(NamedTuple):
    mode: Annotated[Mode, "How tools are listed."] = "auto"
    budget: Annotated[int, "Bytes of definitions before `auto` defers.", AtLeast(0)] = 30_000


class Search(NamedTuple):
    throttle: Annotated[bool, "Shorten replies after many searches of one source."] = True


class ToolRule(NamedTuple):
    deny: Annotated[bool | None, "Neither listed nor callable; wins over other rules."] = None
    threshold: Annotated[int | None, "In place of `results.threshold`.", AtLeast(0)] = None
    pack: Annotated[Pack | None, "In place of `results.pack`."] = None
    passthrough: Annotated[bool | None, "Its results are never stored."] = None
    direct: Annotated[bool | None, "Callable only under its own name."] = None
    scripts: Annotated[bool | None, "Whether scripts may call it; by default, if read-only."] = None
    alias: Annotated[str | None, "The name to list it under."] = None


class Sandbox(NamedTuple):
    confinement: Annotated[
        Literal["auto", "required", "off"], "Whether the operating system confines scripts."
    ] = "auto"
    network: Annotated[bool, "Whether scripts and fetches may use the network."] = True
    writable: Annotated[Strings, "More folders that scripts may write to."] = ()
    timeout: Annotated[float, "Seconds for a script that names no limit.", AtLeast(0.001)] = 120
    memory: Annotated[int, "Bytes of memory for a script.", AtLeast(1)] = 4_000_000_000
    processes: Annotated[int, "Processes that a script may run at once.", AtLeast(1)] = 512


class Fetch(NamedTuple):
    strict: Annotated[bool, "Refuse loopback and private addresses too."] = False


class Permissions(NamedTuple):
    allow: Annotated[Strings, "`Read(...)` rules that open paths outside the project."] = ()
    ask: Annotated[Strings, "Rules that need the user's approval."] = ()
    deny: Annotated[Strings, "`Bash`, `Read` and `Edit` rules that refuse; they win."] = ()


class Retention(NamedTuple):
    days: Annotated[float, "A payload unused for this long expires.", AtLeast(0)] = 14
    max_bytes: Annotated[int, "Above it, the least recently used go.", AtLeast(0)] = 2_000_000_000
    log_texts: Annotated[bool, "Keep each call's arguments and reply, for `log`."] = True
    url: Annotated[str | None, "A PostgreSQL database, in place of SQLite."] = None


class Hooks(NamedTuple):
    route: Annotated[bool, "Bring native tools' large output to the gateway."] = True
    capture: Annotated[bool, "Record working state, to restore after compaction."] = True
    reads: Annotated[
        Literal["exact", "outline"], "What a whole-file read above `results.code_threshold` gives."
    ] = "exact"
    forget_earlier: Annotated[bool, "A fresh session deletes earlier sessions' events."] = False


class Accounting(NamedTuple):
    price: Annotated[float | None, "What a million input tokens cost you.", AtLeast(0)] = None
    currency: Annotated[str, "The sign to show money with."] = "$"
    client_cap: Annotated[int | None, "Bytes at which your client cuts results.", AtLeast(0)] = None
    cache_read: Annotated[float, "A cached token's price, in input tokens.", AtLeast(0)] = 0.1
    cache_write: Annotated[float, "The same, for a token entering the cache.", AtLeast(0)] = 1.25
    output: Annotated[float, "The same, for a token that the model writes.", AtLeast(0)] = 5
    context_tokens: Annotated[int, "The context, where no transcript says.", AtLeast(0)] = 93_500
    later_turns: Annotated[int, "Turns that carry a result, likewise.", AtLeast(0)] = 33


class Oidc(NamedTuple):
    issuer: Annotated[str | None, "The provider whose access tokens admit users."] = None
    audience: Annotated[str | None, "What they must be issued for: the gateway's address."] = None
    roles_claim: Annotated[str, "The claim that lists a user's roles; `a.b` is nested."] = "groups"
    user_claim: Annotated[str, "The claim that names a user."] = "sub"


class Http(NamedTuple):
    token: Annotated[str | None, "The bearer token that `serve --http` requires."] = None
    users: Annotated[bool, "Every request must carry a user's token."] = False
    oidc: Annotated[Oidc, "Users who sign in at a provider."] = Oidc()
    url: Annotated[str | None, "The address at which users' browsers reach the gateway."] = None
    max_sessions: Annotated[int, "Clients at once, on one replica.", AtLeast(1)] = 2_000

    @property
    def has_users(self) -> bool:
        return self.users or bool(self.oidc.issuer)


class Role(NamedTuple):
    allow: Annotated[Strings, "Globs over upstream tools' listed names."] = ("*",)
    deny: Annotated[Strings, "Globs that win over any role's `allow`."] = ()
    scripts: Annotated[bool, "The tools that run code, or read files and the network."] = False
    calls_per_minute: Annotated[int | None, "For each user, on one replica.", AtLeast(1)] = None


class Policy(NamedTuple):
    """Annotated fields are the file's tables; the others are filled in by loading."""

    upstreams: Annotated[Mapping[str, Upstream], "The servers behind the gateway, by name."] = {}
    results: Annotated[Results, "When a result is stored, and the size of replies."] = Results()
    catalog: Annotated[Catalog, "The tool list."] = Catalog()
    search: Annotated[Search, "`ctx_search`."] = Search()
    tools: Annotated[Mapping[str, ToolRule], "Rules, by globs over listed names."] = {}
    sandbox: Annotated[Sandbox, "Scripts and batches."] = Sandbox()
    fetch: Annotated[Fetch, "`ctx_fetch_and_index`."] = Fetch()
    permissions: Annotated[Permissions, "Commands and paths."] = Permissions()
    store: Annotated[Retention, "Where payloads are kept, and how long."] = Retention()
    hooks: Annotated[Hooks, "What hooks do in a client."] = Hooks()
    accounting: Annotated[Accounting, "Reports."] = Accounting()
    http: Annotated[Http, "`serve --http`."] = Http()
    roles: Annotated[Mapping[str, Role], "What the users of `serve --http` may do."] = {}

    role: Role | None = None
    """In one user's policy, the sum of their roles."""
    personal: Mapping[str, Upstream] = {}
    """Upstreams that wait for a user's own secrets."""
    unavailable: Mapping[str, str] = {}
    """Upstreams left out of `upstreams` for want of a variable or a file, with the reason."""
    notices: Strings = ()
    secrets: Strings = ()
    """Values to mask before anything is written."""
    files: tuple[Path, ...] = ()
