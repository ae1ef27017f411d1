"""The manual's examples and references hold."""

import re
import tomllib

import pytest

from gateway.tools.toolbox import OWN_TOOLS
from policies.file.model import Policy
from policies.file.validation import build
from tests.release.surface import ROOT, commands

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md"))]
FOLDERS = "gateway|upstreams|policies|sandbox|store|tests|benchmarks|examples|docs"
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def read(page):
    return page.read_text(encoding="utf-8")


def code_in(page):
    """The lines of shell examples, and inline code."""
    blocks = re.findall(r"```(?:sh|console)\n(.*?)```", read(page), re.S)
    inline = re.findall(r"`([^`\n]+)`", re.sub(r"```.*?```", "", read(page), flags=re.S))
    return [*"".join(blocks).splitlines(), *inline]


@each_page
def test_links_and_paths_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", read(page)):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.+)", read(linked), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]
    for path in re.findall(rf"`((?:{FOLDERS})/[a-z_/]*(?:\.\w+)?)`", read(page)):
        assert (ROOT / path).exists(), path


@each_page
def test_commands_flags_targets_and_tools_exist(page):
    known, makefile = commands(), read(ROOT / "Makefile")
    for line in code_in(page):
        if used := re.search(r"(?:^|/|\$ )ctx-gateway ([a-z][a-z-]*)(.*?)(?: -- |[|#]|$)", line):
            named = [known[used[1]], *getattr(known[used[1]], "commands", {}).values()]
            flags = {flag for each in named for parameter in each.params for flag in parameter.opts}
            assert set(re.findall(r" (--[a-z-]+)", used[2])) <= flags | {"--help"}, line
        if target := re.match(r"make ([a-z-]+)", line):
            assert f"\n{target[1]}:" in makefile
    assert set(re.findall(r"`(ctx_[a-z_]+)`", read(page))) <= {tool.name for tool in OWN_TOOLS}


def test_policy_examples_are_valid():
    blocks = [
        block for page in PAGES for block in re.findall(r"```toml\n(.*?)```", read(page), re.S)
    ]
    assert blocks
    for block in blocks:
        build(Policy, tomllib.loads(block))


def test_every_command_tool_and_page_is_listed():
    assert not [name for name in commands() if f"`{name}`" not in read(ROOT / "docs/commands.md")]
    assert not [t.name for t in OWN_TOOLS if f"`{t.name}`" not in read(ROOT / "docs/tools.md")]
    assert not [page.name for page in PAGES[1:] if f"{page.name})" not in read(PAGES[0])]


def test_the_example_format_works():
    module = {}
    exec(re.search(r"```python\n(.*?)```", read(PAGES[1]), re.S)[1], module)
    row = module["row"]
    text = "\n".join(row.samples)
    assert row.recognise(text) > row.recognise("Some prose.\nMore of it.\n")
    assert row.parse(text).records[1].fields.items() >= row.samples["LANG=C"].items()


def test_the_architecture_maps_every_folder():
    rooms = [
        f"`{marker.parent.relative_to(ROOT).as_posix()}/`"
        for package in ("gateway", "policies", "sandbox", "store", "upstreams")
        for marker in (ROOT / package).glob("*/__init__.py")
    ]
    assert rooms
    assert [room for room in rooms if room not in read(ROOT / "docs/architecture.md")] == []
