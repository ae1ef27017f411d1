"""The formats that a text's command or file name suggests. They are tried early, not believed."""

import re

from sandbox.reader.formats.model import ReadingHints

_EXTENSIONS = {
    "csv": "csv tsv",
    "diff": "diff patch",
    "html": "htm html",
    "json": "json",
    "jsonl": "jsonl ndjson",
    "markdown": "markdown md mdx",
    "rst": "rst",
    "settings": "cfg conf ini properties",
    "source": "c cc cpp cs go h java js jsx kt php py rb rs sh swift ts tsx",
    "toml": "toml",
    "xml": "xml",
    "yaml": "yaml yml",
}
_COMMANDS = {
    "cargo_test": r"cargo test",
    "dependency_tree": r"cargo tree|p?npm (?:ls|list)",
    "diagnostics": r"cargo (?:build|check|clippy)|eslint|mypy|pyright|ruff|shellcheck|tsc",
    "diff": r"(?:git )?diff",
    "git_log": r"git (?:log|show)",
    "git_status": r"git status",
    "go_test": r"go test",
    "grep": r"(?:git )?grep|rg",
    "jest": r"jest|vitest",
    "log": r"(?:docker|kubectl) logs|journalctl",
    "paths": r"find|git ls-files",
    "pytest": r"pytest",
    "tree": r"tree",
    "unittest": r"unittest",
}
_LAUNCHERS = r"(?:cd \S+ && )?(?:npx |uv run |python3? -m )?(?:\S*/)?"
_PRINTED_FILE = re.compile(r"(?:cat|head|tail)(?: -\w+(?: \d+)?)* (\S+)")
_EXTENSION = re.compile(r"[^?#]*\.(\w+)(?:[?#].*)?")


def suggested_formats(hints: ReadingHints) -> list[str]:
    """The names of the formats that such a command prints, or that such a file holds."""
    command = hints.command.strip()[:1000]
    printed = _PRINTED_FILE.fullmatch(command)
    found = _EXTENSION.fullmatch(printed[1] if printed else hints.file_name[:1000])
    extension = found[1].lower() if found else ""
    return [
        *(name for name, known in _EXTENSIONS.items() if extension in known.split()),
        *(
            name
            for name, program in _COMMANDS.items()
            if command and re.match(rf"{_LAUNCHERS}(?:{program})(?!\S)", command)
        ),
    ]
