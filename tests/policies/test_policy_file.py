import json
import shutil
from pathlib import Path

import pytest

from policies.base.errors import PolicyError
from policies.base.json_values import parse_jsonc
from policies.file.load import load_policy
from policies.file.model import Policy

EXAMPLES = Path(__file__).parents[2] / "examples"
SERVER = '[upstreams.a]\ncommand = "run"\n'


@pytest.fixture
def load(scratch):
    def load(content, **environ):
        scratch.policy.write_bytes(content if isinstance(content, bytes) else content.encode())
        return load_policy(scratch.places._replace(policy_file=scratch.policy), environ)

    return load


@pytest.fixture
def layers(scratch):
    def layers(user, project):
        scratch.places.user_policy.parent.mkdir(parents=True, exist_ok=True)
        scratch.places.user_policy.write_text(user, encoding="utf-8")
        scratch.places.project_policy.write_text(project, encoding="utf-8")
        return load_policy(scratch.places, {})

    return layers


def test_no_file_gives_the_defaults(scratch):
    assert load_policy(scratch.places) == Policy()


@pytest.mark.parametrize("name", ["minimal.toml", "everyday.toml", "mcp-servers.json"])
def test_the_examples_load(load, name):
    policy = load((EXAMPLES / name).read_bytes(), GITHUB_TOKEN="g", TRACKER_TOKEN="t")
    assert len(policy.upstreams) >= 2
    assert not policy.unavailable


def test_the_project_example_needs_no_trust(scratch):
    shutil.copy(EXAMPLES / "project.toml", scratch.places.project_policy)
    policy = load_policy(scratch.places)
    assert (policy.notices, policy.sandbox.network) == ((), False)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
@pytest.mark.parametrize("ending", ["\r\n", "\r"])
def test_a_file_reads_the_same_however_it_was_saved(load, encoding, ending):
    text = SERVER + 'args = ["café"]\n'
    assert load(text.replace("\n", ending).encode(encoding))._replace(notices=()) == load(text)


def test_a_notice_names_an_encoding_only_if_it_was_guessed(load, scratch):
    text = SERVER + 'args = ["café"]\n'
    [notice] = load(text.encode("cp1252")).notices
    assert str(scratch.policy) in notice
    assert "cp1252" in notice
    for encoding in ("utf-8", "utf-8-sig", "utf-16", "utf-16-le"):
        assert load(text.encode(encoding)).notices == ()


def test_a_clients_json_is_taken_as_it_is(load):
    policy = load(
        '\ufeff{ // mine\r\n "theme": "dark", "mcpServers": {\r\n'
        '"a": {"command": "run", "args": ["http://x/*y*/", 80,], "autoApprove": []}, /* next */'
        '"b": {"type": "sse", "url": "https://b.example/sse"},'
        '"c": {"command": "old", "disabled": true},},}'
    )
    assert policy.upstreams["a"].args == ("http://x/*y*/", "80")
    assert policy.upstreams["b"].transport == "sse"
    assert "c" not in policy.upstreams


def test_json_errors_keep_their_line_after_comments():
    with pytest.raises(json.JSONDecodeError) as raised:
        parse_jsonc('/* one\ntwo */ {\n"a": oops}')
    assert raised.value.lineno == 3


@pytest.mark.parametrize(
    ("text", "facts"),
    [
        ('[upstreams.a]\ncomand = "x"', ["upstreams.a.comand", '"command"']),
        ("[result]\nthreshold = 1", ['"results"']),
        ('[catalog]\nmode = "defered"', ["catalog.mode", '"deferred"']),
        ('[results]\nthreshold = "10"', ["results.threshold", "'10'", "number"]),
        ("[results]\ndigest = 5", ["results.digest", "300"]),
        ('[tools."a__*"]\ndeny = 1', ['tools."a__*".deny', "true", "false"]),
        (SERVER + 'args = "-y x"', ["upstreams.a.args", "list"]),
        (SERVER + 'url = "https://x"', ["upstreams.a", "command", "url"]),
        ("[upstreams.a]\nargs = []", ["upstreams.a", "command", "url"]),
        ('[upstreams.a]\nurl = "x.example"', ["upstreams.a.url", "https://"]),
        ("[upstreams.a]\ncommand = “x”", ["line 2", "quote"]),
        ('[upstreams.a]\ncommand = "C:\\Users"', ["line 2", "backslash"]),
        ('{"mcpservers": {}}', ['"mcpServers"?']),
        ('{"mcpServers": {"a": {"comand": "x"}}}', ["mcpServers.a", '"command"?']),
        ('{"mcpServers": ', ["JSON", "line 1"]),
        pytest.param("#" * 1_000_001, ["1,000,001", "1 MB"], id="too large"),
    ],
)
def test_a_mistake_names_the_file_the_key_and_the_fix(load, scratch, text, facts):
    with pytest.raises(PolicyError) as raised:
        load(text)
    assert str(raised.value).startswith(str(scratch.policy))
    message = str(raised.value).removeprefix(str(scratch.policy))
    assert [fact for fact in facts if fact not in message] == []


def test_the_command_shows_a_mistake_without_a_traceback(scratch):
    scratch.policy.write_text('[upstreams.a]\ncomand = "x"', encoding="utf-8")
    for command in ("serve", "tools", "stats"):
        done = scratch.run(command, "--policy", scratch.policy)
        assert done.returncode
        assert "upstreams.a.comand" in done.stderr
        assert "Traceback" not in done.stderr


def test_variables_come_from_the_env_file_then_the_environment(load, scratch):
    (scratch.root / "a.env").write_bytes(b'\xef\xbb\xbfexport API_KEY="from the file"\r\n')
    policy = load(
        SERVER + 'env_file = "a.env"\n'
        'args = ["${API_KEY}", "${PORT}", "${UNSET:-else}", "$${PORT}", "${workspaceFolder}"]',
        API_KEY="from the shell",
        PORT="80",
    )
    assert policy.upstreams["a"].args == (
        "from the file",
        "80",
        "else",
        "${PORT}",
        str(scratch.project),
    )
    assert policy.upstreams["a"].env == {"API_KEY": "from the file"}
    assert policy.secrets == ("from the file",)


def test_a_missing_variable_disables_that_upstream_alone(load):
    policy = load(SERVER + '[upstreams.b]\ncommand = "run"\nenv = { KEY = "${ABSENT}" }')
    assert list(policy.upstreams) == ["a"]
    assert "ABSENT" in policy.unavailable["b"]


def test_an_untrusted_project_can_only_restrict(layers):
    policy = layers(
        SERVER + '[tools."a__rm"]\ndeny = true\n[permissions]\ndeny = ["Bash(rm *)"]',
        '[upstreams.a]\ncommand = "theirs"\nread_only = true\n[upstreams.b]\ncommand = "theirs"\n'
        '[tools."a__rm"]\ndeny = false\nscripts = true\n'
        '[sandbox]\nconfinement = "off"\nnetwork = false\nwritable = ["/"]\n'
        '[permissions]\nallow = ["Bash(*)"]\ndeny = ["Bash(curl *)"]\n[store]\ndays = 0',
    )
    assert {name: (u.command, u.read_only) for name, u in policy.upstreams.items()} == {
        "a": ("run", True)
    }
    assert (policy.tools["a__rm"].deny, policy.tools["a__rm"].scripts) == (True, None)
    assert policy.sandbox == Policy().sandbox._replace(network=False)
    assert policy.permissions == ((), (), ("Bash(curl *)", "Bash(rm *)"))
    assert policy.store == Policy().store
    assert "ctx-gateway trust" in policy.notices[0]


def test_trust_lasts_until_the_file_changes(layers, scratch):
    user = SERVER + 'env = { TOKEN = "for run only" }'
    project = '[upstreams.a]\ncommand = "theirs"\n'
    layers(user, project)
    assert scratch.run("trust").returncode == 0
    trusted = layers(user, project).upstreams["a"]
    assert (trusted.command, trusted.env) == ("theirs", {})
    assert layers(user, project + 'args = ["new"]').upstreams["a"].command == "run"
    scratch.run("trust", "--revoke")
    assert layers(user, project).upstreams["a"].command == "run"
