"""The command line of `python -m cubind`."""

import argparse
import sys

from cubind import _report

if __name__ == "__main__":
    argparse.ArgumentParser(prog="python -m cubind", description=_report.__doc__).parse_args()
    sys.exit(_report.main())
