import csv
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from veilface import InvalidInputError
from veilface.evaluation import FaceSet
from veilface.evaluation.groups import read_groups
from veilface.evaluation.pairs import read_pairs

PAIRS = "2\t1\nAda\t1\t2\nAda\t1\tBob\t3\nCy\t1\t4\nCy\t2\tDi\t1\n"
noise = st.binary(max_size=60) | st.lists(
    st.sampled_from([*'\t,;"\n\r #0\0²', "1", "2", "Ada", "Bob", "name,group\n"]), max_size=30
).map(lambda parts: "".join(parts).encode())


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("files") / "file"

    def save(content):
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


@given(
    st.sampled_from(["\t", " ", "   ", ",", "; "]),
    st.sampled_from(["\n", "\r\n", "\r", " \n\n", "\t\t\n", "\n# a note\n"]),
    st.sampled_from(["", "\ufeff"]),
)
def test_pairs_read_alike_however_they_were_saved(saved, separator, ending, mark):
    assert read_pairs(saved(mark + PAIRS.replace("\t", separator).replace("\n", ending))) == [
        (("Ada", 1), ("Ada", 2), 0),
        (("Ada", 1), ("Bob", 3), 0),
        (("Cy", 1), ("Cy", 4), 1),
        (("Cy", 2), ("Di", 1), 1),
    ]


@pytest.mark.parametrize("header", ["", "6\n"])
def test_pairs_without_folds_are_dealt_to_ten(saved, header):
    pairs = read_pairs(saved(header + "Ada 1 2\n" * 6 + "Ada 1 Bob 1\n" * 6))
    assert [pair.fold for pair in pairs] == [*range(10), 0, 1]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (PAIRS + "Ada\t1\t3\n", "declares 4 pairs, but lists 5"),
        ("Ada 1 2\nAda one Bob 2", "line 2: expected"),
        ("Ada 1 1", "line 1: it pairs a photo with itself"),
        ("Ada 1 2", "pairs of two people"),
        ("", "pairs of two people"),
        (PAIRS.encode("utf-16"), "not UTF-8"),
    ],
)
def test_bad_pairs_name_the_cause(saved, content, cause):
    with pytest.raises(InvalidInputError, match=cause):
        read_pairs(saved(content))


@given(noise)
def test_any_file_is_read_or_refused_by_name(saved, content):
    path = saved(content)
    for read in (read_pairs, lambda path: read_groups(path, ["Ada", "Bob"])):
        try:
            outcome = bool(read(path))
        except InvalidInputError as error:
            outcome = str(path) in str(error)
        assert outcome


def test_the_photos_of_pairs_are_found_in_the_folder_or_one_below(saved, site):
    for folder in (site, site.parent):
        faces = FaceSet.read(folder, saved(PAIRS))
        assert faces.central
        assert [faces.photos[photo] for photo in faces.pairs.second[:2]] == [
            site / "Ada" / "Ada_0002.pgm",
            site / "Bob" / "Bob_0003.pgm",
        ]
    with pytest.raises(InvalidInputError, match="none of the pairs' photos"):
        FaceSet.read(site, saved("Eve 1 2\nEve 1 Fay 1"))


@given(
    st.text('ab ,;"é夜', min_size=1).map(lambda text: " ".join(text.split())).filter(bool),
    st.sampled_from(",;\t|"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_groups_read_as_a_spreadsheet_wrote_them(saved, group, delimiter, quoting):
    rows = [
        ["Staff"],
        [],
        ["Group", "id", "Name"],
        [group, 1, "Ada"],
        ["x", 2, "Ada"],
        ["", "", ""],
    ]
    with saved("").open("w", newline="", encoding="utf-8-sig") as file:
        csv.writer(file, delimiter=delimiter, quoting=quoting).writerows([*rows, ["x", 3, "Eve"]])
    found = read_groups(Path(file.name), ["Ada", "Bob"])
    assert found == {group: {"Ada"}, "x": {"Ada"}, "no group": {"Bob"}}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("Ada,day", "no header"),
        ("name,group\nEve,day", "none of the people, such as Ada"),
        ("name,group\nAda,day,night", "line 2: it has more cells"),
        ("name,group\n,day", "line 2: a name cannot be empty"),
        ("name,group\n" + "".join(f"Ada,{n}\n" for n in range(101)), "the most is 100"),
    ],
)
def test_bad_groups_name_the_cause(saved, content, cause):
    with pytest.raises(InvalidInputError, match=cause):
        read_groups(saved(content), ["Ada", "Bob"])


def test_odd_spaces_do_not_split_a_group_or_lose_a_person(saved):
    path = saved("person,group\nAda\u00a0L,day  shift\n Bob ,day\u00a0shift\n")
    assert read_groups(path, ["Ada L", "Bob"]) == {"day shift": {"Ada L", "Bob"}}
