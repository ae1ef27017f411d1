"""Which of Claude Code's settings a session has, and what they may grant.

tests/e2e/test_client_rules.py holds all of this against the real client.
"""

import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from policies.base.files import read_text
from policies.base.json_values import Json, parse_jsonc
from policies.base.places import Places

_SHARED, _LOCAL = ".claude/settings.json", ".claude/settings.local.json"


class SettingsFile(NamedTuple):
    """One of Claude Code's settings files, and the folders that its path rules start from."""

    path: Path
    folder: Path
    """Where its relative paths start."""
    slash_root: Path
    """Where its `/x` starts."""
    is_user_level: bool = False


def settings_files(places: Places) -> list[SettingsFile]:
    """The files that apply to a session in this project, whether or not they exist."""
    start, user = places.start, _config_dir() or Path.home() / ".claude"
    paths = [start / _LOCAL, places.tree / _LOCAL, places.repository / _LOCAL, start / _SHARED]
    files = [SettingsFile(path, start, start) for path in paths if path != user / "settings.json"]
    if "CLAUDE_PROJECT_DIR" not in os.environ:
        # Claude Code itself passes over the root's file when it starts further down.
        files += [
            SettingsFile(places.tree / name, places.tree, places.tree) for name in (_LOCAL, _SHARED)
        ]
    files.append(SettingsFile(user / "settings.json", start, user, is_user_level=True))
    return list(dict.fromkeys(files))


def permissions_in(path: Path) -> Json:
    """The file's `permissions`. Raises OSError, ValueError or RecursionError if it is broken."""
    text = read_text(path) if path.is_file() else ""
    settings = parse_jsonc(text) if text.strip() else {}
    permissions = settings.get("permissions") or {} if isinstance(settings, dict) else None
    if not isinstance(permissions, dict):
        raise ValueError("`permissions` must be an object")
    return permissions


def may_grant(file: SettingsFile, places: Places) -> bool:
    """Whether the file's `allow` rules count.

    One that came with a clone only restricts, until the folder is trusted in Claude Code.
    """
    if file.is_user_level or _is_trusted(places):
        return True
    return file.path.name == Path(_LOCAL).name and not _came_with_clone(file.path)


def _is_trusted(places: Places) -> bool:
    with suppress(OSError, ValueError, RecursionError, AttributeError):
        state = parse_jsonc(read_text((_config_dir() or Path.home()) / ".claude.json"))
        return any(
            state.get("projects", {}).get(folder.as_posix(), {}).get("hasTrustDialogAccepted")
            for folder in (places.repository, places.tree, places.start)
        )
    return False


def _came_with_clone(file: Path) -> bool:
    from policies.base.programs import run_git

    if file.is_symlink() or file.parent.is_symlink():
        return True
    tracked = run_git(file.parent, "ls-files", "--", f":(icase){file.name}")
    if tracked is None:  # Git failed, so assume the worst inside a repository.
        return any((folder / ".git").exists() for folder in file.parents)
    return bool(tracked)


def _config_dir() -> Path | None:
    return Path(chosen) if (chosen := os.environ.get("CLAUDE_CONFIG_DIR")) else None
