"""Writes the edits of one command, so that neither a kill nor a client's own save loses anything.

Each file is replaced atomically, in the order of `Stage`. A server is thus declared in its new
place before it leaves the old one, and a command that runs again plans just what remains.
"""

import os
import re
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from gateway.editing.changes import Changes
from gateway.editing.settings import Settings, SettingsError, Stage, read_bytes
from policies.base.files import as_text, read_text, remove_drafts, write_atomically
from policies.base.places import Places, private_folder
from policies.file import trust


class ChangedMeanwhile(SettingsError):
    """Another program has saved a file since it was read, so the plan is out of date."""


def apply(changes: Changes) -> Path | None:
    """Returns the folder of the backups, if there was anything to back up."""
    files = sorted(changes.pending, key=lambda file: file.stage, reverse=changes.undoing)
    contents = {file: file.encoded() for file in files}
    on_disk = {file: file.saved for file in files}
    written: list[Settings] = []
    try:
        backups = _back_up(changes.places, (file for file in files if not file.hidden))
        for file, content in contents.items():
            if file.stage is Stage.RECORD:
                _remove_empty(changes.spare_folders)
            written.append(file)
            _write(changes, file, content, on_disk)
        _expect(on_disk)
    except (OSError, SettingsError) as error:
        undone = _take_back(changes, written, on_disk)
        if isinstance(error, SettingsError):
            raise
        state = "Nothing was changed" if undone else "Only some files were changed"
        raise SettingsError(
            f"{state}, since a file cannot be written: {error}. "
            "Check its permissions and the free space, and run the command again."
        ) from error
    return backups


def _take_back(
    changes: Changes, written: list[Settings], on_disk: dict[Settings, bytes | None]
) -> bool:
    """Stops at a file that has been saved since, which may rely on the earlier writes."""
    with suppress(OSError, SettingsError):
        for file in reversed(written):
            if (ours := on_disk[file]) != file.saved:
                _write(changes, file, file.saved, {file: ours})
        return True
    return False


def _write(
    changes: Changes, file: Settings, content: bytes | None, on_disk: dict[Settings, bytes | None]
) -> None:
    """Only if every file is as `on_disk` has it."""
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
            trust.expect(project, as_text(content))
        if file.private:
            private_folder(file.path.parent)
        write_atomically(file.path, content, file.private, check=lambda: _expect(on_disk))
    on_disk[file] = content
    if trusted and content is None:
        trust.revoke(project)
    elif trusted and content is not None:
        trust.accept(project, as_text(content))


def _settle_trust(project: Places) -> None:
    """An interrupted run may have left the policy trusted only as the expected text."""
    if project.project_policy.exists():
        text = read_text(project.project_policy)
        if trust.is_trusted(project, text):
            trust.accept(project, text)


def _expect(on_disk: dict[Settings, bytes | None]) -> None:
    for file, content in on_disk.items():
        if read_bytes(file.path) != content:
            raise ChangedMeanwhile(
                f"{file.path} changed meanwhile. Close its client, and run the command again."
            )


def _back_up(places: Places, files: Iterable[Settings]) -> Path | None:
    """Never beside the original: a copy in a project could be committed with its secrets."""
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
