import json
import shutil

import pytest

import toy


def evaluate(capsys, *arguments):
    capsys.readouterr()
    toy.reat("evaluate", "--json", *arguments)
    return json.loads(capsys.readouterr().out)


def write(folder, name, lines, ending="\n"):
    (folder / name).write_bytes("".join(line + ending for line in lines).encode())
    return folder / name


def test_files_alone(tmp_path, capsys):
    replies = write(tmp_path, "hyp", ["\ufeffa b c", "ignored", "", "a  b"], "\r\n")
    source = write(tmp_path, "src", ["m1", "m1", "m2", "m3", "", " "])
    report = evaluate(
        capsys, "--hyp", replies, "--src", source, "--train", write(tmp_path, "train", ["a b"])
    )
    assert (report["dist1"], report["dist2"], report["originality"]) == (3 / 5, 2 / 5, 2 / 3)
    assert "messages:3" in report["signature"]
    assert evaluate(capsys, "--hyp", replies)["dist1"] == 4 / 6
    references = write(tmp_path, "ref", ["zzz", "a b c", "", "a b"])
    assert evaluate(capsys, "--hyp", replies, "--src", source, "--ref", references)["chrf"] == 100


def test_the_judge_tells_fitting_replies_from_shuffled_ones(data, tmp_path, capsys):
    data = shutil.copytree(data, tmp_path / "data")
    human = toy.lines(data / "valid.tgt")
    shuffled = write(tmp_path, "shuffled", human[7:] + human[:7])
    arguments = (
        "--hyp",
        data / "valid.tgt",
        "--src",
        data / "valid.src",
        "--data",
        data,
        "--against",
        shuffled,
    )
    report = evaluate(capsys, *arguments)
    assert report["relevance"] == report["human_relevance"] > 0.7
    assert report["comparison"]["relevance"]["difference"] > 0.5
    assert report["comparison"]["relevance"]["permutation_p"] < 0.01
    assert report["chrf"] == 100
    assert evaluate(capsys, *arguments) == report
    toy.reat("evaluate", *arguments)
    assert capsys.readouterr().out.endswith(f"{report['signature']}\n")


def test_refusals(data, tmp_path):
    replies, two = write(tmp_path, "hyp", ["a"]), write(tmp_path, "two", ["a", "b"])
    for arguments, cause in (
        (("--src", two), "has 1 lines but .* has 2"),
        (("--data", data), "give --src"),
        (("--data", data, "--src", replies), "not in the valid or test split"),
        (("--hyp", write(tmp_path, "empty", [])), "is empty"),
    ):
        with pytest.raises(SystemExit, match=cause):
            toy.reat("evaluate", "--hyp", replies, *arguments)
