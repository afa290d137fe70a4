"""Makes calls from many threads, as a bulk script does, and prints how many failed.

usage: calls.py KIND CALLS THREADS [READ_TIMEOUT]
"""

import collections
import sys
from concurrent.futures import ThreadPoolExecutor

import boto3
from botocore.config import Config

kind, calls, threads = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
timeout = float(sys.argv[4]) if len(sys.argv) > 4 else 60
config = Config(max_pool_connections=threads, read_timeout=timeout)
client = boto3.client("route53" if kind == "records" else "ec2", config=config)


def call(i):
    if kind == "records":
        client.list_resource_record_sets(HostedZoneId=f"Z{i}")
    elif kind == "instances":
        client.describe_instances(InstanceIds=[f"i-{i}"])
    else:
        tags = [{"ResourceType": "internet-gateway", "Tags": [{"Key": "Name", "Value": str(i)}]}]
        made = client.create_internet_gateway(TagSpecifications=tags)
        if made["InternetGateway"]["InternetGatewayId"] != f"igw-{i}":
            sys.exit("got another call's answer")


def attempt(i):
    try:
        call(i)
    except Exception as error:
        return type(error).__name__


with ThreadPoolExecutor(threads) as pool:
    errors = collections.Counter(filter(None, pool.map(attempt, range(calls))))
print(f"failed={errors.total()}", dict(errors))
