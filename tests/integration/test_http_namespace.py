"""A listener on every address, in a network namespace that has only loopback and its own broker."""

import os
import socket
import subprocess
import sys

import pytest

from harness.api import Api

INSIDE = "ORDER_DEDUP_TEST_IN_NAMESPACE"
TOKEN = "correct-horse-battery"


def run_in_namespace(test: str) -> None:
    env = {name: value for name, value in os.environ.items() if not name.endswith("_BROKERS")}
    enter = ["unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && "$@"', "sh"]
    command = [*enter, sys.executable, "-m", "pytest", f"{__file__}::{test}"]
    subprocess.run(command, env={**env, INSIDE: "1"}, check=True)


@pytest.mark.release
def test_beyond_loopback_order_queries_need_a_token(request, pipeline, tmp_path):
    if INSIDE not in os.environ:
        run_in_namespace(request.node.name)
        return
    assert [name for _, name in socket.if_nameindex()] == ["lo"]
    pipeline.create_topics()

    def serve(*flags) -> Api:
        api = Api(pipeline.start("--listen", "0.0.0.0:0", *flags))
        assert api.url.startswith(f"http://{socket.gethostname()}:")
        api.address = ("127.0.0.1", api.address[1])
        api.wait_roles("owner")
        assert api.request("/metrics").status == 200
        return api

    api = serve()
    assert api.order("1").status == 403
    assert api.stage.lines("warning.*--token-file")
    assert api.stage.terminate() == 0

    (tmp_path / "token").write_text(TOKEN)
    api = serve("--token-file", tmp_path / "token")
    assert api.order("1").status == 401
    api.token = TOKEN
    api.wait_status("not_seen", "1")
