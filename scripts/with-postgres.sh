#!/usr/bin/env bash
# Runs a command with GRAVLOCK_TEST_POSTGRES naming a throwaway PostgreSQL server on loopback.
# Usage: scripts/with-postgres.sh npm test
set -euo pipefail

if [ $# -eq 0 ]; then
  echo "Usage: $0 COMMAND [ARGUMENT...]" >&2
  exit 2
fi

bin=$(printf '%s\n' /usr/lib/postgresql/*/bin | sort -V | tail -n 1)
if [ ! -x "$bin/initdb" ]; then
  echo "There is no PostgreSQL server under /usr/lib/postgresql. Install it: apt-get install postgresql" >&2
  exit 1
fi

# Not under TMPDIR, which the server's user may be unable to enter.
folder=$(mktemp -d /tmp/gravlock-postgres-XXXXXX)

# PostgreSQL refuses to run as root.
server() (
  cd "$folder"
  if [ "$(id -u)" -eq 0 ]; then runuser -u nobody -- "$bin/$1" "${@:2}"; else "$bin/$1" "${@:2}"; fi
)

stop() {
  server pg_ctl stop --pgdata data --mode immediate >/dev/null 2>&1 || true
  rm -rf "$folder"
}
trap stop EXIT
trap 'exit 130' INT
trap 'exit 143' TERM

password=$(node -p 'crypto.randomUUID()')
echo "$password" >"$folder/password"
if [ "$(id -u)" -eq 0 ]; then chown -R nobody "$folder"; fi
server initdb --pgdata data --username gravlock --pwfile password --auth scram-sha-256 \
  --encoding UTF8 --no-locale --no-sync >/dev/null

port=$(node -e 'const s = net.createServer().listen(0, "127.0.0.1", () => { console.log(`${s.address().port}`); s.close(); })')
options="-c listen_addresses=127.0.0.1 -c port=$port -c unix_socket_directories= -c fsync=off"
if ! server pg_ctl start --pgdata data --wait --log log --options "$options" >/dev/null; then
  cat "$folder/log" >&2
  exit 1
fi

GRAVLOCK_TEST_POSTGRES="postgres://gravlock:$password@127.0.0.1:$port/postgres" "$@"
