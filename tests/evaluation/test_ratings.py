import csv
import json
from itertools import groupby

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


def test_a_key_from_before_there_were_two_rubrics(rows, tmp_path, capsys):
    key = tmp_path / "ratings.key.json"
    kept = {name: json.loads(key.read_text())[name] for name in ("format", "systems", "items")}
    key.write_text(json.dumps(kept | {"version": 1}))
    toy.reat("ratings", "report", save_csv(tmp_path / "a.csv", filled(rows, [2, 2, 1, 0])))
    line = "| ours | appropriateness | 1.25 | 50.0% | 25.0% | 25.0% | undefined |"
    assert line in capsys.readouterr().out


@pytest.fixture
def ssa_rows(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    files = {"src": "hi\thello\tm1\nm2\nm3\nm4\n", "ours": "a\nb\nc\n \n", "quiet": "\n\n\n\n"}
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    toy.reat("ratings", "export", "--rubric", "ssa", "--src", "src", "ours", "quiet")
    return [list(row) for row in openpyxl.load_workbook("ratings.xlsx").active.values]


def graded(rows, **answers):
    return [rows[0]] + [[*row[:3], *answers[row[2]]] for row in rows[1:]]


def test_hand_worked_shares_count_a_message_with_no_reply(ssa_rows, tmp_path, capsys):
    assert ssa_rows[0] == ["id", "message", "reply", "grade", "invents"]
    assert {row[1] for row in ssa_rows[1:]} == {"hi\nhello\nm1", "m2", "m3"}
    book = openpyxl.load_workbook("ratings.xlsx")  # With its sheet of instructions.
    for number, row in enumerate(graded(ssa_rows, a=(2, 1), b=(1, 0), c=(0, 0)), start=1):
        book.active.cell(number, 4, row[3])
        book.active.cell(number, 5, row[4])
    book.save("a.xlsx")
    save_csv(tmp_path / "b.csv", graded(ssa_rows, a=(2, "Yes"), b=(2, "FALSE"), c=(0, "n")))
    capsys.readouterr()
    toy.reat("ratings", "report", "a.xlsx", "b.csv", "--json")
    summary = json.loads(capsys.readouterr().out)
    ours, quiet = summary["systems"]["ours"], summary["systems"]["quiet"]
    assert {name: found["share"] for name, found in ours.items()} == {
        "answered": 3 / 4,
        "sensible": 2 / 4,
        "specific": 3 / 8,
        "ssa": (2 / 4 + 3 / 8) / 2,
        "usable": 1 / 4,
        "invents": 1 / 4,
    }
    assert {found["share"] for found in quiet.values()} == {0}
    assert quiet["usable"]["interval"] == pytest.approx([0, 1.96**2 / (4 + 1.96**2)], abs=1e-4)
    kappa = (2 / 3 - 14 / 36) / (1 - 14 / 36)
    assert summary["kappa"] == pytest.approx({"grade": kappa, "sensible": 1, "invents": 1})
    assert summary["grade_kappa_by_system"] == {"ours": pytest.approx(kappa), "quiet": None}
    toy.reat("ratings", "report", "a.xlsx", "b.csv")
    assert f"| {kappa:.2f} |\n| quiet" in capsys.readouterr().out
    toy.reat("ratings", "report", "a.xlsx")
    assert "| ours | 75% (30 to 95) | 50% (15 to 85) |" in capsys.readouterr().out


@pytest.mark.parametrize("flag", [2, "", "maybe", 0.5, "nan"])
def test_an_unclear_flag_is_refused(ssa_rows, tmp_path, flag):
    sheet = save_csv(tmp_path / "a.csv", graded(ssa_rows, a=(2, flag), b=(1, 0), c=(0, 0)))
    with pytest.raises(SystemExit, match=f"invents is '{flag}', not 0 or 1"):
        toy.reat("ratings", "report", sheet)


def test_controls_are_shuffled_under_each_message(data, tmp_path):
    messages, human = toy.lines(data / "valid.src"), toy.lines(data / "valid.tgt")
    ours = tmp_path / "ours.txt"
    ours.write_text("ours\n" * len(messages))
    export = ("ratings", "export", "--rubric", "ssa", "--data", data, "--out", tmp_path / "r.xlsx")
    with pytest.raises(SystemExit, match="not in the valid or test split"):
        toy.reat(*export, "--src", ours, ours)
    toy.reat(*export, "--src", data / "valid.src", ours)
    key = json.loads((tmp_path / "r.key.json").read_text())["items"]
    _, *rows = openpyxl.load_workbook(tmp_path / "r.xlsx").active.values
    places = set()
    for message, group in groupby(rows, lambda row: row[1]):
        shown = {system: row[2] for row in group for system in key[row[0]]}
        assert shown["human"] == human[messages.index(message)]
        assert shown["retrieval"] in toy.lines(data / "train.tgt")
        places.add(list(shown).index("ours"))
    assert places == {0, 1, 2}
