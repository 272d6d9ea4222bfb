"""Times capra's commands and routes at a usual size and at ten times that, and prints a Markdown table."""

import argparse
import sys
import time
from collections import defaultdict
from collections.abc import Collection

from manual.markdown import table
from sandbox.command_bench.inputs import REGIONS
from sandbox.command_bench.rows import ROWS, SIZES, Command, Row
from sandbox.command_bench.scenarios import Scenarios
from sandbox.command_bench.timing import CUT_OFF_SECONDS, Measurement, Timer
from sandbox.session import Sandbox, open_sandbox

HEADER = ["Row", "Command or route", "Sizes", "Usual", "Ten times", "Growth", "CPU (s)", "Requests to AWS"]
BEGAN = time.monotonic()

type Results = dict[str, list[Measurement]]


def announce(text: str) -> None:
    print(f"{time.monotonic() - BEGAN:4.0f} s  {text}", file=sys.stderr, flush=True)


def measure(sandbox: Sandbox, names: Collection[str]) -> Results:
    scenarios, timer = Scenarios(sandbox), Timer(sandbox, REGIONS[0])
    set_ups = {
        "files": scenarios.files,
        "machines": scenarios.machines,
        "planned machines": scenarios.planned_machines,
        "masters": scenarios.masters,
        "clusters": scenarios.clusters,
    }
    results: Results = defaultdict(list)
    for scenario, set_up in set_ups.items():
        rows = {name: row for name, row in ROWS[scenario].items() if name in names}
        for size in SIZES[scenario] if rows else ():
            announce(f"Setting up {size} {scenario}")
            with set_up(size) as values:
                for name, row in rows.items():
                    result = timer.measure(row, values)
                    announce(f"{name}: {result.failure or duration(result)}")
                    results[name].append(result)
    return results


def duration(result: Measurement) -> str:
    if result.failure:
        return "failed"
    if result.is_cut_off:
        return f"over {CUT_OFF_SECONDS} s"
    return f"{result.seconds:.1f} s" if result.seconds >= 1 else f"{1000 * result.seconds:.0f} ms"


def growth(usual: Measurement, large: Measurement) -> str:
    if usual.failure or large.failure or usual.is_cut_off:
        return ""
    return f"{'over ' if large.is_cut_off else ''}{large.seconds / usual.seconds:.1f}x"


def title(row: Row) -> str:
    if isinstance(row, Command):
        return f"`capra {row.words}`"
    return f"`{row.method} {row.path}`"


def report(results: Results) -> str:
    lines = [
        [
            name,
            title(row),
            f"{' / '.join(map(str, SIZES[scenario]))} {scenario}",
            *map(duration, pair),
            growth(*pair),
            " / ".join(f"{each.cpu_seconds:.2f}" for each in pair if each.cpu_seconds is not None),
            " / ".join(str(each.aws_requests) for each in pair),
        ]
        for scenario, rows in ROWS.items()
        for name, row in rows.items()
        if (pair := results.get(name))
    ]
    return table(HEADER, lines)


def main() -> None:
    known = [name for rows in ROWS.values() for name in rows]
    parser = argparse.ArgumentParser(prog="python -m sandbox.command_bench", description=__doc__)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"default: all of {', '.join(known)}")
    names = parser.parse_args().rows or known
    if unknown := [name for name in names if name not in known]:
        parser.error(f"there is no row {', '.join(unknown)}; --help lists the rows")
    with open_sandbox() as sandbox:
        sandbox.set_up(REGIONS[0], announce)
        results = measure(sandbox, names)
        print(report(results))
        if any(each.failure for pair in results.values() for each in pair):
            sys.exit("A row failed, for the reason that is shown above the table.")


if __name__ == "__main__":
    main()
