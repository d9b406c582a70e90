#!/usr/bin/env bash
# Installs the committed project as a wheel and from git, each into a new environment outside the
# checkout with pip's own resolver, and runs the main job in both. Then runs the tests in one.
set -euo pipefail
checkout="$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)"
work="$(mktemp -d)"
trap 'rm -rf "$work"' EXIT
cd "$work"

main_job() (
  "${PYTHON:-python3}" -m venv "$1/venv"
  cd "$1"
  PATH="$PWD/venv/bin:$PATH"
  pip install --quiet "$2"
  pip check
  for n in $(seq 200); do
    printf 'Where is order %s?\tOrder %s is on its way to you.\n' "$n" "$n"
  done > pairs.tsv
  reat recipes
  reat prepare pairs.tsv
  onmt_train -config recipes/tiny.yaml -save_model model
  printf 'Where is order 7?\n\n你好\n' > messages.txt
  onmt_translate -model model_best.safetensors -src messages.txt -output replies.txt -beam_size 5
  test "$(grep -c . replies.txt)" = 3
  python -c 'import torch; print("The main job ran on torch", torch.__version__)'
)

git clone --quiet "$checkout" source
"${PYTHON:-python3}" -m pip wheel --quiet --no-deps --wheel-dir wheels ./source
main_job from-git "git+file://$checkout"
rm -r from-git
main_job from-wheel "$work"/wheels/*.whl

from-wheel/venv/bin/pip install --quiet pytest hypothesis playwright
cp -r source/tests source/tools source/pyproject.toml from-wheel
cd from-wheel && venv/bin/pytest -q "$@"
