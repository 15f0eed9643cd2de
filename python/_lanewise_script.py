"""What pip installs as `lanewise`: the same as `python -m lanewise`, but quicker to start."""

import importlib.util
import sys


def main() -> None:
    # Enter the package without running its __init__, which imports NumPy.
    if package := importlib.util.find_spec("lanewise"):
        sys.modules["lanewise"] = importlib.util.module_from_spec(package)
    importlib.import_module("lanewise.__main__").main()
