from concurrent.futures import ThreadPoolExecutor

from policies.file.model import Retention
from store.command_records import CommandRecord

FAILED, PASSED = [CommandRecord("make", "error: \udcff", 2)], [CommandRecord("make", "", 0)]


def test_a_record_is_claimed_once_and_only_by_its_owner(store):
    store.command_records.leave("call", FAILED)
    assert store.of("ada").command_records.claim("call") is None
    assert store.command_records.claim("other") is None
    assert store.command_records.claim("call") == FAILED
    assert store.command_records.claim("call") is None


def test_the_same_variant_is_preferred_and_then_the_newest(store):
    for records, variant in ((FAILED, "a"), ([], "b"), (PASSED, "c")):
        store.command_records.leave("call", records, variant)
    assert [store.command_records.claim("call", v) for v in "axx"] == [FAILED, PASSED, []]


def test_parallel_hooks_each_claim_another(store):
    for code in range(8):
        store.command_records.leave("call", [CommandRecord("make", "", code)])
    with ThreadPoolExecutor(8) as threads:
        claimed = threads.map(store.command_records.claim, ["call"] * 8)
    assert sorted(record.exit_code for (record,) in claimed) == list(range(8))


def test_unclaimed_records_expire_and_are_purged(store, scratch):
    store.command_records.leave("old", FAILED)
    store.command_records.leave("new", FAILED)
    scratch.sql("UPDATE command_records SET time = time - 3600 WHERE call = 'old'")
    assert store.command_records.claim("old") is None
    store.apply_retention(Retention())
    assert scratch.sql("SELECT call FROM command_records") == [("new",)]
    store.purges.execute(store.purges.of_project())
    assert scratch.sql("SELECT call FROM command_records") == []
