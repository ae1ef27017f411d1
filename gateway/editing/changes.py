"""The pending edits of one command: held in memory, then shown as a diff or written.

Each file is replaced atomically, in the order of `Stage`. A server is thus declared in its new
place before it leaves the old one, so neither a kill nor a client's own save loses anything, and a
command that runs again plans just what remains.
"""

import difflib
import os
import re
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path

from gateway.clients.model import Scope, locate
from gateway.clients.registry import profiles
from gateway.editing.settings import SettingsError, SettingsFile, Stage, read_bytes
from policies.base.errors import UserError
from policies.base.files import read_text, remove_drafts, settings_text, write_atomically
from policies.base.places import Places, private_folder
from policies.file import trust
from policies.redaction import mask_text


class Changes:
    """The files that a command has opened, with their edits and its report of them."""

    def __init__(self, places: Places) -> None:
        self.places = places
        self.report: list[str] = []  # what the edits do, for the user to agree to
        self.next_steps: list[str] = []  # what is left for the user to do
        self.secrets: set[str] = set()  # masked in whatever is printed
        self.folders_to_prune: list[Path] = []  # removed afterwards, if they are empty
        self.undoing = False  # writes the stages in reverse order
        self._files: dict[Path, SettingsFile] = {}

    def file(self, path: Path | str, stage: Stage | None = None) -> SettingsFile:
        """Opens a file once, under whichever name. `stage` sets when it is written."""
        key = Path(os.path.realpath(path))
        if key not in self._files:
            self._files[key] = SettingsFile(Path(path), json5=key in self._json5)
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
    def pending(self) -> list[SettingsFile]:
        return [file for file in self._files.values() if file.changed]

    @contextmanager
    def transaction(self) -> Iterator[dict[SettingsFile, str | None]]:
        """Rolls the block's edits back if it fails. Yields the texts that earlier edits left."""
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
        """A unified diff of the pending edits, with secrets masked."""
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


def display_path(path: Path, project: Path) -> str:
    """The path relative to the project if it is inside, else to the home folder."""
    if path.is_relative_to(project) and project != Path.home():
        return str(path.relative_to(project))
    return with_tilde(path)


def with_tilde(path: Path) -> str:
    home = Path.home()
    return f"~/{path.relative_to(home).as_posix()}" if path.is_relative_to(home) else str(path)


class ConcurrentEdit(SettingsError):
    """Another program has saved a file since it was read, so the plan is out of date."""


def apply(changes: Changes) -> Path | None:
    """Backs up and writes the pending edits. Returns the backups' folder, if any was made."""
    files = sorted(changes.pending, key=lambda file: file.stage, reverse=changes.undoing)
    contents = {file: file.encoded() for file in files}
    on_disk = {file: file.saved for file in files}
    written: list[SettingsFile] = []
    try:
        backups = _back_up(changes.places, (file for file in files if not file.hidden))
        for file, content in contents.items():
            if file.stage is Stage.RECORD:
                _remove_empty(changes.folders_to_prune)
            written.append(file)
            _write(changes, file, content, on_disk)
        _expect(on_disk)
    except (OSError, SettingsError) as error:
        undone = _roll_back(changes, written, on_disk)
        if isinstance(error, SettingsError):
            raise
        state = "Nothing was changed" if undone else "Only some files were changed"
        raise SettingsError(
            f"{state}, since a file cannot be written: {error}. "
            "Check its permissions and the free space, and run the command again."
        ) from error
    return backups


def _roll_back(
    changes: Changes, written: list[SettingsFile], on_disk: dict[SettingsFile, bytes | None]
) -> bool:
    """Restores the written files, and returns whether it could.

    It stops at a file that has been saved since, which may rely on the earlier writes.
    """
    with suppress(OSError, SettingsError):
        for file in reversed(written):
            if (ours := on_disk[file]) != file.saved:
                _write(changes, file, file.saved, {file: ours})
        return True
    return False


def _write(
    changes: Changes,
    file: SettingsFile,
    content: bytes | None,
    on_disk: dict[SettingsFile, bytes | None],
) -> None:
    """Writes a file if every file is still as in `on_disk`. A trusted policy stays trusted."""
    project = Places(None, file.path.parent)
    trusted = file.path.name == project.project_policy.name and changes.is_trusted(file.path)
    if trusted:
        _settle_trust(project)
    remove_drafts(file.path)
    if content is None:
        _expect(on_disk)
        file.path.unlink(missing_ok=True)
    else:
        if trusted:
            trust.accept_upcoming(project, settings_text(content))
        if file.private:
            private_folder(file.path.parent)
        write_atomically(file.path, content, file.private, check=lambda: _expect(on_disk))
    on_disk[file] = content
    if trusted and content is None:
        trust.revoke(project)
    elif trusted and content is not None:
        trust.accept(project, settings_text(content))


def _settle_trust(project: Places) -> None:
    """Completes the acceptance of a policy that an interrupted run had written."""
    if project.project_policy.exists():
        text = read_text(project.project_policy)
        if trust.is_trusted(project, text):
            trust.accept(project, text)


def _expect(on_disk: dict[SettingsFile, bytes | None]) -> None:
    for file, content in on_disk.items():
        if read_bytes(file.path) != content:
            raise ConcurrentEdit(
                f"{file.path} changed meanwhile. Close its client, and run the command again."
            )


def _back_up(places: Places, files: Iterable[SettingsFile]) -> Path | None:
    """Copies the files to the data folder: a copy in a project could be committed."""
    folder = places.data / "backups" / f"{time.strftime('%Y-%m-%d-%H%M%S')}-{os.urandom(2).hex()}"
    for file in files:
        if file.saved is not None:
            flat = re.sub(r"[\\/:]+", "-", str(file.path)).lstrip("-")[-200:]
            write_atomically(private_folder(folder) / flat, file.saved, private=True)
    return folder if folder.exists() else None


def _remove_empty(folders: list[Path]) -> None:
    for folder in sorted(folders, reverse=True):
        with suppress(OSError):
            folder.rmdir()
