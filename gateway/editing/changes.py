"""The pending edits of one command: held in memory, to be shown as a diff or written."""

import difflib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

from gateway.clients.model import Scope, locate
from gateway.clients.registry import profiles
from gateway.editing.settings import Settings, Stage
from policies.base.errors import UserError
from policies.base.files import read_text
from policies.base.places import Places
from policies.file import trust
from policies.redaction import mask_text


class Changes:
    def __init__(self, places: Places) -> None:
        self.places = places
        self.report: list[str] = []
        self.next_steps: list[str] = []
        self.secrets: set[str] = set()
        self.spare_folders: list[Path] = []
        """To remove afterwards, if they are empty."""
        self.undoing = False
        """Whether the files are written in the reverse order of their stages."""
        self._files: dict[Path, Settings] = {}

    def file(self, path: Path | str, stage: Stage | None = None) -> Settings:
        key = Path(os.path.realpath(path))
        if key not in self._files:
            self._files[key] = Settings(Path(path), json5=key in self._json5)
        if stage is not None:
            self._files[key].stage = stage
        return self._files[key]

    @cached_property
    def _json5(self) -> set[Path]:
        return {
            Path(os.path.realpath(locate(name, self.places.project)))
            for client in profiles()
            if client.json5
            for name in (*client.user.servers, *client.project.servers)
        }

    @property
    def pending(self) -> list[Settings]:
        return [file for file in self._files.values() if file.changed]

    @contextmanager
    def attempt(self) -> Iterator[dict[Settings, str | None]]:
        """Takes back the block's edits if it fails. Yields what earlier edits had made of files."""
        before = {file: file.text for file in self.pending}
        reported, advised = len(self.report), len(self.next_steps)
        try:
            yield before
        except UserError:
            for file in self._files.values():
                file.text = before.get(file, file.original)
            del self.report[reported:], self.next_steps[advised:]
            raise

    def policy_path(self, scope: Scope) -> Path:
        """The policy file that holds a scope's settings. One given with --policy holds them all."""
        usual = self.places.user_policy if scope == "user" else self.places.project_policy
        return self.places.policy_file or usual

    def is_trusted(self, policy: Path) -> bool:
        """Whether a project's policy held nothing but what the user accepted, before any edit."""
        return not policy.exists() or trust.is_trusted(
            Places(None, policy.parent), read_text(policy)
        )

    def diff(self) -> str:
        lines: list[str] = []
        for file in self.pending:
            if not file.hidden:
                old, new = ((text or "").splitlines() for text in (file.original, file.text))
                source = os.devnull if file.original is None else str(file.path)
                target = os.devnull if file.text is None else str(file.path)
                lines += difflib.unified_diff(old, new, source, target, lineterm="")
        return self.masked("\n".join(lines))

    def masked(self, text: str) -> str:
        return mask_text(text, self.secrets)


def shown(path: Path, project: Path) -> str:
    """A path as short as it can be while still plain."""
    if path.is_relative_to(project) and project != Path.home():
        return str(path.relative_to(project))
    return with_tilde(path)


def with_tilde(path: Path) -> str:
    home = Path.home()
    return f"~/{path.relative_to(home).as_posix()}" if path.is_relative_to(home) else str(path)
