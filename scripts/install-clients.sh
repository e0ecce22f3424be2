#!/bin/sh
# Installs the assistants that the tests connect gravlock to, outside the project.
# Afterwards: GRAVLOCK_TEST_CLIENTS=DIR npm test
set -eu

dir=${1:?Usage: scripts/install-clients.sh DIR}
mkdir -p "$dir"

install() {
  # `npm ls` fails unless exactly this version is there.
  npm ls --prefix "$dir" "$1" >/dev/null 2>&1 ||
    npm install --prefix "$dir" --save-exact --no-audit --no-fund "$1"
}

install @anthropic-ai/claude-code@2.1.358
install @openai/codex@0.177.3
