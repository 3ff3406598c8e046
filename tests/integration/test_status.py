"""`status` reads the journal and the watermarks, and touches nothing."""

import json
import zlib
from datetime import datetime

from chaos.proxy import Api as Request
from chaos.proxy import Proxy
from harness import HOUR_MS, now_ms, order, run_cli

# Fetch, ListOffsets, Metadata, FindCoordinator, ApiVersions, GetTelemetrySubscriptions.
READING_REQUESTS = {1, 2, 3, 10, 18, 71}


def status(*arguments) -> dict:
    done = run_cli(*arguments, "--json")
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def test_it_shows_each_shard_and_fences_nobody(pipeline, kafka):
    pipeline.create_topics(2)
    pipeline.flags += ["--shards", "2", "--partitioner", "crc32", "--window", "2h"]
    sent_ms = now_ms()
    homes = [zlib.crc32(str(number).encode()) % 2 for number in range(300)]
    pipeline.send(order(n, partition=home, timestamp_ms=sent_ms) for n, home in enumerate(homes))
    stage = pipeline.start("--instance-name", "rack\x1b1")
    pipeline.wait_decided()

    with Proxy(kafka) as proxy:
        by_name = status("status", "-b", proxy.bootstrap, "--app-id", pipeline.app)
        assert Request.FETCH in proxy.requests
        assert set(proxy.requests) <= READING_REQUESTS
    assert [(each["shard"], each["owner"], each["input_lag"]) for each in by_name["shards"]] == [
        (0, "rack\x1b1", 0),
        (1, "rack\x1b1", 0),
    ]
    pipeline.send([order(0, partition=homes[0], timestamp_ms=sent_ms)])
    pipeline.wait_decided()
    assert len(stage.lines(": owning")) == 2
    assert stage.terminate() == 0

    pipeline.send([order("x", partition=1)] * 3)
    shards = status(*pipeline.arguments("status"))["shards"]
    assert [each["input_lag"] for each in shards] == [0, 3]
    assert [each["keys"] for each in shards] == [homes.count(0), homes.count(1)]
    since_ms = round(datetime.fromisoformat(shards[0]["remembers_since"]).timestamp() * 1000)
    assert since_ms == sent_ms - 3 * HOUR_MS, "the window and the grace"

    table = run_cli(*pipeline.arguments("status")).stdout.splitlines()
    assert table[0].split()[:2] == ["SHARD", "OWNER"]
    assert table[2].split()[:4] == ["1", "rack\\x1b1", "3", str(homes.count(1))]


def test_without_a_deployment_it_says_so_and_creates_nothing(pipeline, kafka):
    done = run_cli(*pipeline.arguments("status"))
    assert (done.returncode, done.stdout) == (1, "")
    assert "holds no deployment" in done.stderr
    assert not [topic for topic in kafka.topics() if kafka.prefix in topic]
