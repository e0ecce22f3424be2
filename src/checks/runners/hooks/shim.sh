#!/bin/sh
# Stands on the PATH under another program's name, for scripts such as `NODE_OPTIONS=... jest` and
# `PYTHONPATH=src pytest`, which would drop our hooks. It leaves the PATH first, or it could find itself.
here=${0%/*}
rest=:$PATH:
while [ "${rest#*":$here:"}" != "$rest" ]; do rest=${rest%%":$here:"*}:${rest#*":$here:"}; done
rest=${rest#:}
PATH=${rest%:}

hooks=$GRAVLOCK_TESTS/hooks
case ${GRAVLOCK_TESTS:+${here##*/}} in
  node) case $NODE_OPTIONS in *"$GRAVLOCK_PRELOAD"*) ;; *) export NODE_OPTIONS="$NODE_OPTIONS $GRAVLOCK_PRELOAD" ;; esac ;;
  python) case $PYTHONPATH in *"$hooks"*) ;; *) export PYTHONPATH="${PYTHONPATH:+$PYTHONPATH:}$hooks/python" ;; esac ;;
  cargo) case " $* " in *" test "* | *" t "*) exec "$GRAVLOCK_NODE" "$hooks/cargo.cjs" "$@" ;; esac ;;
esac
exec "${0##*/}" "$@"
