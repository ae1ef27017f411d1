from sandbox.reader.formats.pointers import pointed_offsets, pointed_records


def test_a_word_points_only_where_it_stands_whole_in_any_case():
    text = "modulefinder.py\nfix_renames.py\nfinder.py\nsrc/Names.py\nfind_all.py\n"
    starts = [0, 16, 31, 41, 54]
    assert sorted(pointed_records(text, starts, ["find", "NAME", "py"])) == [3, 4]


def test_a_word_is_found_to_the_end_of_a_long_text_unless_it_is_common():
    text = "İ served order\n" * 200_000 + "refund lost\n"
    assert pointed_offsets(text, ["order", "refund", "serve"]) == [text.index("refund")]
