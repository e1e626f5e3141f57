import pytest

import bayeslin as bl

ROWS = "Ann,10,2.5\nBo,20,3.5\nCy,30,4.1\nDi,40,5.2\n"


def fitted(folder, text, **settings):
    (folder / "run.csv").write_text(text, encoding="utf-8")
    return bl.fit("y ~ x", bl.File(folder / "run.csv", **settings))


@pytest.mark.parametrize(
    ("last", "rows"),
    [
        ("Max,25,3.9", 5),
        ("SD,50,6.1", 5),
        ("Max,40,5.2", 4),
        ("SD,13,1.1", 4),
        ("Min,10,2.5\nMax,40,5.2", 4),
        ('"Ed\nJr",50,6.1', 5),
    ],
)
def test_a_name_is_told_from_a_statistic(tmp_path, last, rows):
    assert fitted(tmp_path, f"who,x,y\n{ROWS}{last}").rows_used == rows


def test_a_first_row_of_truth_values_is_not_units(tmp_path):
    assert fitted(tmp_path, "x,y\ntrue,false\n1,0\n0,1\n1,1\n0,0\n").rows_used == 5


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (f"who,x,y\nEd,$5,$3\n{ROWS}", "line 2.*not a number"),
        (f"who,x,y\nEd,inf,inf\n{ROWS}", "line 2"),
        (f"who,x,y\n{ROWS}Ed,5,ınf\n", "line 6.*not a number"),
        (f"who,x,y\n{ROWS}Ed,5,1\x005\n", "line 6.*not a number"),
        (f'who,x,y\n{ROWS}"Ed,2,3\nFay",3,4\n', "line 6.*quotation mark"),
        ('x,y,who\n1,2,a\n2,5,b\n3,4,c\n4,3,"d\n5,4\n', "line 5.*quotation mark"),
        ("x,y\n1,2\n2,5\n####,6\n3,4\n4,8\n", "line 4.*####"),
        ("x  y  z  note\n1  2  3  a\n2     4  b\n3  4  5  c\n4  5  6  d\n", "line 3.*3 fields"),
        ("x;y\n1;1.234\n2;2.345\n3;987\n4;1.100\n", "line 2.*--thousands"),
    ],
)
def test_what_could_be_misread_is_refused(tmp_path, text, words):
    with pytest.raises(bl.InputError, match=words):
        fitted(tmp_path, text)


def test_one_sure_decimal_point_settles_a_file_with_semicolons(tmp_path):
    fit = fitted(tmp_path, "x;y\n1.5;1.234\n2;2.345\n3;9.871\n4;1.100\n")
    assert fit.observed().response.max() == 9.871
