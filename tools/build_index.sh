#!/usr/bin/env bash
# `reat prepare`, from the checkout's .venv if there is one.
set -euo pipefail
PATH="$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)/.venv/bin:$PATH"
exec reat prepare "$@"
