"""The right answers about each recording, computed from the made-up data and never from a reply."""

from collections import Counter
from pathlib import PurePosixPath

from tests.accuracy import data
from tests.accuracy.checks import Notice, Query, Record, Search, Shows

ORDER_WITH_QUOTES = data.ORDERS[41]
ODD_PATH = Query("SELECT count(*) FROM t WHERE path LIKE '%stock/count/odd name.py'", 1)
LISTED_FILES = data.files_under("cart", "returns", "stock")


def tally(values, column, table="t"):
    """Check the count of each value of a column."""
    return [
        Query(f"SELECT count(*) FROM {table} WHERE {column} = {quoted(value)}", count)
        for value, count in sorted(Counter(values).items())
    ]


def quoted(value):
    return "'{}'".format(value.replace("'", "''")) if isinstance(value, str) else value


def todos(files):
    """Each TODO as (path, line number, text)."""
    return [
        (path, number, line)
        for path, text in files.items()
        for number, line in enumerate(text.splitlines(), 1)
        if "TODO" in line
    ]


def orders(count):
    rows, lighthouse = data.ORDERS[:count], data.LIGHTHOUSE_ORDER
    dearest = max(rows, key=lambda order: order.total)
    refunds = [order.total for order in rows if order.status == "refunded"]
    return [
        Shows(count),
        Shows(rows[0].id, rows[0].product),
        Query("SELECT count(*), sum(quantity) FROM t", count, sum(o.quantity for o in rows)),
        Query(
            "SELECT printf('%.2f', sum(total)) FROM t WHERE status = 'refunded'",
            f"{sum(refunds):.2f}",
        ),
        Query("SELECT id, city FROM t ORDER BY total DESC LIMIT 1", dearest.id, dearest.city),
        Query(
            "SELECT count(*) FROM t WHERE city = 'Vägsjö'", sum(o.city == "Vägsjö" for o in rows)
        ),
        Query("SELECT count(note) FROM t", sum(order.note is not None for order in rows)),
        Query(
            f"SELECT id FROM t WHERE note = {quoted(ORDER_WITH_QUOTES.note)}", ORDER_WITH_QUOTES.id
        ),
        Search("lighthouse", lighthouse.id, lighthouse.product),
        Record(f"id = {lighthouse.id}", lighthouse.note, lighthouse.product),
    ]


def git_log(count):
    commits, postage = data.COMMITS[-count:], data.POSTAGE_COMMIT
    return [
        Shows(count),
        Shows(commits[-1].subject),
        *tally([commit.author for commit in commits], "author"),
        Query("SELECT author FROM t WHERE subject LIKE '%postage%'", postage.author),
        Search("postage", postage.subject, postage.author),
        Record(f"subject = {quoted(postage.subject)}", postage.author),
    ]


def git_diff():
    before, after = data.COMMITS[data.DIFF_BASE].files, data.COMMITS[-1].files
    checks = [Query("SELECT count(*) FROM t", len(after))]
    for path, lines in after.items():
        added, removed = len({*lines} - {*before[path]}), len({*before[path]} - {*lines})
        checks += [
            Shows(path, f"+{added}", f"-{removed}"),
            Query(f"SELECT added, removed FROM t WHERE file = '{path}'", added, removed),
        ]
    last, _ = after["cart/prices.txt"][-1]
    item, price = last.split(": ")
    return [
        *checks,
        Search(f'"{item}"', "cart/prices.txt", price),
        Record("file = 'cart/prices.txt'", f"+{last}"),
    ]


def git_blame():
    lines = data.COMMITS[-1].files["billing/prices.txt"]
    code, author = lines[76]
    item, price = code.split(": ")
    return [
        Shows(*Counter(author for _, author in lines).most_common(1)[0]),
        *tally([author for _, author in lines], "author"),
        Query("SELECT author, code FROM t WHERE line = 77", author, code),
        Search(f'"{item}"', author, price),
    ]


def grep():
    matches = todos(data.TREE)
    path, line, _ = matches[-1]
    return [
        Shows(len(matches)),
        Query("SELECT count(*), sum(line) FROM t", len(matches), sum(n for _, n, _ in matches)),
        Query("SELECT file, line FROM t WHERE text LIKE '%harbour%'", path, line),
        Search("harbour tax", f"{path}:{line}"),
    ]


def file_list(files):
    tomls = sum(path.endswith(".toml") for path in files)
    return [
        Query("SELECT count(*) FROM t WHERE type = 'file'", len(files)),
        Query("SELECT count(*) FROM t WHERE path LIKE '%.toml'", tomls),
        ODD_PATH,
        Search("odd", "odd name.py"),
    ]


def file_sizes(files):
    total = sum(map(len, files.values()))
    return Query("SELECT count(*), sum(size) FROM t WHERE type = 'file'", len(files), total)


def finds_the_file(files):
    path, _, todo = todos(files)[-1]
    return Search(f'"{todo.removeprefix("# TODO: ")}"', path)


def unit_tests(suite, prefix=""):
    failures, file = suite.with_outcome("failed"), PurePosixPath(suite.path).name
    middle = failures[1]
    line = suite.assertion_line(middle)
    place = Shows(file, line)
    failure = Record(f"name = '{prefix}{middle.name}'", file, line, middle.expected)
    return [
        Shows("failed", len(failures)),
        *(Shows(test.name, test.actual, test.expected) for test in failures),
        place,
        *tally([test.outcome for test in suite.tests], "outcome"),
        Query("SELECT count(*) FROM t", suite.size),
        Query(f"SELECT outcome FROM t WHERE name = '{prefix}{middle.name}'", "failed"),
        Search(str(middle.expected), middle.name, middle.actual, file, line),
        failure,
    ]


def diagnostics(flaws):
    rare = flaws[len(flaws) // 2]
    common = [flaw.rule for flaw in flaws if flaw is not rare]
    return [
        Shows(len(flaws)),
        Shows(f"{rare.path}:{rare.line}", rare.name),
        *tally(common, "code"),
        Query("SELECT count(*), sum(line) FROM t", len(flaws), sum(flaw.line for flaw in flaws)),
        Query("SELECT count(DISTINCT file) FROM t", len({flaw.path for flaw in flaws})),
        Search(rare.name, f"{rare.path}:{rare.line}"),
        Record(f"file = '{rare.path}' AND line = {rare.line}", rare.name),
    ]


def eslint():
    flaws = data.ESLINT_FLAWS
    rare = flaws[len(flaws) // 2]
    return [
        Shows(rare.name),
        *tally([flaw.rule for flaw in flaws], "ruleId", "messages"),
        Query("SELECT line FROM messages WHERE severity = 2", rare.line),
        Search(rare.rule, rare.path, rare.name),
    ]


def nginx_access():
    failed = data.BAD_GATEWAY
    return [
        Shows(failed.status, failed.path),
        *tally([request.status for request in data.REQUESTS], "status"),
        *tally([request.method for request in data.REQUESTS], "method"),
        Search("checkout", failed.path, failed.status),
        Record("status >= 500", failed.path),
    ]


def memory():
    rows, lighthouse = data.ORDERS[:50], data.LIGHTHOUSE_ORDER
    return [
        Query("SELECT count(*) FROM t", len(rows) + len(data.PEOPLE)),
        *tally([order.customer for order in rows], '"from"', "relations"),
        Search("lighthouse", lighthouse.id, lighthouse.product),
        Shows(lighthouse.id, lighthouse.customer),
    ]


def cart_page():
    first, last = data.CART[0], data.CART[-1]
    return [
        Shows("Checkout", "ref"),
        Shows(first.product, f"{first.total:.2f}", f"Remove {first.id}", "ref"),
        Shows(data.CART_TOTAL),
        Query("SELECT count(*) FROM t WHERE role = 'button'", len(data.CART)),
        Query("SELECT url FROM t WHERE name = 'Checkout'", "/checkout"),
        Search(str(last.id), last.product, f"{last.total:.2f}"),
        Search("total due", data.CART_TOTAL),
    ]


def console():
    levels = {"log": "LOG", "warn": "WARNING", "error": "ERROR"}
    [error] = [text for level, text in data.CONSOLE if level == "error"]
    return [
        Shows(error),
        *tally([levels[level] for level, _ in data.CONSOLE], "level"),
        Query("SELECT count(*) FROM t", len(data.CONSOLE)),
        Search("crashed", error),
    ]


def handbook():
    [title] = [title for title, text in data.HANDBOOK.items() if "warranty" in text]
    return [
        Shows(title),
        Shows("start_index", 11000),
        Notice(11000),
        Query("SELECT title FROM t WHERE text LIKE '%warranty%'", title),
        Search("warranty", title, 417),
        Record(f"title = '{title}'", data.HANDBOOK[title]),
    ]


def many_files():
    files = data.files_under("cart")
    return [
        Shows("missing.py", "ENOENT"),
        Notice("missing.py"),
        Query("SELECT count(DISTINCT file) FROM t WHERE file NOT LIKE '%missing%'", len(files)),
        finds_the_file(files),
    ]


def repomix():
    files = data.files_under("cart")
    return [
        Query("SELECT count(*) FROM t", len(files)),
        finds_the_file(files),
    ]


ANSWERS = {
    "cargo_test": unit_tests(data.CARGO_TEST),
    "find": [Shows(len(data.TREE)), *file_list(data.TREE)],
    "gcc": diagnostics(data.GCC_FLAWS),
    "git_blame": git_blame(),
    "git_diff": git_diff(),
    "git_log_stat": git_log(44),
    "go_test": unit_tests(data.GO_TEST, "Test_"),
    "grep": grep(),
    "ls": [*file_list(LISTED_FILES), file_sizes(LISTED_FILES)],
    "ls_numeric": [
        Shows(len(LISTED_FILES)),
        file_sizes(LISTED_FILES),
        ODD_PATH,
    ],
    "mcp_duckdb": [
        *orders(70),
        Shows("truncated"),
        Notice("truncated"),
    ],
    "mcp_eslint": eslint(),
    "mcp_excel": orders(len(data.ORDERS)),
    "mcp_fetch": handbook(),
    "mcp_filesystem_csv": orders(len(data.ORDERS)),
    "mcp_filesystem_many": many_files(),
    "mcp_filesystem_sizes": [
        Shows(max(data.INVOICES, key=lambda name: len(data.INVOICES[name]))),
        file_sizes(data.INVOICES),
    ],
    "mcp_filesystem_tree": [*file_list(data.files_under("cart", "stock")), Shows("odd name.py")],
    "mcp_git_diff": git_diff(),
    "mcp_git_log": git_log(len(data.COMMITS)),
    "mcp_memory": memory(),
    "mcp_playwright_console": console(),
    "mcp_playwright_snapshot": cart_page(),
    "mcp_repomix": repomix(),
    "mcp_sqlite": [
        *orders(60),
        Shows(data.ORDERS[30].id, data.ORDERS[30].product),
    ],
    "mypy": diagnostics(data.MYPY_FLAWS),
    "nginx_access": nginx_access(),
    "node_test": unit_tests(data.NODE_TEST),
    "psql": orders(100),
    "pytest": unit_tests(data.PYTEST, "test_"),
    "ruff": diagnostics(data.RUFF_FLAWS),
    "sqlite3": orders(100),
    "unittest": unit_tests(data.UNITTEST, "test_"),
}
