"""Break publishing in every way that we can, and examine what is left. It prints CSV.

PostgreSQL and S3 are included after `eval "$(.ci/services start)"`.
"""

import argparse
import csv
import shutil
import sys
from pathlib import Path

from tests.harness import crashes
from tests.harness.markets import NO_SERVICES, empty_market, have_services

SMALL_DISK_BYTES = 2**26
CHECKS = {
    "An error at each step": lambda location: crashes.fail_each_step(location, "error"),
    "kill -9 at each step": lambda location: crashes.fail_each_step(location, "crash"),
    "kill -9 of a publisher, at random": lambda location: crashes.kill_publishers(location, 100),
    "kill -9 of a server, at random": lambda location: crashes.kill_servers(location, 20),
    "16 publishers, two servers": crashes.publish_together,
}


def outcomes(small_disk: Path | None):
    if have_services():
        with empty_market("postgres", alone=True) as location:
            yield "Database crash and restart, under load", "postgres", crashes.restart_database(location, 5)
    else:
        print(NO_SERVICES, file=sys.stderr)
    if small_disk:
        yield "A full disk", "sqlite", crashes.fill_disk(small_disk, 200)
    for store in ("sqlite", "postgres") if have_services() else ("sqlite",):
        for name, check in CHECKS.items():
            with empty_market(store) as location:
                yield name, store, check(location)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--small-disk", type=Path, help="an empty file system of up to 64 MB, to fill")
    small_disk = parser.parse_args().small_disk
    if small_disk and shutil.disk_usage(small_disk).total > SMALL_DISK_BYTES:
        parser.error(f"{small_disk} is on a file system of over 64 MB, which this will not fill")

    table, failed = csv.writer(sys.stdout, lineterminator="\n"), False
    table.writerow(["failure", "store", "failures", "acknowledged", "visible", "orphans", "problems"])
    for name, store, outcome in outcomes(small_disk):
        counts = outcome.failures, outcome.acknowledged, outcome.visible, outcome.orphans
        table.writerow([name, store, *counts, "; ".join(outcome.problems) or "none"])
        failed = failed or bool(outcome.problems)
    sys.exit(failed)


if __name__ == "__main__":
    main()
