"""Turns prompts and tool calls into a session's notes. Text is masked before it is cut or kept."""

import json
import os
import re
import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from gateway.clients.event import ToolUse
from gateway.clients.payloads import items, table
from policies.base.utf8 import clip, well_formed
from policies.redaction import mask_text, mask_value
from store.sessions import Note, Session

RULE_FILES = (
    "AGENTS.md",
    "CLAUDE.md",
    "GEMINI.md",
    "QWEN.md",
    ".cursorrules",
    ".github/copilot-instructions.md",
)

_RULE_FOLDERS = (".cursor/rules/", ".claude/rules/", ".kiro/steering/")
NOTE_BYTES = 1000
_PROSE_BYTES = 20_000
_PATCH_HEADS = ("*** Add File: ", "*** Update File: ", "*** Delete File: ", "*** Move to: ")
_FINISHED = ("completed", "done", "cancelled", "canceled", "deleted")

# The words of an MCP tool's name, and the names of its arguments, that show a change to a file.
_CHANGES = "write edit create update replace insert append patch delete remove push put save"
_MOVES = {"move", "rename"}
_PATHS = {"path", "filepath", "relativepath", "pathinproject", "file", "filename", "targetfile"}
_DESTINATIONS = {"destination", "destinationpath", "newpath"}
_ORIGINS = {"source", "sourcepath", "oldpath"}
_MOST_FILES = 50


class Recorder:
    """Writes one session's notes."""

    def __init__(self, session: Session, project: Path, secrets: Sequence[str] = ()) -> None:
        self.session = session
        self.project = project
        self.secrets = secrets

    def mask(self, text: str) -> str:
        return well_formed(mask_text(text, self.secrets))

    def add(self, kind: str, text: str, key: str = "", settled: bool = False) -> None:
        """Mask, cut and keep a note. Without a `key`, only the same text replaces it."""
        limit = _PROSE_BYTES if kind in ("user-prompt", "plan", "conclusion") else NOTE_BYTES
        # The margin keeps a secret that straddles the cut whole, so that it is still recognised.
        text = self.mask(text.strip()[: 2 * limit + 4000])
        key = self.mask(key) or text
        if len(key) > 200:
            key = f"{key[:190]} {zlib.crc32(key.encode()):08x}"
        if text:
            self.session.add(Note(kind, key, clip(text, limit), settled))

    def start(self) -> None:
        """Note the project's rule files."""
        for name in RULE_FILES:
            if (self.project / name).is_file():
                self.add("rule", name)

    def prompt(self, text: str) -> None:
        """Note a prompt, and the statements and references in it."""
        from gateway.memory import statements

        # Around a long paste, the user's own words come first or last.
        text = self.mask(text)
        ends = _ends(text, 8000)
        for sentence in statements.user_statements(ends):
            self.add("quote", sentence)
        for reference in statements.references(ends):
            self.add("reference", reference)
        if statements.is_short(text) and (asked := self._unanswered_reply()):
            self.add("answer", statements.with_question(text, asked))
        self.add("user-prompt", text)

    def reply(self, text: str) -> None:
        """Note the agent's last words of a turn."""
        from gateway.memory import statements

        text = self.mask(text)
        for sentence in statements.agent_statements(text[-8000:]):
            self.add("remark", sentence)
        self.add("conclusion", _ends(text, 2000))

    def call(self, call: ToolUse, in_subagent: bool = False) -> None:
        """Note a finished call. Of a shell command, this notes only its handle."""
        if call.handle:
            self.add("handle", f"{call.handle} {call.name} {call.subject}", call.handle)
        if is_shell_command(call):
            return
        if call.role == "plan":
            plan = call.argument("plan", "plan_path") or _field(call.response, "plan")
            self.add("rejected-approach" if call.failed else "plan", plan)
        elif call.failed:
            self._failure(call)
        elif call.role == "tasks" and not in_subagent:
            self._tasks(call)
        elif call.role in ("shell", "read", "edit"):
            self._files(call)
        else:
            self._other(call)
        if call.role != "shell" and not call.failed:
            self.session.settle("error", self.mask(self._target(call)))

    def changed(self, path: str) -> None:
        self._file("file-change", path)

    def _unanswered_reply(self) -> str:
        """The agent's last reply, unless a prompt has come since."""
        said = self.session.notes("conclusion")[-1:]
        prompts = self.session.notes("user-prompt")[-1:] if said else []
        return said[0].text if said and all(p.time < said[0].time for p in prompts) else ""

    def _target(self, call: ToolUse) -> str:
        return f"{call.name} {self._relative(call.path) or call.subject[:100]}".strip()

    def _failure(self, call: ToolUse) -> None:
        # A read or search that finds nothing is an answer, and leaves nothing to repair.
        harmless = call.role in ("read", "grep", "search") or "ctx_" in call.name
        target = self._target(call)
        self.add("error", f"{target}: {call.output[:_PROSE_BYTES]}", target, settled=harmless)

    def _files(self, call: ToolUse) -> None:
        patch = call.argument("patchText", "patch", "input", "command")
        patched = [
            line.partition(": ")[2] for line in patch.splitlines() if line.startswith(_PATCH_HEADS)
        ]
        for path in patched or [call.path]:
            self._file("file-read" if call.role == "read" else "file-change", path)

    def _file(self, kind: str, path: str) -> None:
        path = self._relative(path.strip())
        self.add(kind, path)
        if path.endswith(RULE_FILES) or any(folder in path for folder in _RULE_FOLDERS):
            self.add("rule", path)

    def _relative(self, path: str) -> str:
        inside = f"{self.project.as_posix()}/"
        return path.replace(os.sep, "/").removeprefix(inside).removeprefix("./")

    def _tasks(self, call: ToolUse) -> None:
        lists = (call.arguments.get(key) for key in ("todos", "plan", "todoList", "tasks"))
        listed = next((each for each in lists if isinstance(each, list)), None)
        if listed is None:
            created = _field(call.response, "task", "id")
            item = {**call.arguments}
            self._task(item, _field(item, "taskId") or created)
            return
        if not call.arguments.get("merge"):
            self.session.settle("task")
        for item in listed[:200]:
            self._task(item, _field(item, "id") if "merge" in call.arguments else "")
        self.add("plan", call.argument("explanation"))

    def _task(self, item: Any, number: str) -> None:
        titles = (
            _field(item, key) for key in ("content", "subject", "step", "title", "description")
        )
        title = next(filter(None, titles), "")
        if number and not title:
            title = next((n.text for n in self.session.notes("task") if n.key == number), "")
        self.add("task", title, number, settled=_field(item, "status") in _FINISHED)

    def _other(self, call: ToolUse) -> None:
        if call.role in ("grep", "search"):
            self.add("search", f"{call.name} {call.subject} {self._relative(call.path)}")
        elif call.role == "fetch":
            self.add("reference", call.subject)
        elif call.role == "skill":
            self.add("skill", call.argument("skill", "name", "command"))
        elif call.role == "subagent":
            task = call.argument("description", "goal", "task", "prompt", "message")
            self.add("subagent", f"{clip(self.mask(task), 200)} → {call.output}", task)
        elif call.role == "question":
            answers = call.response.get("answers") if isinstance(call.response, dict) else None
            if isinstance(answers, dict):
                self.add("decision", "; ".join(f"{q} → {a}" for q, a in answers.items()))
            else:
                self.add("decision", call.output)
        elif call.name.endswith("ctx_note"):
            self.add("note", call.argument("text"))
        elif call.role != "tasks":
            self._mcp(call)

    def _mcp(self, call: ToolUse) -> None:
        name = re.split("ctx[-_]gateway_+", call.name)[-1] if "gateway" in call.name else call.name
        arguments = json.dumps(mask_value({**call.arguments}, self.secrets), ensure_ascii=False)
        described = f"{name} {clip(arguments, 600)}"
        handle = call.handle or next(iter(handles_in(call.output)), None)
        if handle and handle not in arguments and not self._knows(handle):
            self.add("handle", f"{handle} {described}", handle)
        self.add("mcp-call", f"{described} → {handle}" if handle else described, described)
        for path in upstream_edits(name, call.arguments):
            self.changed(path)

    def _knows(self, handle: str) -> bool:
        return any(note.key == handle for note in self.session.notes("handle"))


def is_shell_command(call: ToolUse) -> bool:
    """Whether `shell_capture` records the call. Codex applies its patches through its shell."""
    return call.role == "shell" and not call.command.startswith("apply_patch")


def handles_in(output: str) -> list[str]:
    """Whatever has the form of a handle, in as much of an output as one of our replies takes."""
    start = output[:_PROSE_BYTES]
    return re.findall(r"\br_[a-z2-9]{10}\b", start) if "r_" in start else []


def _ends(text: str, each: int) -> str:
    return text if len(text) <= 2 * each else f"{text[:each]}\n{text[-each:]}"


def _field(value: Any, *keys: str) -> str:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return str(value) if isinstance(value, str | int) else ""


def upstream_edits(name: str, arguments: Mapping[str, Any]) -> list[str]:
    """The files that an MCP call changed. One in a hosted repository is `owner/repo:path`."""
    if name.endswith("ctx_call"):
        name, arguments = str(arguments.get("name")), table(arguments.get("arguments"))
    words = {word.lower() for word in re.findall("[A-Z]?[a-z]+", name.rpartition("__")[2])}
    is_trial = arguments.get("dryRun") or arguments.get("dry_run")
    if is_trial or words & {"ctx", "directory", "folder", "comment", "review", "get", "read"}:
        return []
    if words & _MOVES and "file" in words:
        keys = _PATHS | _ORIGINS | _DESTINATIONS
    elif words & {*_CHANGES.split(), *_MOVES}:
        keys = _PATHS
    else:
        return _values(arguments, _DESTINATIONS) if {"copy", "file"} <= words else []
    holders = [arguments, *map(table, items(arguments.get("files"))[:_MOST_FILES])]
    repository = "/".join(str(arguments[key]) for key in ("owner", "repo") if key in arguments)
    prefix = f"{repository}:" if repository else ""
    return [prefix + path for holder in holders for path in _values(holder, keys)]


def _values(arguments: Mapping[str, Any], keys: set[str]) -> list[str]:
    named = (value for key, value in arguments.items() if key.lower().replace("_", "") in keys)
    return [value for value in named if isinstance(value, str)]
