"""Trains a small REAT model on the BYU Chit-Chat Challenge data (MIT), and shows its replies."""

import subprocess
from itertools import pairwise
from pathlib import Path

from chitchat_dataset import ConversationDataset

from onmt_reat.corpus.text import normalise

FOLDER = Path("runs/demo")
MOST_WORDS = 20  # Minutes of training are too few to learn long turns.
MESSAGES = [
    "Hi! How are you today?",
    "What is your favorite movie?",
    "What are you studying?",
    "Where are you from?",
    "I just got back from a long hike.",
    "Do you have any pets?",
    "I have an exam tomorrow and I am nervous.",
    "It was nice talking to you!",
]


def write_corpus(path: Path) -> None:
    with path.open("w", encoding="utf-8") as file:
        for conversation in ConversationDataset():
            for pair in pairwise(map(normalise, conversation)):
                if all(len(turn.split()) <= MOST_WORDS for turn in pair):
                    print(*pair, sep="\t", file=file)


def run(command: str) -> None:
    print(f"\n$ {command}", flush=True)
    if status := subprocess.run(command.split()).returncode:
        raise SystemExit(status)


def main() -> None:
    FOLDER.mkdir(parents=True, exist_ok=True)
    write_corpus(FOLDER / "chitchat.tsv")
    (FOLDER / "messages.txt").write_text("\n".join(MESSAGES) + "\n", encoding="utf-8")
    run(
        f"tools/build_index.sh {FOLDER}/chitchat.tsv --out {FOLDER}/data "
        "--vocab-size 4000 --embedding-size 128 --ranker-steps 600"
    )
    run(f"onmt_train -config recipes/demo.yaml -reat_data {FOLDER}/data -save_model {FOLDER}/model")
    run(
        f"onmt_translate -model {FOLDER}/model_best.safetensors -src {FOLDER}/messages.txt "
        f"-output {FOLDER}/replies.txt -beam_size 5 -block_ngram_repeat 3 -verbose"
    )


if __name__ == "__main__":
    main()
