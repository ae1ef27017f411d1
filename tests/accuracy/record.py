"""Records what real tools and MCP servers print for the made-up data. See docs/accuracy.md."""

import argparse
import contextlib
import csv
import html
import http.client
import json
import os
import re
import shutil
import socket
import sqlite3
import subprocess
import sys
import tempfile
import threading
from dataclasses import astuple, fields
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from tests.accuracy import data, playback
from tests.support.postgres import Postgres
from tests.support.protocol import wait_until
from tests.support.scratch import write
from tests.support.wire import Wire

# Each server's command, and the packages to install for it.
NPM_SERVERS = {
    "mcp-server-filesystem": ["@modelcontextprotocol/server-filesystem@2026.8.31"],
    "mcp-server-memory": ["@modelcontextprotocol/server-memory@2026.8.31"],
    "playwright-mcp": ["@playwright/mcp@0.0.86"],
    "mcp": ["@eslint/mcp@0.3.13"],
    "repomix": ["repomix@1.19.0"],
}
PYPI_SERVERS = {
    "mcp-server-git": ["mcp-server-git==2026.10.19"],
    "mcp-server-fetch": ["mcp-server-fetch==2026.10.24"],
    "mcp-server-sqlite": ["mcp-server-sqlite==2025.4.25", "mcp<2"],
    "excel-mcp-server": ["excel-mcp-server==2.2.2"],
    "mcp-server-motherduck": ["mcp-server-motherduck==1.1.0"],
}
COLUMNS = [field.name for field in fields(data.Order)]
ORDERS_TABLE = (
    "CREATE TABLE orders (id integer, placed date, customer text, city text, product text,"
    " quantity integer, total numeric(8, 2), status text, note text)"
)


class Recorder:
    """Runs programs in a scratch project and home, and saves their output with paths replaced."""

    def __init__(self, root, tools):
        self.project, self.tools = root / "shop", tools
        self.project.mkdir()
        self.env = {
            "HOME": str(root),
            "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]),
            "LANG": "C.UTF-8",
            "TZ": "UTC",
            "RUSTUP_HOME": os.environ.get("RUSTUP_HOME", str(Path.home() / ".rustup")),
            "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
            "FASTMCP_CHECK_FOR_UPDATES": "off",
        }
        self.aliases = {str(root): "/home/dev", sys.prefix: "/home/dev/.venv"}

    def write(self, files):
        for path, text in files.items():
            write(self.project / path, text)

    def run(self, command, *, check=True, **variables):
        return subprocess.run(
            command,
            shell=True,
            check=check,
            cwd=self.project,
            env=self.env | variables,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
        ).stdout

    def shell(self, name, command, version=None):
        """Record a command as the result of a shell tool. `version` is a command too."""
        source = self.run(version or f"{command.split()[0]} --version").splitlines()[0]
        result = playback.text_result(self.run(command, check=False))
        self._save(playback.Recording(name, source, "run", {"command": command}, result))

    @contextlib.contextmanager
    def server(self, program, *arguments, **variables):
        """Start a server. Yields `call(tool, arguments, name)`, which records if given a name."""
        path, package = self._install(program)
        command = [path, *map(str, arguments)]
        with Wire(command, env=self.env | variables, cwd=self.project) as wire:
            wire.initialize()

            def call(tool, arguments, name=None):
                result = wire.call(tool, **arguments)
                assert not result.get("isError"), result
                if name:
                    self._save(playback.Recording(name, package, tool, arguments, result))
                return result

            yield call

    @contextlib.contextmanager
    def website(self):
        """Serve the project on loopback, and yield its address."""
        handler = partial(SimpleHTTPRequestHandler, directory=self.project)
        with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
            threading.Thread(target=server.serve_forever, daemon=True).start()
            self.aliases[f"127.0.0.1:{server.server_port}"] = "127.0.0.1:8080"
            yield f"http://127.0.0.1:{server.server_port}"
            server.shutdown()

    def _install(self, program):
        packages = (NPM_SERVERS | PYPI_SERVERS)[program]
        folder = self.tools / re.sub(r"[^\w.]+", "-", packages[0]).strip("-")
        if program in NPM_SERVERS:
            path = folder / "node_modules" / ".bin" / program
            steps = [["npm", "install", "--no-audit", "--ignore-scripts", "--prefix", folder]]
        else:
            path = folder / "bin" / program
            steps = [[sys.executable, "-m", "venv", folder], [folder / "bin/pip", "install", "-q"]]
        if not path.exists():
            steps[-1] += packages
            for step in steps:
                subprocess.run(step, check=True)
        return path, packages[0]

    def _save(self, recording):
        text = json.dumps(vars(recording), ensure_ascii=False)
        for real, alias in self.aliases.items():
            text = text.replace(real, alias)
        for private in (Path.home(), self.tools, tempfile.gettempdir()):
            assert f"{private}/" not in text, f"{recording.name} holds the path {private}"
        playback.save(playback.Recording(**json.loads(text)))


def commit_history(recorder):
    recorder.run("git init -q -b main")
    for commit in data.COMMITS:
        lines = [line for line, _ in commit.files[commit.path]]
        recorder.write({commit.path: data.text_of_lines(lines)})
        identity = {
            "NAME": commit.author,
            "EMAIL": f"dev{data.PEOPLE.index(commit.author)}@example.com",
            "DATE": f"{commit.day}T12:00:00Z",
        }
        variables = {
            f"GIT_{role}_{key}": value
            for role in ("AUTHOR", "COMMITTER")
            for key, value in identity.items()
        }
        recorder.run(f"git add . && git commit -qm '{commit.subject}'", **variables)


def write_orders(recorder, count):
    """Write the first `count` orders to orders.csv and shop.db."""
    rows = [astuple(order) for order in data.ORDERS[:count]]
    with (recorder.project / "orders.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([COLUMNS, *rows])
    with contextlib.closing(sqlite3.connect(recorder.project / "shop.db")) as db, db:
        db.execute(ORDERS_TABLE)
        db.executemany(f"INSERT INTO orders VALUES ({', '.join('?' for _ in COLUMNS)})", rows)


def page(title, main):
    links = "".join(f'<li><a href="/{area}">{area.title()}</a></li>' for area in data.AREAS)
    return (
        f'<!doctype html><html lang="en"><meta charset="utf-8"><title>{title}</title>'
        f'<link rel="icon" href="data:,"><body><nav><ul>{links}</ul></nav>'
        f"<main><h1>{title}</h1>{main}</main>"
        "<footer><h2>About us</h2><h2>Careers</h2><h2>Legal</h2></footer></body></html>"
    )


def git(recorder):
    commit_history(recorder)
    base = f"HEAD~{len(data.COMMITS) - 1 - data.DIFF_BASE}"
    recorder.shell("git_log_stat", "git log --stat -n 44")
    recorder.shell("git_diff", f"git diff {base}")
    recorder.shell("git_blame", "git blame billing/prices.txt")
    repository = {"repo_path": str(recorder.project)}
    with recorder.server("mcp-server-git") as call:
        call("git_log", repository | {"max_count": len(data.COMMITS)}, "mcp_git_log")
        call("git_diff", repository | {"target": base}, "mcp_git_diff")


def listings(recorder):
    recorder.write(data.TREE)
    recorder.run("find src -exec touch -d 2024-03-01 {} +")
    recorder.shell("grep", "grep -rn TODO src")
    recorder.shell("find", "find src -type f")
    recorder.aliases[f" {recorder.project.owner()} {recorder.project.group()} "] = " dev dev "
    recorder.shell("ls", "ls -lR src/cart src/returns src/stock")
    recorder.shell("ls_numeric", "ls -lnR src/cart src/returns src/stock")


def filesystem(recorder):
    recorder.write(data.files_under("cart", "stock"))
    recorder.write({f"invoices/{name}": text for name, text in data.INVOICES.items()})
    write_orders(recorder, len(data.ORDERS))
    root = recorder.project
    paths = [str(root / path) for path in data.files_under("cart")]
    paths.insert(30, str(root / "src/cart/missing.py"))
    with recorder.server("mcp-server-filesystem", root) as call:
        call("read_text_file", {"path": str(root / "orders.csv")}, "mcp_filesystem_csv")
        call("directory_tree", {"path": str(root / "src")}, "mcp_filesystem_tree")
        call("list_directory_with_sizes", {"path": str(root / "invoices")}, "mcp_filesystem_sizes")
        call("read_multiple_files", {"paths": paths}, "mcp_filesystem_many")


def pytest(recorder):
    recorder.write({data.PYTEST.path: data.PYTEST.source})
    recorder.shell("pytest", "pytest -v")


def unittest(recorder):
    recorder.write({data.UNITTEST.path: data.UNITTEST.source})
    recorder.shell("unittest", "python -m unittest -v")


def node(recorder):
    recorder.write({data.NODE_TEST.path: data.NODE_TEST.source})
    recorder.shell("node_test", "node --test", "echo node $(node --version)")


def go(recorder):
    recorder.write({data.GO_TEST.path: data.GO_TEST.source, "go.mod": "module example.com/shop\n"})
    recorder.shell("go_test", "go test -v ./...", "go version")


def cargo(recorder):
    manifest = '[package]\nname = "shop"\nversion = "0.1.0"\nedition = "2021"\n'
    recorder.write({data.CARGO_TEST.path: data.CARGO_TEST.source, "Cargo.toml": manifest})
    recorder.shell("cargo_test", "cargo test --offline")


def checkers(recorder):
    recorder.write(data.RUFF_FILES | data.MYPY_FILES | data.GCC_FILES)
    recorder.shell("ruff", "ruff check --select E7,F shop")
    recorder.shell("mypy", "mypy typed")
    recorder.shell("gcc", "gcc -Wall -Wextra -fsyntax-only native/*.c")


def eslint(recorder):
    rules = '{ "no-var": "warn", eqeqeq: "warn", "no-undef": "error" }'
    config = f"export default [{{ rules: {rules} }}];"
    recorder.write(data.ESLINT_FILES | {"eslint.config.mjs": config})
    paths = [str(recorder.project / path) for path in sorted(data.ESLINT_FILES)]
    with recorder.server("mcp") as call:
        call("lint-files", {"filePaths": paths}, "mcp_eslint")


def postgres(recorder):
    write_orders(recorder, 100)
    with Postgres() as server:
        recorder.env |= {"PGHOST": "127.0.0.1", "PGPORT": str(server.port)}
        recorder.env |= {"PGUSER": "ctx", "PGDATABASE": "postgres"}
        recorder.run(f"psql -c '{ORDERS_TABLE}' -c '\\copy orders from orders.csv csv header'")
        recorder.shell("psql", "psql -c 'SELECT * FROM orders ORDER BY id'")


def sqlite(recorder):
    write_orders(recorder, 100)
    version = "echo sqlite3 $(sqlite3 --version | cut -d' ' -f1)"
    recorder.shell("sqlite3", "sqlite3 -header -column shop.db 'SELECT * FROM orders'", version)
    with recorder.server("mcp-server-sqlite", "--db-path", "shop.db") as call:
        call("read_query", {"query": "SELECT * FROM orders LIMIT 60"}, "mcp_sqlite")


def duckdb(recorder):
    write_orders(recorder, len(data.ORDERS))
    options = ["--db-path", ":memory:", "--read-write", "--max-rows", 70]
    with recorder.server("mcp-server-motherduck", *options) as call:
        call("execute_query", {"sql": "SELECT * FROM 'orders.csv'"}, "mcp_duckdb")


def excel(recorder):
    sheet = {"path": str(recorder.project / "orders.xlsx"), "sheet": "Orders"}
    rows = [COLUMNS, *map(astuple, data.ORDERS)]
    with recorder.server("excel-mcp-server", "stdio", "--allow-dir", recorder.project) as call:
        call("create_workbook", {"path": sheet["path"], "sheets": ["Orders"]})
        call("write_range", sheet | {"at": "A1", "rows": rows})
        call("read_range", sheet, "mcp_excel")


def memory(recorder):
    orders = data.ORDERS[:50]
    entities = [
        {"name": name, "entityType": "customer", "observations": []} for name in data.PEOPLE
    ]
    for order in orders:
        facts = [fact for fact in (order.product, order.note) if fact]
        entities.append({"name": f"order {order.id}", "entityType": "order", "observations": facts})
    relations = [
        {"from": order.customer, "to": f"order {order.id}", "relationType": "placed"}
        for order in orders
    ]
    graph = str(recorder.project / "memory.jsonl")
    with recorder.server("mcp-server-memory", MEMORY_FILE_PATH=graph) as call:
        call("create_entities", {"entities": entities})
        call("create_relations", {"relations": relations})
        call("read_graph", {}, "mcp_memory")


def nginx(recorder):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    statuses = {request.path.split("/")[1]: request.status for request in data.REQUESTS}
    locations = [f"location /{area} {{ return {status}; }}" for area, status in statuses.items()]
    buffers = [
        f"{kind}_temp_path tmp;" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    ]
    server = f"server {{ listen 127.0.0.1:{port}; {' '.join(locations)} }}"
    http_block = f"http {{ access_log access.log; {' '.join(buffers)} {server} }}"
    recorder.write({"nginx.conf": f"pid nginx.pid; events {{}} {http_block}"})
    command = f"nginx -p {recorder.project} -c nginx.conf -e error.log"
    recorder.run(command)
    try:
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port)) as client:
            for request in data.REQUESTS:
                client.request(request.method, request.path, headers={"User-Agent": "shop-app/2.4"})
                client.getresponse().read()
    finally:
        recorder.run(f"{command} -s quit")
    wait_until(lambda: not (recorder.project / "nginx.pid").exists())
    recorder.shell("nginx_access", "cat access.log", "nginx -v")


def playwright(recorder):
    rows = "".join(
        f"<tr><td>{order.id}</td><td>{order.product}</td><td>{order.total:.2f}</td>"
        f"<td><button>Remove {order.id}</button></td></tr>"
        for order in data.CART
    )
    script = "\n".join(f"console.{level}({json.dumps(text)});" for level, text in data.CONSOLE)
    cart = (
        f"<table><tr><th>Order</th><th>Product</th><th>Price</th><th>Action</th></tr>{rows}</table>"
        f'<p>Total due: {data.CART_TOTAL}</p><a href="/checkout">Checkout</a>'
        f"<script>{script}</script>"
    )
    recorder.write({"cart.html": page("Your cart", cart)})
    options = ["--headless", "--isolated", "--executable-path", shutil.which("chromium")]
    if os.geteuid() == 0:
        options.append("--no-sandbox")
    with recorder.website() as site, recorder.server("playwright-mcp", *options) as call:
        call("browser_navigate", {"url": f"{site}/cart.html"})
        call("browser_snapshot", {}, "mcp_playwright_snapshot")
        call("browser_console_messages", {"level": "info"}, "mcp_playwright_console")


def fetch(recorder):
    sections = [
        f"<h2>{title}</h2><p>{html.escape(text)}</p>" for title, text in data.HANDBOOK.items()
    ]
    recorder.write({"handbook.html": page("Handbook", "".join(sections))})
    # With Node.js on its PATH, the server would install a converter from npm in mid-call.
    server = recorder.server("mcp-server-fetch", "--allow-private-ips", PATH="")
    with recorder.website() as site, server as call:
        call("fetch", {"url": f"{site}/handbook.html", "max_length": 11000}, "mcp_fetch")


def repomix(recorder):
    recorder.write(data.files_under("cart"))
    with recorder.server("repomix", "--mcp", TMPDIR=recorder.env["HOME"]) as call:
        packed = call("pack_codebase", {"directory": str(recorder.project)})
        output = {"outputId": packed["structuredContent"]["outputId"]}
        call("read_repomix_output", output, "mcp_repomix")


SCENARIOS = {
    scenario.__name__: scenario
    for scenario in (
        *(git, listings, pytest, unittest, node, go, cargo, checkers, postgres, sqlite, nginx),
        *(filesystem, memory, fetch, playwright, eslint, duckdb, excel, repomix),
    )
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tools", type=Path, help="the folder to install servers in")
    parser.add_argument("only", nargs="*", help=f"some of: {', '.join(SCENARIOS)}")
    options = parser.parse_args()
    if unknown := set(options.only) - set(SCENARIOS):
        parser.error(f"no such scenario: {', '.join(unknown)}; see --help")
    for name in options.only or SCENARIOS:
        print("Recording", name, flush=True)
        with tempfile.TemporaryDirectory() as root:
            SCENARIOS[name](Recorder(Path(root).resolve(), options.tools.resolve()))


if __name__ == "__main__":
    main()
