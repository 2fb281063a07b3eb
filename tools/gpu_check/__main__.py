"""`make gpu-check`: runs what this machine allows, lists the rest, and writes a report."""

import argparse
import sys
import traceback
from collections.abc import Iterator
from pathlib import Path

from .outcome import Outcome, failed
from .report import Report


def _run_checks(report: Report, tests: Path | None) -> Iterator[Outcome]:
    # Imported only here, so that a missing or broken package ends up in the report too.
    from ...engines.runtimes.gpu.drivers import open_driver
    from ...engines.runtimes.gpu.drivers.contract import NoGpuError
    from .checks import all_checks

    try:
        driver = open_driver()
    except NoGpuError as error:
        yield Outcome("Every check and benchmark", "not run", str(error))
        return
    report.card = f"{driver.device_name} (sm{driver.sm})"
    print(f"Checking the {report.card}")
    yield from all_checks(driver, tests)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("report", type=Path)
    parser.add_argument("--tests", type=Path)
    arguments = parser.parse_args()
    report = Report(arguments.report)
    try:
        for outcome in _run_checks(report, arguments.tests):
            report.add(outcome)
    except BaseException as error:  # Ctrl-C too
        traceback.print_exc()
        report.add(failed("The remaining checks", error))
    return report.finish()


if __name__ == "__main__":
    sys.exit(main())
