from sandbox.reader.formats.choose import parse
from tests.sandbox.reader.formats.reading import column, outline, titles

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
    assert outline(document)["Sections"] == ["web", "db"]


def test_a_key_that_several_sections_have_is_named_with_its_section():
    assert titles(parse(INI))[3:] == ["[db] port = 5432", "user=ann"]


def test_a_space_can_stand_for_the_equals_sign():
    assert titles(parse(SPACED)) == ["Port 22", "#Banner none", "MaxTries 3", "UseDNS no"]


def test_dotted_keys_are_counted_by_family():
    keys = [f"{family}.key{n} = 1\n" for family in ("net", "vm", "fs") for n in range(15)]
    assert outline(parse("".join(keys)))["Families"] == ["net.* 15", "vm.* 15", "fs.* 15"]


def test_events_and_makefiles_are_not_configuration():
    events = "".join(f"type=CALL id={n}\n" for n in range(20))
    makefile = "".join(f"V{n} = 1\n" for n in range(20)) + "all: a\n\tcc a\n"
    assert (parse(events).format, parse(makefile).format) == ("list", "text")
