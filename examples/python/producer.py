"""Puts each argument as a job, and prints its result."""

import json
import sys
import time
import uuid

from gateway import Refused, Unavailable, call

JOBS = "/v1/queues/squares/jobs"


def call_patiently(*args, **query):
    give_up_at = time.monotonic() + 60
    while True:
        try:
            return call(*args, **query)
        except Unavailable as error:
            if time.monotonic() > give_up_at:
                raise
            time.sleep(error.retry_after)


def put(text):
    # With this header, a put whose answer was lost can be sent again without adding a second job.
    _, stored = call_patiently("POST", JOBS, text.encode(), {"Idempotency-Key": str(uuid.uuid4())}, keep=600)
    return json.loads(stored)["id"]


def result_of(job_id):
    while True:
        try:
            status, result = call_patiently("GET", f"{JOBS}/{job_id}/result", wait=20)
        except Refused as error:
            if error.problem["code"] != "job_buried":
                raise
            return error.problem["reason"]
        if status == 200:
            return result.decode()


try:
    for number, job_id in [(number, put(number)) for number in sys.argv[1:]]:
        print(f"{number}: {result_of(job_id)}")
except (Refused, Unavailable) as error:
    sys.exit(str(error))
