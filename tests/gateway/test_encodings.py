"""Bytes read the same whichever way they come in."""

import subprocess
import sys

import pytest

from gateway.editing.settings import SettingsError, SettingsFile
from gateway.tools.knowledge.page_text import text_of
from policies.base.decoding import decode
from policies.file.load import read_policy_file
from sandbox.fetch import FetchedPage
from tests.support.scratch import write
from tests.support.wire import handle_of

TEXT = '# Настройки сервера для поиска по документам\n[upstreams.a]\ncommand = "поиск"\n'


@pytest.mark.parametrize("encoding", ["cp1251", "koi8-r", "utf-8", "utf-8-sig", "utf-16"])
def test_a_cyrillic_file_reads_the_same_on_every_route(scratch, encoding):
    path = scratch.project / "a.toml"
    path.write_bytes(data := TEXT.encode(encoding))
    assert read_policy_file(path).text == TEXT
    assert SettingsFile(path).text == TEXT
    assert (
        text_of(FetchedPage("http://a.example", "text/plain", None, data), reader=None).text == TEXT
    )
    with scratch.serve() as agent:
        assert agent.read_whole(handle_of(agent.call("ctx_index", path=path.name))) == TEXT
        code = "print(ascii(FILE_CONTENT))"
        bound = agent.text("ctx_execute_file", path=path.name, language="python", code=code)
        assert bound.startswith(ascii(TEXT))


def test_settings_are_written_in_their_own_encoding_or_not_at_all(tmp_path):
    (tmp_path / "a.toml").write_bytes(TEXT.encode("cp1251"))
    file = SettingsFile(tmp_path / "a.toml")
    file.put(("upstreams", "a", "cwd"), "папка")
    assert file.encoded() == f'{TEXT}cwd = "папка"\n'.encode("cp1251")
    file.put(("upstreams", "a", "cwd"), "設定")
    with pytest.raises(SettingsError, match="UTF-8"):
        file.encoded()


@pytest.mark.parametrize(
    "text", ["price: £5\n", "très déçu à Noël, où ça?\n", "x = 1\n" * 900 + "# Jürgen\n"]
)
def test_a_few_western_accents_are_not_taken_for_another_script(text):
    assert decode(text.encode("cp1252")) == (text, "cp1252", True)


@pytest.mark.parametrize("text", ["", "┏━┳┓", "→ ✓ ✓ ✓", '# coding: latin-1\nx = "é"', "a\0b\0"])
def test_valid_utf8_is_never_read_as_anything_else(text):
    assert decode(text.encode()) == (text, "utf_8", False)


def test_utf8_with_a_damaged_byte_is_not_misread_in_silence():
    assert decode("Zahlung für Müller\n".encode() * 50 + b"\xe9\n").notice


def test_a_stray_byte_in_settings_does_not_lift_a_rule(scratch):
    write(scratch.project / "Gehälter/a.txt", "secret")
    rules = '"permissions": {"deny": ["Read(./Gehälter/**)"]}'.encode()
    write(scratch.home / ".claude/settings.json").write_bytes(b'{"note": "it\x92s", %b}' % rules)
    with scratch.serve() as agent:
        assert agent.call("ctx_index", path="Gehälter/a.txt")["isError"]


def test_a_reply_names_an_encoding_that_was_guessed_and_no_other(scratch):
    (scratch.project / "old.txt").write_bytes(TEXT.encode("cp1251"))
    (scratch.project / "new.txt").write_bytes(TEXT.encode("utf-16"))
    with scratch.serve() as agent:
        folder = agent.text("ctx_index", path=".")
        assert ("cp1251" in folder, "old.txt" in folder, "new.txt" in folder) == (True, True, False)
        for tool, rest in [
            ("ctx_index", {}),
            ("ctx_execute_file", {"language": "sh", "code": ":"}),
        ]:
            assert "cp1251" in agent.text(tool, path="old.txt", **rest)
            assert "utf" not in agent.text(tool, path="new.txt", **rest).lower()
    page = FetchedPage("http://a.example", "text/plain", None, TEXT.encode("cp1251"))
    assert "cp1251" in text_of(page, reader=None).notices[0]


def test_settings_in_unicode_are_read_without_loading_the_detector():
    code = (
        "import sys; from policies.base.files import settings_text; "
        "settings_text(b'caf\\xc3\\xa9'); print('charset_normalizer' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"
