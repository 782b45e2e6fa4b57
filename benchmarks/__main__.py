"""Measures each piece of work beside its baseline. Exits with 1 if a target is missed.

docs/reference/performance.md has the current figures.
"""

import argparse
import multiprocessing
import sys
import traceback
from concurrent.futures import ProcessPoolExecutor

from benchmarks.rows import of_group, report

# Each is a module with a function `rows`.
GROUPS = (
    "large_cluster",
    "mirror",
    "watchers",
    "provision_topology",
    "drill",
    "evict_budgets",
    "snapshot_memory",
    "throughput",
    "round_trip",
    "replicas",
    "start_up",
    "lua_pool",
    "numa_search",
    "packing",
    "consolidation",
    "page",
    "footprint",
)


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("groups", nargs="*", metavar="GROUP", help=f"of {', '.join(GROUPS)}")
    groups = parser.parse_args().groups or GROUPS
    if unknown := set(groups).difference(GROUPS):
        parser.error(f"unknown group {min(unknown)}")
    rows, has_failed = [], False
    for group in groups:
        print(f"Measuring {group}...", file=sys.stderr)
        # A process each, so that no group inherits another's heap or warm caches.
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
            try:
                rows += fresh.submit(of_group, group).result()
            except Exception:  # the other groups' minutes are not wasted
                traceback.print_exc()
                has_failed = True
    return int(not report(rows) or has_failed)


if __name__ == "__main__":
    sys.exit(main())
