#!/bin/sh
# Puts each argument as a job, and prints its result.
set -eu

gateway=${JOBGATE_URL:-http://127.0.0.1:8300}
jobs=${gateway%/}/v1/queues/squares/jobs
answer=$(mktemp)
trap 'rm -f "$answer"' EXIT

# Prints the status, and leaves the body in $answer.
api() {
  curl -sS -o "$answer" -w '%{http_code}' ${JOBGATE_TOKEN:+--oauth2-bearer "$JOBGATE_TOKEN"} "$@"
}
field() { jq -r ".$1" "$answer"; }
fail() { field detail >&2; exit 1; }

for number; do
  # From standard input, since curl takes an argument that starts with @ for a file's name.
  status=$(printf %s "$number" | api -H 'Content-Type: text/plain' --data-binary @- "$jobs?keep=60")
  [ "$status" = 201 ] || fail
  id=$(field id)

  status=202
  while [ "$status" = 202 ]; do status=$(api "$jobs/$id/result?wait=20"); done
  case $status in
    200) printf '%s: %s\n' "$number" "$(cat "$answer")" ;;
    409) printf '%s: %s\n' "$number" "$(field reason)" ;;
    *) fail ;;
  esac
done
