"""Each mechanism against scratch files and listeners of our own on loopback."""

import socket
from pathlib import Path

import pytest

from policies import model
from policies.errors import UserError
from sandbox import confinement
from sandbox.confinement import bubblewrap, landlock, seatbelt
from sandbox.confinement.boundary import Boundary
from sandbox.scripts import trial


def write(path, text="original"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")
    return path


def read(path):
    return path.read_text(encoding="utf-8")


def test_ordinary_work_is_possible(mechanism, run, places, tmp_path):
    write(places.project / ".claude/settings.json", "{}")
    code = f"""set -e
        mkdir new; echo a > new/a; mv new/a b; echo c > .claude/notes
        echo d > "$TMPDIR/d"; echo e > ~/.cache/e; echo f > '{tmp_path}/f'; echo > /dev/null
        cat b .claude/notes "$TMPDIR/d" ~/.cache/e '{tmp_path}/f' > /dev/stdout"""
    assert run(code, writable=(str(tmp_path),)) == ("a\nc\nd\ne\nf\n", "", 0, None)
    assert read(places.project / "b") == "a\n"


@pytest.mark.parametrize("action", ["echo x > {}", "rm {}", "echo x > {}.new", "echo x > link"])
def test_nothing_is_written_elsewhere(mechanism, run, places, tmp_path, action):
    outside = write(tmp_path / "outside")
    (places.project / "link").symlink_to(outside)
    assert run(action.format(outside)).code != 0
    assert [read(path) for path in tmp_path.iterdir()] == ["original"]


def test_writable_never_opens_the_policy_the_data_or_settings(mechanism, run, places):
    settings = write(Path.home() / ".claude/settings.json", "{}")
    files = [write(places.user_policy), write(places.data / "trusted"), settings]
    free = write(Path.home() / "notes")
    code = "".join(f"echo x >> '{path}'; rm -f '{path}';" for path in files)
    run(f"{code} mv ~/.claude ~/moved; echo x >> ~/notes", writable=(str(Path.home().parent),))
    assert [read(path) for path in (*files, free)] == ["original", "original", "{}", "originalx\n"]


@pytest.mark.parametrize(
    "action",
    [
        "echo x > .claude/settings.json",
        "rm ctx-gateway.toml",
        "echo x > new; mv new ctx-gateway.toml",
        "mv .claude old && mkdir .claude && echo x > .claude/settings.json",
    ],
)
def test_the_projects_settings_stay_as_they_were(mechanism, run, places, action):
    files = [write(places.project / n, "{}") for n in (".claude/settings.json", "ctx-gateway.toml")]
    ran = run(action)
    assert [read(path) for path in files] == ["{}", "{}"]
    assert "was undone" in ran.interruption if mechanism is landlock else ran.code != 0


@pytest.mark.parametrize(
    "action",
    [
        "mkdir .cursor; echo x > .cursor/hooks.json",
        "mkdir mine; echo x > mine/hooks.json; ln -s mine .cursor",
        "mkdir mine; echo x > mine/hooks.json; mv mine .cursor; sleep 600",
    ],
)
def test_no_new_settings_file_remains(mechanism, run, places, action):
    ran = run(action)
    assert not (places.project / ".cursor/hooks.json").exists()
    assert ran.code or ".cursor" in ran.interruption


def test_a_change_that_is_undone_is_kept(mechanism, start, places):
    process = start("sleep 600").process
    write(places.project / ".mcp.json", "the user's own")
    process.ended.wait()
    [kept] = places.store.glob("rejected/*/*")
    assert read(kept) == "the user's own"
    assert str(kept.parent) in process.interruption


def test_denied_files_and_tokens_cannot_be_read(mechanism, run, places):
    secrets = [places.project / ".env", places.project / "keys/a", Path.home() / ".ssh/id"]
    secrets += [places.data / "tokens/tracker.json", places.user_policy.parent / "secrets/a.env"]
    for path in secrets:
        write(path, "hidden")
    write(places.project / "src/open", "visible")
    deny = ("Read(**/.env*)", "Read(./keys/a)", "Read(~/.ssh/**)")
    cat = "cat src/open " + " ".join(f"'{path}'" for path in secrets)
    assert run(cat, deny=deny).stdout == "visible"
    assert "PermissionError" in run("open('.env').read()", "python", deny=deny).stderr

    run("ln .env copy; mv .env moved; mv keys other; echo y > src/new", deny=deny)
    assert run("cat copy moved other/a src/new", deny=deny).stdout == "y\n"


@pytest.mark.parametrize("kind", [socket.SOCK_STREAM, socket.SOCK_DGRAM], ids=["tcp", "udp"])
def test_the_network_can_be_cut(mechanism, run, kind):
    with socket.socket(type=kind) as listener:
        listener.bind(("127.0.0.1", 0))
        listener.settimeout(60)
        if kind == socket.SOCK_STREAM:
            listener.listen()
        code = (
            f"import socket; print('ran'); client = socket.socket(type={int(kind)});"
            f"client.connect({listener.getsockname()}); client.send(b'%s')"
        )
        assert run(code % "cut", "python", network=False).stdout == "ran\n"
        assert run(code % "open", "python").code == 0
        with listener.accept()[0] if kind == socket.SOCK_STREAM else listener as receiver:
            assert receiver.recv(10) == b"open"


def test_call_tool_needs_no_network(mechanism, start, eventually):
    running = start("print(call_tool('up__count', {'n': 1}))", "python", network=False)
    eventually(lambda: running.mailbox.requests.read_bytes().endswith(b"\n"))
    [request] = running.mailbox.collect()
    running.mailbox.answer(request, {"value": request.arguments["n"] + 1})
    running.process.ended.wait()
    assert running.process.stdout.read() == b"2\n"


def test_the_level_in_force_is_stated(mechanism, places):
    level = confinement.level(model.Sandbox())
    assert level.name == mechanism.NAME
    assert set(mechanism.GAPS) < set(level.gaps)
    assert trial(model.Policy(), places) is None


@pytest.mark.parametrize("settings", [{"confinement": "required"}, {"network": False}])
def test_what_cannot_be_enforced_is_refused(run, monkeypatch, settings):
    monkeypatch.setattr(confinement, "MECHANISMS", ())
    assert confinement.level(model.Sandbox()).name == "none"
    assert run("echo unconfined").stdout == "unconfined\n"
    with pytest.raises(UserError, match="Nothing was run"):
        run("echo unconfined", **settings)


def test_confinement_can_be_turned_off(run, tmp_path):
    assert run(f"echo x > '{tmp_path}/a'", confinement="off").code == 0


def test_the_stronger_linux_mechanism_is_preferred():
    if not (bubblewrap.available() and landlock.available()):
        pytest.skip("needs both bubblewrap and Landlock")
    assert confinement.choose(model.Sandbox()) is bubblewrap


def test_a_seatbelt_profile_takes_paths_as_parameters():
    project = Path('/work/a "b")')
    boundary = Boundary(project, (project,), (project / "policy",), (), network=False)
    _, first, second, flag, profile, command = seatbelt.launch(["true"], boundary, project).argv
    assert (first, second) == (f"-DP0={project}", f"-DP1={project}/policy")
    assert (flag, command) == ("-p", "true")
    assert profile.splitlines()[4:7] == [
        '(allow file-write* (subpath (param "P0")))',
        '(deny file-write* (subpath (param "P1")))',
        "(deny network*)",
    ]
