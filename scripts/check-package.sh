#!/usr/bin/env bash
# Installs the package outside the checkout, from a tarball and from a git URL, and uses it as a user would.
set -euo pipefail
project=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

cd "$project"
npm pack --silent --pack-destination "$scratch" >/dev/null
npx publint --strict "$scratch"/gravlock-*.tgz

for source in "$scratch"/gravlock-*.tgz "git+file://$project"; do
  user=$(mktemp -d "$scratch/user-XXXX")
  echo '{ "private": true, "type": "module" }' >"$user/package.json"
  # A compiler that always fails shows that none is needed.
  (cd "$user" && CC=false CXX=false npm install --silent "$source")
  npx tsx scripts/use-package.ts "$user"
  echo "Installed and used: ${source##*/}"
done
