"""The table reader: each layout, files as people save them, and bad input."""

import bz2
import gzip
import io
import json
import lzma

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st
from kmeans.twins import as_text
from support import edited, rows

from seqtools import kmeans
from seqtools.errors import InputError
from seqtools.kmeans.reading import matrix, table

pytestmark = pytest.mark.kernels

VALUES = [[1.5, -2, 3], [4, np.nan, 6.25], [7, 8, 0.5]]
PLAIN = "id\ta\tb\tc\nx\t1.5\t-2\t3\ny\t4\tNA\t6.25\nz\t7\t8\t0.5\n"
BODY = PLAIN.partition("\n")[2]
R_SHORT = PLAIN.removeprefix("id\t")


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("reading") / "table"

    def read(content, **options):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return kmeans.read_matrix(path, **options)

    return read


def with_columns(header, cells, text=PLAIN):
    """Insert columns after the ids."""
    first, *rest = (line.replace("\t", "\t{}\t", 1) for line in text.splitlines(keepends=True))
    return first.format(header) + "".join(line.format(cells) for line in rest)


def below_header(lines, text):
    return text.replace("\n", "\n" + lines, 1)


def deeptools(**changes):
    about = {
        "sample_labels": ["s"],
        "sample_boundaries": [0, 3],
        "group_labels": ["up", "down"],
        "group_boundaries": [0, 2, 3],
    }
    lines = (line.replace("\t", "\t0.0\t+\t", 1) for line in BODY.splitlines(keepends=True))
    return f"@{json.dumps(about | changes)}\n" + "".join(f"1\t5\t90\t{line}" for line in lines)


PCL = below_header("EWEIGHT\t\t\t1\t1\t1\n", with_columns("NAME\tGWEIGHT", "7\t1")).replace(
    "NA\t", "\t"
)
LAYOUTS = {
    "tabs": PLAIN,
    "commas": PLAIN.replace("\t", ","),
    "commas and spaces": PLAIN.replace("\t", " , "),
    "semicolons": PLAIN.replace("\t", ";"),
    "decimal commas": PLAIN.replace("\t", ";").replace(".", ","),
    "decimal commas and tabs": PLAIN.replace(".", ","),
    "spaces": PLAIN.replace("\t", "   ").replace("\n", " \n"),
    "all quoted": "".join('"' + line.replace("\t", '","') + '"\n' for line in PLAIN.splitlines()),
    "CRLF and mark": "\ufeff" + PLAIN.replace("\n", "\r\n"),
    "CR": PLAIN.replace("\n", "\r"),
    "no last line end": PLAIN.rstrip(),
    "empty rows": "\n" + PLAIN.replace("\n", "\n\t\t\t\n\n"),
    "trailing separators": PLAIN.replace("\n", "\t\n"),
    "trailing separators in rows": "id\ta\tb\tc\n" + BODY.replace("\n", "\t\n"),
    "empty first column": "".join("\t" + line for line in PLAIN.splitlines(keepends=True)),
    "R": R_SHORT,
    "R with spaces": R_SHORT.replace("\t", " "),
    "empty corner": PLAIN.removeprefix("id"),
    "comments": '# a "note\n#\n' + below_header("# more, 1, 2\n", PLAIN) + "# end\n",
    "commented header": "# by biom\n#" + PLAIN,
    "title": "Results, batch 2\n\n" + PLAIN.replace("\t", ","),
    "padded title": "Results\t\t\t\n" + PLAIN,
    "title nearly as wide": "Results, batch 2, final\n" + PLAIN.replace("\t", ","),
    "other spellings": PLAIN.replace("1.5", "+15E-1")
    .replace("-2", "\u22122")
    .replace("NA", "#N/A"),
    "annotation": with_columns("symbol\tnote\tLength", "TP53\ta b\t100"),
    "statistics": with_columns("baseMean\tpadj", "3.5\t0.01"),
    "limma": with_columns("logFC\tAveExpr\tt\tP.Value\tadj.P.Val\tB", "1\t2\t3\t0.1\t0.2\t-4"),
    "edgeR": with_columns("logFC\tlogCPM\tF\tPValue\tFDR", "1\t2\t3\t0.1\t0.2"),
    "numbers that are no samples": with_columns("hgnc_id\tcluster\tMean", "11998\t2\t3.5"),
    "row numbers": "".join(
        f"{number}\t{line}"
        for number, line in zip(["", 1, 2, 3], PLAIN.splitlines(True), strict=True)
    ),
    "featureCounts": "# Program:featureCounts\n"
    + with_columns("Chr\tStart\tEnd\tStrand\tLength", "1\t5\t9\t+\t5").replace("id", "Geneid"),
    "htseq": PLAIN + "__no_feature\t9\t9\t9\n__ambiguous\t1\t1\t1\n",
    "total": PLAIN + "Total\t9\t9\t9\n",
    "salmon": with_columns("gene_name", "7").replace("id", "gene_id"),
    "GCT 1.2": "#1.2\n3\t3\n" + with_columns("Description", "12"),
    "GCT 1.3": "#1.3\n3\t3\t1\t2\n"
    + below_header("dose\tna\t1\t2\t3\ncell\tna\tp\tq\tr\n", with_columns("rank", "4")),
    "PCL": PCL,
    "CDT": below_header(
        "AID\t\t\t\tARRY0X\tARRY1X\tARRY2X\n",
        "".join(
            f"{gid}\t{line}"
            for gid, line in zip(
                ["GID", "EWEIGHT", "GENE1X", "GENE2X", "GENE0X"],
                PCL.replace("EWEIGHT", "").splitlines(keepends=True),
                strict=True,
            )
        ),
    ),
}


@pytest.mark.parametrize("chunk", [7, 1 << 20])
@pytest.mark.parametrize("name", LAYOUTS)
def test_each_layout_gives_the_same_table(read, name, chunk, monkeypatch):
    monkeypatch.setattr(matrix, "CHUNK_BYTES", chunk)
    found = read(LAYOUTS[name])
    assert (found.ids, found.columns) == (list("xyz"), list("abc"))
    np.testing.assert_array_equal(found.values, VALUES)


def test_public_files_are_read_as_expected(data):
    folder = data / "matrix-formats"
    for expected in rows(folder / "EXPECTED.tsv"):
        if expected["rows"] == "0":
            with pytest.raises(InputError, match=r"RNA-seq they are usually in .* supplementary"):
                kmeans.read_matrix(folder / expected["file"])
            continue
        found = kmeans.read_matrix(folder / expected["file"])
        assert found.values.shape == (int(expected["rows"]), int(expected["cols"]))
        assert found.ids[0] == expected["first_row_id"]
        assert np.isnan(found.values).sum() == int(expected["missing"])
        if expected["first_col"]:
            assert found.columns[0] == expected["first_col"]
            assert found.columns[-1] == expected["last_col"]


def test_geo_tables(read):
    begin, end = (
        "!Series_title\t1\t2\t3\n!series_matrix_table_begin\n",
        "!series_matrix_table_end\n",
    )
    header = '"ID_REF"\t"GI"\t"GSM1"\t"GSM2"\t"GSM3"\n'
    found = read(f"{begin}{header}1\t77\t1\t2\t3\n2\t78\t4\tnull\t6\n{end}")
    assert (found.ids, found.columns) == (["1", "2"], ["GSM1", "GSM2", "GSM3"])
    with pytest.raises(InputError, match="supplementary files"):
        read(begin + header + end)


def test_deeptools_matrix(read):
    found = read(deeptools())
    assert (found.ids, found.columns) == (list("xyz"), ["s:1", "s:2", "s:3"])
    assert dict(found.annotations)["group"] == ["up", "up", "down"]
    np.testing.assert_array_equal(found.values, VALUES)


def test_deeptools_values_without_regions(read):
    header = "#up:1\t#down:1\n#downstream:20\tupstream:0\nup:1\tdown:1\ts\ts\tt\tt\n"
    found = read(header + "0\t1\t2\t3\n4\tnan\t0\t1\n")
    assert (found.layout, found.columns) == (table.DEEPTOOLS, ["s:1", "s:2", "t:1", "t:2"])
    np.testing.assert_array_equal(found.values, [[0, 1, 2, 3], [4, np.nan, 0, 1]])


def counts(first_cells, header="", columns=4):
    values = np.random.default_rng(0).poisson(5, (len(first_cells), columns))
    lines = ("\t".join(map(str, [a, *row])) for a, row in zip(first_cells, values, strict=True))
    return header + "\n".join(lines)


@pytest.mark.parametrize(
    ("text", "first_id", "shape", "first_column"),
    [
        (BODY, "x", (3, 3), "column2"),
        ("gene0\t1\t2\t3\n" + BODY, "gene0", (4, 3), "column2"),
        ("SET\t1\t2\t3\n" + BODY, "SET", (4, 3), "column2"),
        ("S,G2,M\n1.5,2,3\n4,5,6\n", "1", (2, 3), "S"),
        ("id,a,b,c\n" + "x,NA,NA,NA\n" * 300 + "y,1,2,3\n", "x", (301, 3), "a"),
        ("#" + BODY, "#x", (3, 3), "column2"),
        ("1.5 2 3\n4 5 6\n", "1", (2, 3), "column1"),
        ("# a b c\n1.5 2 3\n4 5 6\n", "1", (2, 3), "a"),
        ("a,b,c\n1.5,2,3\n4,5,6\n", "1", (2, 3), "a"),
        ("gene\t0\t10\t20\n" + BODY, "x", (3, 3), "0"),
        ("0\t10\t20\n" + BODY, "x", (3, 3), "0"),
        ("strain\t5\t0\t20\n" + BODY * 4, "x", (12, 3), "5"),
        ("w\t0\t0\t0\n" + BODY * 4, "w", (13, 3), "column2"),
        ("chr1\t0\t50\t1\t2\t3\nchr1\t50\t99\t4\t5\t6\n", "chr1", (2, 3), "column4"),
        ("chr1\t0\t50\tp\t9\t+\t1\t2\t3\nchr1\t50\t99\tq\t7\t-\t4\t5\t6\n", "p", (2, 3), "column7"),
        (
            counts([f"2\t{start}\t{start + 9}" for start in range(0, 200, 10)]),
            "2",
            (20, 4),
            "column4",
        ),
        (counts(sorted(map(str, range(1, 200, 7)))), "1", (29, 4), "column2"),
        (counts(["x"] * 3, "tracking_id\t103\t101\t107\t102\n"), "x", (3, 4), "103"),
        (counts(["1\t71", "2\t5", "3\t300"], "\tgene\ta\tb\tc\td\n"), "71", (3, 4), "a"),
        (counts(["x\t1", "y\t2", "z\t3"], "gene\tX\ta\tb\tc\td\n"), "x", (3, 4), "a"),
        ("gene\tpadj\tX\tB\tF\n" + BODY.replace("\n", "\t1\n"), "x", (3, 3), "X"),
        ("gene\tstart\tmid\tend\n" + BODY, "x", (3, 3), "start"),
        (counts(range(7, 40), "n\ta\tb\tc\td\n"), "7", (33, 4), "a"),
        (counts([71, 5, 300], "Entrez ID\ta\tb\tc\td\n"), "71", (3, 4), "a"),
        (counts(["007", "5", "30"], "n\ta\tb\tc\td\n"), "007", (3, 4), "a"),
        (counts([3, 5, 3, 5, 4], "n\ta\tb\tc\td\n"), "1", (5, 5), "n"),
        (counts([71, 5, 300], "s0\ts1\ts2\ts3\ts4\n"), "1", (3, 5), "s0"),
    ],
)
def test_header_and_ids_are_told_from_data(read, text, first_id, shape, first_column):
    found = read(text)
    assert (found.ids[0], found.values.shape, found.columns[0]) == (first_id, shape, first_column)


def test_ids_and_annotation_stay_as_typed(read):
    ids = ["007", "1-Mar", "NA", "x", "x", "1e5", "#3", "5' end", 'a"b', "é", ""]
    found = read("id,symbol,a,b,c\n" + "".join(f"{name},{name},1,2,3\n" for name in ids))
    assert found.ids == ids and found.annotations == [("symbol", ids)]


LONG = PLAIN + BODY * 200


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (PLAIN.replace("6.25", "oops"), "line 3, column 'c': 'oops' is not a plain number"),
        (PLAIN.replace("1.5", "oops"), "line 2, column 'a': 'oops'"),
        (LONG + "w\t1\t2..\t3\n", "line 605, column 'b': '2..'"),
        (LONG.replace("\n", "\r\n") + "w\t1\t-\t3", "line 605, column 'b': '-'"),
        (LONG.replace("NA", "n.d.").replace("-2", "n.d."), "line 2, column 'b': 'n.d.'"),
        (with_columns("d", "low", LONG) + "w\t1\t1\t2\t3\n" * 9, "row 1, column 'd': 'low'"),
        (with_columns("d", "5%"), "line 2, column 'd': '5%'"),
        ("1.5,2,3\n4,5,6\noops,1,2\n7.5,1,1\n", "line 3, column 'column1': 'oops'"),
        (PLAIN.replace("1.5", "1,5"), "'1,5' is not a plain number"),
        ('id,a,b,c\nx,"1,234",5,6\ny,7,"12,000",9\n', "thousands or decimals"),
        ("id;a;b;c\nx;1.234;50;6\ny;7;12.000;9\n", "thousands or decimals"),
        (LONG + "w\t1\t2", "line 605: has 3 cells, but the table has 4"),
        (LONG + "w\t1\t2\t3\t4\n", "line 605: has 5 cells"),
        (LONG.replace("\t", " ") + "w 1 2 \n", "line 605: has 3 cells"),
        ("w\t1\t2\n" + BODY, "line 1: has 3 cells"),
        ("id\ta\tb\n" + BODY, "line 1: has 3 cells"),
        ("w\ta\tb\tc\td\n" + BODY, "line 1: has 5 cells"),
        (LONG + PLAIN, "line 605, column 'a': 'a'"),
        (LONG.replace("\n", "\t\n") + "w\t1\t2\t3\t4\n", "line 605: has a value in column 5"),
        ("w\t1\toops\t3\n" + BODY, "line 1: .* 'oops'. Give --header"),
        (counts(["x"] * 30, "strain\t0\t2\t4\t8\t9\t12\n", 6), "line 1: holds rising numbers"),
        (counts([71, 5, 300], "liver\ta\tb\tc\td\n"), "give --columns 2-"),
        (counts([37 * i % 101 for i in range(60)]), "give --columns 2-"),
        ("#1.2\n4\t3\n" + with_columns("Description", "d"), "promises 4 rows"),
        ("#1.2\n3\t4\n" + with_columns("Description", "d"), "promises 4 samples"),
        (deeptools(group_boundaries=[0, 2, 9]), "promises 9 rows"),
        (deeptools(sample_boundaries=None), "deepTools header is damaged"),
        ("id\ta\tb\nx\t1\t2\n", "3 or more columns"),
        ("id\ta\tb\tc\n", "holds no table"),
        (">read\nACGT\n", "holds no table"),
        ("", "is empty"),
        (PLAIN.encode("utf-16"), "save it as UTF-8"),
        (gzip.compress(LONG.encode())[:-20], "cut off"),
        (b"PK\x03\x04 and no more", "not a readable Excel"),
        (b"PAR1\x15 and no more", "not a readable Parquet"),
        (b"\x93NUMPY\x01\x00", "not a readable .npy"),
    ],
    ids=lambda value: value if len(value) < 45 and "\n" not in str(value) else "",
)
def test_bad_or_ambiguous_tables_name_the_cause(read, text, message):
    with pytest.raises(InputError, match=f"(?s)table.*{message}"):
        read(text)


def test_the_header_can_be_stated(read):
    assert read(BODY, header=True).ids == ["y", "z"]
    assert read("gene\t0\t10\t20\n" + BODY, header=False).ids[0] == "gene"


@pytest.mark.parametrize(
    ("chosen", "names"),
    [
        (["t1,t2,u1"], ["t1", "t2", "u1"]),
        (["t*", "2"], ["t1", "t2", "2"]),
        (["t2..u1"], ["t2", "2", "u1"]),
        (["3-5"], ["t1", "t2", "2"]),
        (["5-"], ["2", "u1", "a,b"]),
        (["a,b", "4,3"], ["a,b", "t2", "t1"]),
    ],
)
def test_columns_can_be_chosen(read, chosen, names):
    header = ["id", "note", "t1", "t2", "2", "u1", "a,b"]
    found = read("\t".join(header) + "\nx\tword\t2\t3\t4\t5\t6\n", columns=chosen)
    assert found.columns == names and found.annotations == [("note", ["word"])]
    assert found.values.tolist() == [[header.index(name) for name in names]]


def test_an_unknown_column_is_named(read):
    with pytest.raises(InputError, match="'d' matches none of the 4 columns"):
        read(PLAIN, columns=["a,b,d"])


@pytest.mark.parametrize("codec", [gzip, bz2, lzma])
def test_compressed_tables(read, codec):
    np.testing.assert_array_equal(read(codec.compress(PLAIN.encode())).values, VALUES)


def saved(write):
    file = io.BytesIO()
    write(file)
    return file.getvalue()


def workbook(file):
    with xlsxwriter.Workbook(file) as book:
        book.add_worksheet("notes").write_row(0, 0, ["about", 1])
        book.add_worksheet("empty")
        for name, factor in ("first", 1), ("second", 1e-13 / 3):
            sheet = book.add_worksheet(name)
            sheet.write(1, 1, "A title")
            sheet.write_row(3, 1, ["gene", 0, 15, 15])
            for row, (gene, values) in enumerate(zip(["007", 12, "NA"], VALUES, strict=True), 4):
                sheet.write_row(
                    row, 1, [gene, *(None if np.isnan(v) else v * factor for v in values)]
                )


def test_workbooks(read):
    content = saved(workbook)
    first = read(content)
    assert (first.ids, first.columns) == (["007", "12", "NA"], ["0", "15", "15"])
    np.testing.assert_array_equal(first.values, VALUES)
    for sheet in "second", "4":
        np.testing.assert_allclose(read(content, sheet=sheet).values * 3e13, VALUES, rtol=1e-14)
    with pytest.raises(InputError, match="no sheet 'third', only 'notes', 'empty', 'first'"):
        read(content, sheet="third")
    with pytest.raises(InputError, match="sheet 'empty': is empty"):
        read(content, sheet="empty")


def test_npy_and_parquet(read):
    frame = pd.DataFrame(VALUES, list("xyz"), list("abc"))
    polars = pl.from_dict({"gene": list("xyz"), "Length": [1, 2, 3], **frame.to_dict("list")})
    for write, ids in [
        (lambda file: np.save(file, np.asfortranarray(VALUES, ">f4")), "123"),
        (polars.write_parquet, "xyz"),
        (polars.select(pl.lit("word"), "a", "b", "c", "gene").write_parquet, "xyz"),
    ]:
        found = read(saved(write))
        assert found.ids == list(ids)
        np.testing.assert_array_equal(found.values, VALUES)
    with pytest.raises(InputError, match=r"not a readable \.npy"):
        read(saved(lambda file: np.save(file, np.array([[{}]]))))


@pytest.mark.parametrize("limit", ["MAX_ROWS", "MAX_COLUMNS", "MAX_VALUES"])
def test_size_limits(read, limit, monkeypatch):
    monkeypatch.setattr(table, limit, 2)
    with pytest.raises(InputError, match="more than the limit of 2"):
        read(PLAIN)


NAMES = st.text(
    st.characters(codec="utf-8", exclude_characters="\0\ufeff") | st.sampled_from('\t\n",; #'),
    max_size=6,
)


@given(
    st.lists(st.tuples(NAMES, st.lists(st.floats(), min_size=3, max_size=3)), max_size=8),
    st.sampled_from("\t,;"),
    st.integers(8, 99),
)
def test_any_names_and_numbers_come_back(read, named, separator, chunk):
    ids = ["first"] * 20 + [f"g{name}" for name, _ in named]
    values = [[0.5, 1, 2]] * 20 + [row for _, row in named]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(matrix, "CHUNK_BYTES", chunk)
        found = read(as_text(values, ids, separator=separator))
    assert found.ids == ids
    np.testing.assert_allclose(found.values, values, rtol=5e-16, atol=1e-322)


@given(st.lists(st.decimals(-1e6, 1e6, places=7), min_size=3, max_size=9))
def test_short_decimals_are_read_exactly(read, numbers):
    assert read(as_text([numbers])).values.tolist() == [list(map(float, numbers))]


PIECES = [b"", b"\t", b"\n", b"\r", b'"', b",", b";", b" ", b"#", b"e", b"-", b"9", b"\xe2", b"\0"]
EDITS = st.lists(
    st.tuples(st.integers(0, 9999), st.integers(0, 3), st.sampled_from(PIECES)),
    min_size=1,
    max_size=4,
)


@settings(max_examples=1000)
@given(st.sampled_from([*LAYOUTS.values(), BODY, deeptools()]), EDITS)
def test_mutated_text_gives_a_table_or_a_clean_error(read, text, edits):
    try:
        found = read(edited(text.encode(), edits), threads=1)
    except InputError as error:
        assert error.path is not None
    else:
        assert found.values.shape == (len(found.ids), len(found.columns))
        assert all(len(cells) == len(found.ids) for _, cells in found.annotations)


@settings(max_examples=200)
@given(st.integers(0, 9999), st.integers(0, 2), st.sampled_from(PIECES))
def test_damage_to_one_row_leaves_the_others_right(read, place, length, piece):
    values = np.random.default_rng(0).normal(size=(20, 5)).round(3)
    lines = as_text(values).encode().splitlines()
    row = place % 20
    lines[row + 1] = edited(lines[row + 1], [(place // 20, length, piece)])
    try:
        found = read(b"\n".join(lines), threads=1)
    except InputError as error:
        assert error.place or piece == b"\0"
    else:
        intact = [i for i in range(20) if i != row]
        by_id = list(zip(found.ids, found.values.tolist(), strict=True))
        assert all((f"g{i}", values[i].tolist()) in by_id for i in intact)
        assert len(by_id) == 20 or piece == b"#"


BINARY = [
    saved(workbook),
    saved(lambda file: np.save(file, VALUES)),
    saved(pl.DataFrame(np.array(VALUES)).write_parquet),
]


@settings(max_examples=200)
@given(st.sampled_from(range(len(BINARY))), EDITS)
def test_mutated_binary_files_give_a_table_or_a_clean_error(read, which, edits):
    in_place = [(place, len(piece), piece) for place, _, piece in edits]
    try:
        found = read(edited(BINARY[which], in_place), threads=1)
    except InputError as error:
        assert error.path is not None
    else:
        assert found.values.shape == (len(found.ids), len(found.columns))
