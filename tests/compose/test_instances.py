"""The two instances of docker/compose.yaml do the main job.

ORDER_DEDUP_TEST_INSTANCES lists their HTTP addresses.
"""

import os
import urllib.request

from harness import order, wait_for


def is_ready(address: str) -> bool:
    try:
        with urllib.request.urlopen(f"{address}/readyz", timeout=5) as reply:
            return reply.status == 200
    except OSError:
        return False


def test_each_order_of_a_retry_storm_reaches_the_engine_once(kafka):
    first, second = os.environ["ORDER_DEDUP_TEST_INSTANCES"].split(",")
    wait_for(lambda: is_ready(first) and is_ready(second), "an owner and a standby")
    partitions = kafka.partition_count("orders")
    ids = [kafka.name(str(n)) for n in range(1000)]
    sent = kafka.produce(
        "orders", (order(each, partition=n % partitions) for n, each in enumerate(ids * 3))
    )

    def written(topic: str) -> list[bytes]:
        return [each.value for each in kafka.read(topic) if kafka.prefix.encode() in each.value]

    wait_for(lambda: len(written("engine") + written("dedup-engine-verdicts")) >= len(sent))
    assert sorted(written("engine")) == sorted(order(each).value for each in ids)
    assert len(written("dedup-engine-verdicts")) == 2 * len(ids)
