"""Puts each argument as a job, and prints its result."""

import json
import sys
from urllib.error import HTTPError

from gateway import call

JOBS = "/v1/queues/squares/jobs"


def result_of(job_id):
    while True:
        try:
            status, result = call("GET", f"{JOBS}/{job_id}/result", wait=20)
        except HTTPError as error:
            if error.code != 409:
                raise
            return json.load(error)["reason"]
        if status == 200:
            return result.decode()


for number in sys.argv[1:]:
    _, stored = call("POST", JOBS, number.encode(), keep=60)
    print(f"{number}: {result_of(json.loads(stored)['id'])}")
