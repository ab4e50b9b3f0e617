import contextlib
import gzip

import pytest
from hypothesis import given
from hypothesis import strategies as st

from seqtools import esprit
from seqtools.errors import InputError
from seqtools.esprit import columns, mothur
from seqtools.esprit.tablereaders import read_otu_tables

DISTANCES = "A B 0.01\nA C 0.015\nB C 0.03\nC D 0.02\n"
TABLE = "otu\tx\ty\no1\t3\t0\no2\t1\t2\no3\t0\t1\n"
SHARED = "label\tGroup\tnumOtus\tO1\tO2\tO3\n0.03\tx\t3\t3\t1\t0\n0.03\ty\t3\t0\t2\t1\n"
LIST = "label\tnumOtus\tO1\tO2\nunique\t2\ta,b;size=4\tc\n0.03\t1\ta,b;size=4,c\n"
COUNTS = "#1,x\t2,y\nRepresentative_Sequence\ttotal\tx\ty\nA\t3\t1,1\t2,2\nB\t1\t2,1\n"


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("readers")

    def save(content, name="file"):
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return folder / name

    return save


def clustered(path, **options):
    otus = esprit.hcluster(path, threads=1, **options)
    return otus.community.names.to_list(), otus.hierarchy.distances.tolist()


@pytest.mark.parametrize(
    "content",
    [
        DISTANCES.replace(" ", "\t").replace("\n", "\r\n"),
        DISTANCES.replace("\n", "\r"),
        DISTANCES.replace(" ", "   ").replace("\n", " \n\n"),
        DISTANCES.replace(" ", ","),
        DISTANCES.replace(" ", ", "),
        DISTANCES.replace(" ", ";").replace(".", ","),
        "\ufeff" + DISTANCES.strip(),
        "Distances of run 7\nfirst second distance\n" + DISTANCES,
        DISTANCES.replace("0.01\n", "1e-2\nB A 0.010\n"),
        gzip.compress(DISTANCES.encode()),
    ],
)
@pytest.mark.parametrize("block", [1 << 20, 60])
def test_distances_as_people_save_them(saved, content, block, monkeypatch):
    monkeypatch.setattr(columns, "_BLOCK_BYTES", block)
    assert clustered(saved(content)) == (list("ABCD"), [0.01, 0.02])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (DISTANCES + "A D\n", "line 5: 'A D' is not two names and a distance"),
        (DISTANCES + "A D 0.1 0.2\n", "line 5"),
        (DISTANCES + "A D nan\n", "line 5"),
        ("A D -0.1\n" + DISTANCES, "line 1"),
        ("A D NA\n" + DISTANCES, "line 1"),
        ("A D\n" + DISTANCES, "line 1"),
        (DISTANCES + "B A 0.02\n", "'A' and 'B' are given two different distances"),
        ("3\nA\nB 0.1\nC 0.1 0.2\n", "PHYLIP"),
        (">r\nACGT\n", "line 1"),
        ("", "holds no distances"),
        (b"\0\1\2", "not UTF-8 text"),
        ("A" * 100_000, "longer than the limit"),
    ],
)
def test_faulty_distances_are_refused(saved, content, message):
    with pytest.raises(InputError, match=message):
        clustered(saved(content))


def test_side_files_add_reads_and_lone_sequences(saved):
    path, names = saved(DISTANCES), saved("A\tA\nB\tB2,B\nC\tC\nD\tD\nE\tE\n", "names")
    groups = saved("A x\nB x\nB2 y\nC y\nD y\nE y\n", "groups")
    table = esprit.hcluster(path, names=names, groups=groups).at(0.02).table
    assert (table.samples, table.to_array().tolist()) == (["x", "y"], [[2, 1], [0, 2], [0, 1]])
    with pytest.raises(InputError, match="names 'C', which is not in"):
        clustered(path, count_table=saved(COUNTS, "counts"))
    with pytest.raises(InputError, match="needs all 6 distances, and only 4"):
        clustered(path, linkage="average")


def test_mothurs_own_layouts(data):
    toy = data / "expected" / "mothur-layouts" / "toy"
    shared = read_otu_tables(f"{toy}.fn.shared")
    listed = read_otu_tables(f"{toy}.fn.list", listed=mothur.read_groups(f"{toy}.groups"))
    for side in (
        {"names": f"{toy}.names", "groups": f"{toy}.groups"},
        {"count_table": f"{toy}.count_table"},
        {"count_table": f"{toy}.full.count_table"},
    ):
        otus = esprit.hcluster(f"{toy}.dist", **side)
        for label in "0.01", "0.05":  # Between these, mothur broke a tie at random.
            tables = otus.at(float(label)).table, shared[label], listed[label]
            assert len({str(sorted(table.to_array().tolist())) for table in tables}) == 1


@pytest.mark.parametrize(
    "content",
    [
        TABLE,
        SHARED,
        SHARED.replace("\t", ",").upper().replace("X", "x").replace("Y", "y"),
        TABLE.replace("\t", ";").replace("\n", "\r\n;;\r\n"),
        TABLE.replace("\t", "  "),
        TABLE.removeprefix("otu\t"),
        '"","x","y"\n"o1",3,0\n"o2",1,2\n"o3",0,1\n',
        '"","Otu1","Otu2","Otu3"\n"x",3,1,0\n"y",0,2,1\n',
        "\t".join(base * 30 for base in "ACG") + "\nx\t3\t1\t0\ny\t0\t2\t1\n",
        "My OTUs, 2024\n\n" + TABLE + "Total\t4\t3\n",
        "# Constructed from biom file\n#OTU ID\tx\ty\ttaxonomy\n"
        "o1\t3.0\t0.0\tk; p\no2\t1.0\t2.0\t\no3\t0\t1\tk\n",
        "otu,total,x,y,taxon\no1,3,3,0,k;p;c\no2,3,1,2,k;p;c\no3,1,0,1,k;p\n",
    ],
)
def test_tables_as_people_save_them(saved, content):
    (table,) = read_otu_tables(saved(content)).values()
    assert (table.samples, table.to_array().tolist()) == (["x", "y"], [[3, 0], [1, 2], [0, 1]])


def test_lists_and_transposed_tables(saved):
    for content in LIST, LIST.replace("Otus", "ASVs"), LIST.split("\n", 1)[1]:
        tables = read_otu_tables(saved(content))
        assert {k: t.totals.tolist() for k, t in tables.items()} == {"unique": [5, 1], "0.03": [6]}
    groups = mothur.read_groups(saved("a x\nb;size=4 y\nc y\n", "groups"))
    assert read_otu_tables(saved(LIST), listed=groups)["0.03"].to_array().tolist() == [[1, 5]]
    assert read_otu_tables(saved(TABLE), samples_as_rows=True)[None].samples == ["o1", "o2", "o3"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (TABLE.replace("\t3", "\t0.75"), "line 2: '0.75' is not a count"),
        (TABLE.replace("\t3", "\t1,000"), "line 2: '1,000' is not a count"),
        (TABLE.replace("\t3", "\t1.000"), "line 2: '1.000' is not a count"),
        (TABLE.replace("\t3", "\t-3"), "line 2"),
        (TABLE.replace("\t2\n", "\n"), "line 3"),
        (TABLE.replace("y", "x"), "repeats the name 'x'"),
        (TABLE.replace("o3", "o1"), "line 4: repeats the name 'o1'"),
        (TABLE + "o4\t1\t1\t1\t1\n", "line 5"),
        (TABLE.split("\n", 1)[1], "no header"),
        ("x\ty\totu\n3\t0\to1\n1\t2\to2\n", "must be the first column"),
        (SHARED[:-3], "line 3: has 2 OTUs, but says 3"),
        (LIST.replace("\tc", "\ta"), "lists 'a' twice"),
        (">r\nACGT\n", "not an OTU table"),
        ('{"id": null}', "BIOM"),
    ],
)
def test_faulty_tables_are_refused(saved, content, message):
    with pytest.raises(InputError, match=message):
        read_otu_tables(saved(content))


@pytest.mark.parametrize(
    ("reader", "content"),
    [
        (clustered, DISTANCES),
        (read_otu_tables, TABLE),
        (read_otu_tables, SHARED),
        (read_otu_tables, LIST),
        (mothur.read_count_table, COUNTS),
        (mothur.read_groups, "a\tx\nb\ty\n"),
        (mothur.read_names, "a\ta,b\nc\tc\n"),
    ],
)
@given(
    edits=st.lists(
        st.tuples(
            st.integers(0, 99),
            st.integers(0, 9),
            st.sampled_from([b"", *(bytes([byte]) for byte in b"\t\n\r ,;\"'#-.09eA\0\xff")]),
        ),
        min_size=1,
        max_size=4,
    )
)
def test_mutated_files_are_read_or_refused(saved, reader, content, edits):
    content = bytearray(content.encode())
    for place, length, replacement in edits:
        place %= len(content) + 1
        content[place : place + length] = replacement
    with contextlib.suppress(InputError):
        assert reader(saved(bytes(content)))
