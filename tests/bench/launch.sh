#!/usr/bin/env bash
# For scripts/demo, bench and chaos: set up, build, then run `python -m ARGUMENTS`.
# ORDER_DEDUP_TEST_BINARY names a program that is built already, with the tools beside it.
set -euo pipefail
root=$(cd "$(dirname "$0")/../.." && pwd)

if [[ -z ${ORDER_DEDUP_TEST_BINARY:-} ]]; then
    "$root/scripts/setup" --no-linters
    echo "building build/order-dedup" >&2
    targets=(order-dedup order-dedup-faults tools)
    cmake -S "$root" -B "$root/build" >/dev/null
    log=$(cmake --build "$root/build" --parallel "$(nproc)" --target "${targets[@]}" 2>&1) ||
        { echo "$log" >&2 && exit 1; }
fi
PYTHONPATH=$root/tests exec "$root/.deps/venv/bin/python" -u -m "$@"
