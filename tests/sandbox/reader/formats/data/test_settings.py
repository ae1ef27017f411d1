from sandbox.reader.formats.choose import parse
from sandbox.reader.formats.pointers import POINTED
from tests.sandbox.reader.formats.reading import column, outline, shown, titles

INI = """\
; The shop's servers

[web]
; Where it listens.
port = 80 ; not 443
;debug = on
hosts = a
    b

[db]
port = 5432
user=ann
"""
SPACED = "".join(
    f"# Explains\n# the limit\n# at length.\n{line}\n\n"
    for line in ("Port 22", "#Banner none", "MaxTries 3", "UseDNS no")
)


def test_a_setting_has_its_section_and_its_comment():
    document = parse(INI)
    assert column(document, "section", "key", "value", "active") == [
        ("web", "port", "80", True),
        ("web", "debug", "on", False),
        ("web", "hosts", "a", True),
        ("db", "port", "5432", True),
        ("db", "user", "ann", True),
    ]
    assert document.records[0].text.startswith("; Where it listens.")
    assert document.records[2].text.endswith("    b")


def test_settings_are_shown_under_their_sections_and_apart_from_those_commented_out():
    *active, commented = shown(parse(INI)).split("\n")
    assert active == ["[web]", "port = 80", "hosts = a", "  b", "[db]", "port = 5432", "user=ann"]
    assert commented.endswith("[web] ;debug = on")


def test_a_key_that_several_sections_have_is_named_with_its_section():
    assert titles(parse(INI))[3:] == ["[db] port = 5432", "user=ann"]


def test_a_space_can_stand_for_the_equals_sign():
    assert titles(parse(SPACED)) == ["Port 22", "#Banner none", "MaxTries 3", "UseDNS no"]


def test_every_family_of_keys_is_begun_and_a_key_that_the_call_names_is_shown():
    families = ("net", "vm", "fs")
    document = parse("".join(f"{name}.key{n} = 1\n" for name in families for n in range(300)))
    view = shown(document)
    assert all(f"{name}.key9 = 1\n" in view for name in families)
    assert view.count("…") == 3
    assert outline(document, "key250")[POINTED] == [f"{name}.key250 = 1" for name in families]


def test_events_and_makefiles_are_not_configuration():
    events = "".join(f"type=CALL id={n}\n" for n in range(20))
    makefile = "".join(f"V{n} = 1\n" for n in range(20)) + "all: a\n\tcc a\n"
    assert (parse(events).format, parse(makefile).format) == ("list", "text")
