"""Makes the calls that come as lines of JSON with boto3, and answers each with a line. Usage: boto.py ENDPOINT"""

import base64
import json
import sys

import boto3
from botocore import xform_name
from botocore.config import Config
from botocore.exceptions import ClientError

config = Config(parameter_validation=False, retries={"total_max_attempts": 1})
sqs = boto3.client("sqs", endpoint_url=sys.argv[1], config=config)
assert sqs.meta.service_model.protocol == "query", "This boto3 no longer speaks the query protocol."


def with_bytes(value):
    return base64.b64decode(value["base64"]) if list(value) == ["base64"] else value


for line in sys.stdin:
    action, parameters = json.loads(line, object_hook=with_bytes)
    try:
        answer = {"output": getattr(sqs, xform_name(action))(**parameters)}
        del answer["output"]["ResponseMetadata"]
    except ClientError as error:
        status = error.response["ResponseMetadata"]["HTTPStatusCode"]
        answer = {"code": error.response["Error"]["Code"], "message": str(error), "status": status}
    print(json.dumps(answer, default=lambda data: {"base64": base64.b64encode(data).decode()}), flush=True)
