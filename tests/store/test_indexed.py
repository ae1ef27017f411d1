from pathlib import Path

from store.indexed import IndexedFolder
from store.sources import Origin


def test_a_folder_is_its_owners_and_lasts_as_long_as_its_files(store):
    indexed, path = store.indexed, Path("/docs/a.md")
    indexed.put(b"a", "words", Origin("ctx_index", "docs:a.md"), path, "stamp")
    folder = IndexedFolder("docs", "/docs", {}, "", False, {}, [indexed.mark_of(path)], 0)
    indexed.put_folder(folder._replace(beyond=1))
    indexed.put_folder(folder)
    indexed.forget_folders_without_files()
    assert indexed.folders() == [folder]
    assert store.of("ada").indexed.folders() == []

    indexed.drop(indexed.files())
    assert [folder.seen for folder in indexed.folders()] == [[]]
    indexed.forget_folders_without_files()
    assert indexed.folders() == []
