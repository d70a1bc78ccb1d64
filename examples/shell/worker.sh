#!/bin/sh
# Squares the number in each job, until it is stopped.
set -eu

gateway=${JOBGATE_URL:-http://127.0.0.1:8300}
body=$(mktemp)
trap 'rm -f "$body"' EXIT
trap exit INT TERM

# curl waits out a restart or a busy gateway, and honours Retry-After.
api() {
  curl -fsS --retry 10 --retry-connrefused -X POST ${JOBGATE_TOKEN:+--oauth2-bearer "$JOBGATE_TOKEN"} "$@"
}

while :; do
  # The raw form needs no JSON parser: the body goes to a file, and the other fields are headers.
  headers=$(api -H 'Accept: application/octet-stream' -D - -o "$body" \
    "$gateway/v1/queues/squares/reservations?wait=20&ttr=30")
  url=$(printf %s "$headers" | tr -d '\r' | sed -n 's/^[Jj]ob-[Uu]rl: //p')
  [ -n "$url" ] || continue
  job=$gateway${url%%\?*}
  receipt=${url#*\?}

  # A job that isn't settled comes back after its ttr, so the worker goes on.
  number=$(cat "$body")
  case $number in
    '' | *[!0-9]*) api "$job/bury?$receipt&reason=not+a+whole+number" || continue ;;
    *) expr "$number" \* "$number" | tr -d '\n' | api --data-binary @- "$job/complete?$receipt" || continue ;;
  esac
done
