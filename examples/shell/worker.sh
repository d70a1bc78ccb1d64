#!/bin/sh
# Squares the number in each job, until it is stopped.
set -eu

gateway=${JOBGATE_URL:-http://127.0.0.1:8300}
answer=$(mktemp)
trap 'rm -f "$answer"' EXIT
stopping=
trap 'stopping=yes' INT TERM

# Posts standard input, prints the status (000 if there is none), and leaves the body in $answer.
post() {
  curl -sS -m 30 -o "$answer" -w '%{http_code}' ${JOBGATE_TOKEN:+--oauth2-bearer "$JOBGATE_TOKEN"} \
    -H 'Content-Type: application/json' --data-binary @- "${gateway%/}$1" || true
}

# Does the work, and prints the fields that say how it went.
square() {
  case $1 in
    '' | *[!0-9]*) echo '{"action": "bury", "reason": "not a whole number"}' ;;
    *) jq -n --arg result "$(expr "$1" \* "$1")" '{$result}' ;;
  esac
}

# One request settles the last job and reserves the next. The wait is short, because a stop waits for it.
ack=
while [ -z "$stopping" ]; do
  status=$(printf '{"acks": [%s]}' "$ack" | post '/v1/queues/squares/reservations?wait=2&ttr=30') || true
  case $status in
    200)
      jq -r '.results[]?.detail // empty' "$answer" >&2
      ack=
      job=$(jq -c '.jobs[0] // empty | {queue, id, receipt}' "$answer")
      [ -n "$job" ] || continue
      outcome=$(square "$(jq -r '.jobs[0] | if .encoding == "utf8" then .body else "" end' "$answer")")
      ack=$(printf '%s %s' "$job" "$outcome" | jq -cs add)
      ;;
    # The gateway is away or busy. A settlement is safe to repeat.
    '' | 000 | 408 | 429 | 5??) sleep 1 || true ;;
    *) jq -r .detail "$answer" >&2; exit 1 ;;
  esac
done
[ -z "$ack" ] || printf '{"jobs": [%s]}' "$ack" | post /v1/acks >/dev/null
