import csv
import json

import openpyxl
import pytest

import toy

MESSAGES = ["=1+1", "007", "m3", "m3", "m4"]
REPLIES = {
    "ours": ["=cmd|' /C calc'!A0", "+2", "same", "unused", "1/2"],
    "other": ["a", "b", "same", "x", "d"],
}


@pytest.fixture
def rows(tmp_path, monkeypatch):
    """The exported sheet, header first."""
    monkeypatch.chdir(tmp_path)
    for name, lines in {"src": MESSAGES, **REPLIES}.items():
        (tmp_path / f"{name}.txt").write_text("\n".join(lines))
    toy.reat("ratings", "export", "--src", "src.txt", "ours.txt", "other.txt")
    sheet = openpyxl.load_workbook("ratings.xlsx").active
    assert {cell.data_type for row in sheet for cell in row[:3]} == {"s"}
    return [list(row) for row in sheet.values]


def filled(rows, levels):
    """`levels` rates our replies to the four messages; the other system's own all get 0."""
    of_reply = dict(zip([REPLIES["ours"][n] for n in (0, 1, 2, 4)], levels, strict=True))
    return [rows[0]] + [[*row[:3], of_reply.get(row[2], 0), 1, 2] for row in rows[1:]]


def save_csv(path, rows, **dialect):
    with path.open("w", newline="", encoding="utf-8-sig") as file:
        csv.writer(file, **dialect).writerows(rows)
    return path


def test_the_sheet_is_blind_and_is_not_overwritten(rows):
    assert len(rows) == 1 + 7
    assert {row[2] for row in rows[1:]} == {*REPLIES["ours"], *REPLIES["other"]} - {"unused", "x"}
    assert not {"ours", "other"} & {cell for row in rows for cell in row}
    with pytest.raises(SystemExit, match="may hold your work"):
        toy.reat("ratings", "export", "--src", "src.txt", "ours.txt")


def test_hand_worked_summary_of_sheets_as_raters_save_them(rows, tmp_path, capsys):
    book = openpyxl.Workbook()
    for row in [["Rated by A"], [], *filled(rows, [2, 2, 1, 0])]:
        book.active.append(row)
    book.save("a.xlsx")
    header, *body = filled(rows, ["+2", "1,0", " 1", "0.0"])
    resorted = [[name.upper() for name in header], *body[::-1], [""] * 6]
    save_csv(tmp_path / "b.csv", [row[::-1] for row in resorted], delimiter=";")
    capsys.readouterr()
    toy.reat("ratings", "report", "a.xlsx", "b.csv", "--json")
    summary = json.loads(capsys.readouterr().out)
    found = summary["ours"]["appropriateness"]
    assert (found["mean"], found["shares"]) == (9 / 8, {"2": 3 / 8, "1": 3 / 8, "0": 2 / 8})
    assert found["kappa"] == pytest.approx((3 / 4 - 22 / 64) / (1 - 22 / 64))
    assert summary["other"]["appropriateness"]["mean"] == 1 / 4
    assert summary["ours"]["grammaticality"]["kappa"] is None


def test_incomplete_and_foreign_sheets_are_refused(rows, tmp_path):
    good = filled(rows, [2, 2, 1, 0])
    for bad, cause in (
        (rows, "row 2: appropriateness is '', not 0, 1 or 2"),
        (filled(rows, [3, 2, 1, 0]), "is '3'"),
        (good[:-1], "lacks 1 of the 7 rows"),
        ([*good, ["id0", "m", "r", 1, 1, 1]], "not an id in the key"),
        (good[1:], "no header row"),
    ):
        with pytest.raises(SystemExit, match=cause):
            toy.reat("ratings", "report", save_csv(tmp_path / "sheet.csv", bad))
