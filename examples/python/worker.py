"""Squares the number in each job, until it is stopped."""

import json
import sys
import time
from http.client import HTTPException
from urllib.error import HTTPError

from gateway import call

QUEUE = "/v1/queues/squares"


def work(job):
    path = f"{QUEUE}/jobs/{job['id']}"
    if job["encoding"] == "utf8" and job["body"].isdecimal():
        call("POST", f"{path}/complete", str(int(job["body"]) ** 2).encode(), receipt=job["receipt"])
    else:
        call("POST", f"{path}/bury", receipt=job["receipt"], reason="not a whole number")


while True:
    try:
        _, answer = call("POST", f"{QUEUE}/reservations", wait=20, ttr=30)
        for job in json.loads(answer)["jobs"]:
            work(job)
    except (OSError, HTTPException) as error:
        if isinstance(error, HTTPError) and error.code in (400, 401, 403):
            sys.exit(json.load(error)["detail"])
        # A job that isn't settled comes back after its ttr, so the worker goes on.
        print(error, file=sys.stderr)
        time.sleep(1)
