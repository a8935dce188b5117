# shellcheck shell=bash
# The demo's sandbox in the background, for scripts that run commands against it. Call stop_sandbox on exit.

sandbox_process=

# Has the program $1 make its sandbox in the folder $2, and waits until it is ready.
start_sandbox() {
  "$1" demo --dir "$2" --no-console >"$2.log" 2>&1 &
  sandbox_process=$!
  until grep -qs Ctrl-C "$2.log"; do
    kill -0 "$sandbox_process" 2>/dev/null || { sandbox_process= && fail "the demo did not start: $(cat "$2.log")"; }
    sleep 0.2
  done
}

stop_sandbox() {
  local process=$sandbox_process
  sandbox_process=
  [ -z "$process" ] || { kill -TERM "$process" && wait "$process"; }
}
