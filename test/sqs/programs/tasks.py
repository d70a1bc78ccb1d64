"""A Celery app whose task fails once. Each run adds a line to the file that RUNS names."""

import os
import time

from celery import Celery

app = Celery(broker=os.environ["BROKER"])
app.conf.broker_transport_options = {"region": "us-east-1", "is_secure": False, "wait_time_seconds": 1}


@app.task(bind=True, name="greet")
def greet(self, name):
    with open(os.environ["RUNS"], "a", encoding="utf-8") as runs:
        print(name, self.request.retries, time.time(), file=runs)
    if self.request.retries == 0:
        raise self.retry(countdown=1)
