"""Prints which of the requirements in ASKED, which the caller defines, this environment does not meet."""

import json
from importlib import metadata

try:
    from packaging.requirements import Requirement
except ImportError:
    from pip._vendor.packaging.requirements import Requirement


def shortfall(line):
    try:
        wanted = Requirement(line)
        if wanted.marker and not wanted.marker.evaluate({"extra": ""}):
            return None
        version = metadata.version(wanted.name)
        if not wanted.url:
            return None if wanted.specifier.contains(version, prereleases=True) else version + " is installed"
    except metadata.PackageNotFoundError:
        return "not installed"
    except ValueError:
        pass
    return "cannot be confirmed"


print(json.dumps([shortfall(line) for line in ASKED]))
