#!/usr/bin/env bash
# Installs the committed project by the README's own lines, as a wheel and from git, with pip and
# with uv, each into a new environment outside the checkout. Runs the main job in each.
set -euo pipefail
checkout="$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)"
PATH="$(dirname "$UV"):$PATH"
python="${REAT_PYTHON:-$(cat "$checkout/.python-version")}"
work="$(mktemp -d)"
trap 'rm -rf "$work"' EXIT
cd "$work"

main_job() (
  export SOURCE="$2"
  mkdir job && cd job
  uv venv --quiet --seed --python "$python" venv
  source venv/bin/activate
  sed -n "s/^pip install /$1 install --quiet /p" "$checkout/README.md" | bash -ex
  for n in $(seq 200); do
    printf 'Where is order %s?\tOrder %s is on its way to you.\n' "$n" "$n"
  done > pairs.tsv
  reat recipes
  reat prepare pairs.tsv
  onmt_train -config recipes/tiny.yaml -save_model model
  printf 'Where is order 7?\n\n你好\n' > messages.txt
  onmt_translate -model model_best.safetensors -src messages.txt -output replies.txt -beam_size 5
  test "$(grep -c . replies.txt)" = 3
  echo "The main job ran after: $1 install $2"
  cd .. && rm -r job
)

git clone --quiet "$checkout" source
uv build --quiet --out-dir wheels source
for installer in "uv pip" pip; do
  main_job "$installer" "$work"/wheels/*.whl
  main_job "$installer" "git+file://$checkout"
done
