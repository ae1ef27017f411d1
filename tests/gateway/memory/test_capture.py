import json

import pytest

from gateway.memory.statements import user_statements
from store.api import open_store
from store.sessions import Note

FAILURE = "FAILED tests/test_cart.py::test_total - assert 9 == 10\n1 failed in 0.1s"


@pytest.mark.parametrize(
    ("sentence", "quoted"),
    [
        ("Never touch the billing tables.", True),
        ("Please don’t add dependencies", True),
        ("Add a cache, but do not change the API.", True),
        ("Fix the parser and never push to main.", True),
        ("The output must stay valid JSON.", True),
        ("Important: tabs, not spaces", True),
        ("不要修改数据库", True),
        ("No, use SQLite here.", True),
        ("Let's go with a queue instead of polling.", True),
        ("We are blocked on the staging key.", True),
        ("I tried a mutex and it deadlocked.", True),
        ("Never mind.", False),
        ("Keep going.", False),
        ("I don't know why it is slow.", False),
        ("Why must it be a list?", False),
        ("ValueError: x must be positive", False),
        ("Rename the mustard module.", False),
    ],
)
def test_a_sentence_is_chosen_by_its_cue(sentence, quoted):
    assert list(user_statements(sentence)) == ([sentence] if quoted else [])


def test_listed_rules_count_and_pasted_code_does_not(claude):
    claude.say(
        "Speed up the import.\n\nConstraints:\n- Python 3.11\n\n```\n# never call twice\n```"
    )
    assert claude.notes("quote") == ["Constraints: Python 3.11"]


def test_an_item_is_quoted_with_the_heading_that_gives_it_its_sense(claude):
    claude.say("Tidy up. Mistakes of the last attempt:\n- Use a global\n- Long names")
    assert claude.notes("quote") == ["Mistakes of the last attempt: Use a global"]


def test_the_agents_words_are_kept_apart_from_the_users(claude):
    claude.send("Stop", last_assistant_message="I cannot proceed without a database URL.")
    claude.say("You are unblocked, it is in the settings.")
    assert claude.notes("remark") == ["I cannot proceed without a database URL."]
    assert claude.notes("quote") == ["You are unblocked, it is in the settings."]


def test_an_unanswered_question_decides_nothing(claude):
    claude.use("AskUserQuestion", {"answers": {}})
    assert claude.notes("decision") == []


def test_an_error_is_open_until_a_run_that_covers_it_passes(claude, scratch):
    claude.fail("cd . && python -m pytest -x tests/test_cart.py 2>&1", FAILURE)
    claude.shell("pytest tests/test_other.py", "3 passed")
    claude.shell("pytest --version", "pytest 9")
    (error,) = claude.notes("error")
    assert "tests/test_cart.py::test_total" in error

    claude.use("Edit", file_path=str(scratch.project / "cart.py"))
    claude.shell("pytest -q", "4 passed")
    assert claude.notes("error") == []
    [resolution] = claude.notes("error-resolution")
    assert resolution.endswith(error)
    assert "cart.py" in resolution.removesuffix(error)


def test_a_failure_hidden_by_a_pipe_counts_but_one_only_looked_at_does_not(claude):
    claude.shell("grep FAILED old.log", FAILURE)
    claude.fail("ls missing", "ls: cannot access 'missing'")
    assert claude.notes("error") == []
    claude.shell("pytest | tail -3", FAILURE)
    assert len(claude.notes("error")) == 1


def test_only_a_finished_and_passing_run_settles_an_error(claude):
    claude.fail("sed -i s/9/8/ cart.py && pytest", FAILURE)
    claude.shell("pytest | tail -1", "1 failed, 3 passed")
    claude.use("Bash", {"stdout": ""}, command="pytest", run_in_background=True)
    assert (len(claude.notes("error")), claude.notes("file-change")) == (1, ["cart.py"])
    claude.shell("pytest", "ERROR: logged on purpose\n4 passed")
    assert claude.notes("error") == []


@pytest.mark.parametrize(
    ("command", "output", "fixed"),
    [
        ("pytest > out.log 2>&1; echo $?", "1", False),
        ("pytest > out.log 2>&1; echo status=$?", "status=0", True),
        ("pytest 2>&1 | head -5", "collected 4 items\n\ntests/a.py F...", False),
        ("pytest | tail -1", "3 passed, 1 error in 0.1s", False),
        ("pytest | tail -1", "=== 4 passed in 0.1s ===", True),
        ("pytest > out.log || true", "", False),
        ("pytest > out.log &", "", False),
        ("(pytest) | wc -l", "9", False),
        ("pytest > out.log && cd docs; ls", "", False),
        ("pytest > out.log; mypy", "Success: no issues found", False),
        ("pytest > out.log &&\n echo done\n", "done", True),
    ],
)
def test_a_hidden_status_settles_an_error_only_if_a_pass_shows(claude, command, output, fixed):
    claude.fail("pytest", FAILURE)
    claude.shell(command, output)
    assert (not claude.notes("error")) == fixed


@pytest.mark.parametrize(
    ("command", "reported"),
    [("cd ./back/ && npm test", ""), ("npm test", "back"), ("cd back && npm test", "back")],
)
def test_an_error_is_settled_only_in_its_folder(claude, scratch, monkeypatch, command, reported):
    (scratch.project / "back").mkdir()
    monkeypatch.setenv("CLAUDE_PROJECT_DIR", str(scratch.project))
    claude.fail("cd back && npm test", FAILURE)
    claude.shell("cd front && npm test", "3 passed")
    claude.shell("npm test", "3 passed")
    assert len(claude.notes("error")) == 1
    call = {"tool_name": "Bash", "tool_input": {"command": command}}
    claude.send("PostToolUse", **call, cwd=str(scratch.project / reported))
    assert claude.notes("error") == []


def test_codex_exit_codes_come_from_its_transcript(hook, claude, scratch):
    item = {"id": "call_7", "exit_code": 2, "aggregated_output": "no rule for all"}
    transcript = scratch.root / "rollout.jsonl"
    transcript.write_text(f"call_7 {{\n{json.dumps({'payload': {'item': item}})}\n", "utf-8")
    call = {"tool_name": "Bash", "tool_input": {"command": "make"}, "tool_use_id": "call_7"}
    hook(
        "codex", "PostToolUse", {"session_id": "first", "transcript_path": str(transcript), **call}
    )
    assert claude.notes("error") == ["`make`: no rule for all"]


def test_a_failed_edit_is_no_change_and_is_settled_by_the_next(claude):
    call = {"tool_name": "Edit", "tool_input": {"file_path": "a.py"}}
    claude.send("PostToolUseFailure", **call, error="String not found")
    assert (claude.notes("error"), claude.notes("file-change")) == (
        ["Edit a.py: String not found"],
        [],
    )
    claude.send("PostToolUse", **call)
    assert (claude.notes("error"), claude.notes("file-change")) == ([], ["a.py"])


def test_a_task_list_replaces_the_one_before_unless_a_subagent_wrote_it(claude):
    def todos(**statuses):
        return [{"content": title, "status": status} for title, status in statuses.items()]

    claude.use("TodoWrite", todos=todos(parse="pending", dropped="pending"))
    claude.use("TodoWrite", todos=todos(parse="completed", print="in_progress"))
    own = {"todos": todos(explore="pending")}
    claude.send("PostToolUse", tool_name="TodoWrite", tool_input=own, agent_id="a1")
    assert claude.notes("task") == ["print"]


def test_tasks_made_one_by_one_are_closed_by_number(claude):
    for number, subject in enumerate(["parse", "print"], 1):
        claude.use("TaskCreate", {"task": {"id": str(number)}}, subject=subject, description="...")
    claude.use("TaskUpdate", taskId="1", status="completed")
    claude.use("TaskUpdate", taskId="2", status="in_progress")
    assert claude.notes("task") == ["print"]


@pytest.mark.parametrize(
    ("command", "kind", "notes"),
    [
        ("git -C . checkout -b fix", "git", ["git -C . checkout -b fix"]),
        ("git status && git log -3", "git", []),
        ("uv pip install httpx", "environment", ["uv pip install httpx"]),
        ("sed -i 's/a/b/' x.py && echo 1 >> y.txt 2>/dev/null", "file-change", ["x.py", "y.txt"]),
        ("cat > new.py <<'END'\nif a > b: print(\"it's\")\nEND", "file-change", ["new.py"]),
        ("cd pkg && sed -i s/a/b/ a.py ../b.py", "file-change", ["pkg/a.py", "b.py"]),
        ("sed -i '' -e s/a/b/ -e s/c/d/ a.py b.py", "file-change", ["a.py", "b.py"]),
        ("(cd pkg && touch a.py); touch b.py", "file-change", ["pkg/a.py", "b.py"]),
        ("cd /tmp/elsewhere && touch a.py", "file-change", []),
        ("git mv a.py b.py && git -C pkg rm -f c.py", "file-change", ["a.py", "b.py", "pkg/c.py"]),
        ("git rm --cached a.py", "file-change", []),
        ("if [[ 3 > 2 ]]; then echo $(( 5 > 3 )) > n; fi;((4 > 1))", "file-change", ["n"]),
        ("grep '>' page.html", "file-change", []),
        ("grep -c '>title' page.html", "file-change", []),
    ],
)
def test_what_a_command_did_is_noted(claude, command, kind, notes):
    claude.shell(command)
    assert claude.notes(kind) == notes


def test_the_other_kinds_are_noted(claude):
    patch = "*** Begin Patch\n*** Update File: a.py\n@@\n+x\n*** Add File: b.py\n*** End Patch"
    claude.use("apply_patch", "Done", command=patch)
    claude.use("Read", file_path="api/AGENTS.md")
    claude.use("ExitPlanMode", plan="1. Parse\n2. Print")
    claude.use("Skill", skill="review")
    claude.use("Agent", {"content": [{"type": "text", "text": "In db.py"}]}, description="Find it")
    claude.use("AskUserQuestion", {"answers": {"Which store?": "SQLite"}})
    claude.use(
        "mcp__ctx-gateway__tracker__list", "Stored as source r_abcdefgh23: ...", state="open"
    )
    claude.say("See https://example.com/spec, and acme/shop#12.")
    expected = {
        "file-change": ["a.py", "b.py"],
        "file-read": ["api/AGENTS.md"],
        "rule": ["api/AGENTS.md"],
        "plan": ["1. Parse\n2. Print"],
        "skill": ["review"],
        "subagent": ["Find it → In db.py"],
        "decision": ["Which store? → SQLite"],
        "mcp-call": ['tracker__list {"state": "open"} → r_abcdefgh23'],
        "handle": ['r_abcdefgh23 tracker__list {"state": "open"}'],
        "reference": ["https://example.com/spec", "acme/shop#12"],
    }
    assert {kind: claude.notes(kind) for kind in expected} == expected


def test_no_secret_reaches_the_disk(claude, scratch, policy, monkeypatch):
    token, declared = "ghp_" + "a1B2" * 9, "plain-looking-value"
    monkeypatch.setenv("TRACKER_TOKEN", declared)
    policy('[upstreams.t]\ncommand = "t"\nenv = { TRACKER_TOKEN = "${TRACKER_TOKEN}" }')
    claude.say(f"Always log in with {token}, or {declared}. See https://me:hunter22@example.com/")
    claude.shell(f"export GH={token}")
    claude.fail("deploy --password hunter22", f"error: {'x' * 180} {token} was refused")
    claude.use("mcp__db__connect", "ok", options={"api_key": "hunter22"}, note=token)
    claude.use("TodoWrite", todos=[{"content": f"Revoke {token}", "status": "pending"}])
    stored = b"".join(file.read_bytes() for file in scratch.data.rglob("*") if file.is_file())
    assert b"Always log in with" in stored
    assert [s for s in (token[:10], declared, "hunter22") if s.encode() in stored] == []


def test_capture_can_be_turned_off(claude, policy):
    policy("hooks.capture = false")
    claude.say("Never write this down.")
    assert claude.notes(None) == []


def test_eviction_takes_the_least_important_and_oldest_first(scratch):
    with open_store(scratch.places).sessions.updating("s") as session:
        for kind, key in [("quote", "c"), ("user-prompt", "early"), ("user-prompt", "last")]:
            session.add(Note(kind, key, key))
        session.add(Note("task", "finished", "finished", settled=True))
        for kind, key in [("file-read", "r1"), ("file-read", "r2"), ("decision", "d")]:
            session.add(Note(kind, key, key))

        def kept(count):
            session.evict(keep=count)
            return [note.key for note in session.notes()]

        assert kept(6) == ["c", "early", "last", "finished", "r2", "d"]
        assert kept(4) == ["c", "early", "last", "d"]
        assert kept(2) == ["c", "last"]


def test_an_interrupted_command_neither_fails_nor_fixes_anything(claude):
    claude.fail("pytest tests/a.py", "FAILED tests/a.py::test_one")
    call = {"tool_name": "Bash", "tool_input": {"command": "pytest"}}
    claude.send("PostToolUseFailure", **call, error="Interrupted by user", is_interrupt=True)
    [error] = claude.notes("error")
    assert "test_one" in error


def test_clearing_generated_folders_changes_no_file(claude):
    claude.shell("rm -rf web/node_modules src/old.py")
    assert claude.notes("file-change") == ["src/old.py"]
