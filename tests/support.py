import csv
import gzip
import importlib.util
import os
import shutil
import sysconfig

import pytest

# For subprocesses: finds the commands of this Python's environment, activated or not.
ENVIRONMENT = {**os.environ, "PATH": f"{sysconfig.get_path('scripts')}:{os.environ['PATH']}"}


def rows(path):
    """A result table as dictionaries of text, read by the standard library."""
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", newline="") as file:
        return list(csv.DictReader(file, delimiter="\t"))


def needs(*names):
    """Skip a test where a program or Python module is missing. In CI, that is a failure."""
    missing = [n for n in names if not (shutil.which(n) or importlib.util.find_spec(n))]
    return pytest.mark.skipif(
        bool(missing) and not os.environ.get("CI"), reason=f"needs {', '.join(missing)}"
    )


def edited(content, edits):
    """Apply each (place, bytes removed, bytes added); places wrap round."""
    for place, removed, added in edits:
        place %= len(content) + 1
        content = content[:place] + added + content[place + removed :]
    return content
