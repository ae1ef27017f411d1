"""Turns prompts and tool calls into a session's notes. Text is masked before it is cut or kept."""

import json
import os
import re
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from gateway.clients.event import Call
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
_EXECUTION_TOOLS = ("ctx_execute", "ctx_execute_file", "ctx_batch_execute")
_FINISHED = ("completed", "done", "cancelled", "canceled", "deleted")


class Recorder:
    def __init__(self, session: Session, project: Path, secrets: Sequence[str] = ()) -> None:
        self.session = session
        self.project = project
        self.secrets = secrets

    def mask(self, text: str) -> str:
        return well_formed(mask_text(text, self.secrets))

    def add(self, kind: str, text: str, key: str = "", settled: bool = False) -> None:
        limit = _PROSE_BYTES if kind in ("user-prompt", "plan", "conclusion") else NOTE_BYTES
        # The margin keeps a secret that straddles the cut whole, so that it is still recognised.
        text = self.mask(text.strip()[: 2 * limit + 4000])
        key = self.mask(key) or text
        if len(key) > 200:
            key = f"{key[:190]} {zlib.crc32(key.encode()):08x}"
        if text:
            self.session.add(Note(kind, key, clip(text, limit), settled))

    def start(self) -> None:
        for name in RULE_FILES:
            if (self.project / name).is_file():
                self.add("rule", name)

    def prompt(self, text: str) -> None:
        from gateway.memory import statements

        # Around a long paste, the user's own words come first or last.
        text = self.mask(text)
        ends = _ends(text, 8000)
        for kind, sentence in statements.user_statements(ends):
            if kind == "unblocked":
                self.session.settle("blocker")
            else:
                self.add(kind, sentence)
        for reference in statements.references(ends):
            self.add("reference", reference)
        if statements.is_short(text) and (asked := self._unanswered_reply()):
            self.add("answer", statements.with_question(text, asked))
        self.add("user-prompt", text)

    def reply(self, text: str) -> None:
        from gateway.memory import statements

        # The mark keeps the agent's own words from coming back with the user's authority.
        text = self.mask(text)
        for kind, sentence in statements.agent_statements(text[-8000:]):
            self.add(kind, f"(agent) {sentence}")
        self.add("conclusion", _ends(text, 2000))

    def call(self, call: Call, in_subagent: bool = False) -> None:
        if call.handle:
            self.add("handle", f"{call.handle} {call.name} {call.subject}", call.handle)
        if call.role == "shell" and not call.command.startswith("apply_patch"):
            from gateway.memory.shell_capture import record_command

            record_command(self, call)
        elif call.role == "plan":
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
        if call.name.endswith(_EXECUTION_TOOLS):
            self._scripts(call)
        if call.role != "shell" and not call.failed:
            self.session.settle("error", self.mask(self._target(call)))

    def changed(self, path: str) -> None:
        self._file("file-change", path)

    def _unanswered_reply(self) -> str:
        """The agent's last reply, unless a prompt has come since."""
        said = self.session.notes("conclusion")[-1:]
        prompts = self.session.notes("user-prompt")[-1:] if said else []
        return said[0].text if said and all(p.time < said[0].time for p in prompts) else ""

    def _scripts(self, call: Call) -> None:
        from gateway.memory.script_capture import shell_calls
        from gateway.memory.shell_capture import record_command

        for command in shell_calls(call, self.mask):
            record_command(self, command)

    def _target(self, call: Call) -> str:
        return f"{call.name} {self._relative(call.path) or call.subject[:100]}".strip()

    def _failure(self, call: Call) -> None:
        # A read or search that finds nothing is an answer, and leaves nothing to repair.
        harmless = call.role in ("read", "grep", "search") or "ctx_" in call.name
        target = self._target(call)
        self.add("error", f"{target}: {call.output[:_PROSE_BYTES]}", target, settled=harmless)

    def _files(self, call: Call) -> None:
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

    def _tasks(self, call: Call) -> None:
        lists = (call.arguments.get(key) for key in ("todos", "plan", "todoList", "tasks"))
        listed = next((items for items in lists if isinstance(items, list)), None)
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

    def _other(self, call: Call) -> None:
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
            pairs = answers.items() if isinstance(answers, dict) else ()
            self.add("decision", "; ".join(f"{q} → {a}" for q, a in pairs) or call.output)
        elif call.name.endswith("ctx_note"):
            self.add("note", call.argument("text"))
        elif call.role != "tasks":
            self._mcp(call)

    def _mcp(self, call: Call) -> None:
        from gateway.memory.upstream_edits import upstream_edits

        name = re.split("ctx[-_]gateway_+", call.name)[-1] if "gateway" in call.name else call.name
        arguments = json.dumps(mask_value({**call.arguments}, self.secrets), ensure_ascii=False)
        described = f"{name} {clip(arguments, 600)}"
        handle = "r_" in call.output[:300] and re.search(r"\br_[a-z2-9]{10}\b", call.output[:300])
        if handle and handle[0] not in arguments:
            self.add("handle", f"{handle[0]} {described}", handle[0])
        self.add("mcp-call", f"{described} → {handle[0]}" if handle else described, described)
        for path in upstream_edits(name, call.arguments):
            self.changed(path)


def _ends(text: str, each: int) -> str:
    return text if len(text) <= 2 * each else f"{text[:each]}\n{text[-each:]}"


def _field(value: Any, *keys: str) -> str:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return str(value) if isinstance(value, str | int) else ""
