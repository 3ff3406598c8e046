"""The benchmark's Quix Streams peer: passes on the first order with each client_order_id.

Arguments: BROKERS GROUP INPUT OUTPUT STATE_DIR. The input is keyed by the id, as Quix scopes
state by the record's key. Values pass as bytes; only the id is taken from the parsed JSON.
"""

import sys
from datetime import timedelta

import orjson  # type: ignore[import-not-found]
from quixstreams import Application, State  # type: ignore[import-not-found]

WINDOW = timedelta(hours=24)


def is_new(order: bytes, state: State) -> bool:
    order_id = orjson.loads(order)["client_order_id"]
    if state.get_bytes(order_id) is not None:
        return False
    state.set_bytes(order_id, b"1", ttl=WINDOW)
    return True


def main(brokers: str, group: str, source: str, sink: str, state_dir: str) -> None:
    application = Application(
        brokers,
        consumer_group=group,
        auto_offset_reset="earliest",
        processing_guarantee="exactly-once",
        commit_interval=1.0,
        state_dir=state_dir,
        consumer_extra_config={"fetch.queue.backoff.ms": 10},
        producer_extra_config={"linger.ms": 50, "partitioner": "murmur2"},
        loglevel="WARNING",
    )
    orders = application.dataframe(application.topic(source, value_deserializer="bytes"))
    orders.filter(is_new, stateful=True).to_topic(application.topic(sink, value_serializer="bytes"))
    application.run()


if __name__ == "__main__":
    main(*sys.argv[1:])
