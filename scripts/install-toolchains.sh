#!/usr/bin/env bash
# Installs whichever of go, cargo, uv and pnpm this machine lacks, outside the project. Needs micromamba.
# Afterwards: PATH="DIR/bin:$PATH" npm test
set -euo pipefail

dir=${1:?Usage: scripts/install-toolchains.sh DIR}
PATH="$dir/bin:$PATH"

missing=()
go version &>/dev/null || missing+=(go-nocgo)
cargo --version &>/dev/null || missing+=(rust)
uv --version &>/dev/null || missing+=(uv)
if ((${#missing[@]})); then
  action=$([[ -d $dir/conda-meta ]] && echo install || echo create)
  micromamba "$action" -q -y -p "$dir" -c conda-forge "${missing[@]}"
fi

pnpm --version &>/dev/null ||
  npm install --global --prefix "$dir" --allow-scripts=pnpm --no-audit --no-fund pnpm@12.31.0
