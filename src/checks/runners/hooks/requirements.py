"""Prints how this environment differs from the requirements in ASKED and the names in REMOVED, which the caller defines."""

import json
from importlib import metadata

try:
    from packaging.requirements import Requirement
except ImportError:
    try:
        from pip._vendor.packaging.requirements import Requirement
    except ImportError:
        # An environment that uv made may have neither.
        Requirement = None


def installed(name):
    try:
        return metadata.version(name)
    except metadata.PackageNotFoundError:
        return None


def shortfall(line):
    try:
        wanted = Requirement(line)
    except (TypeError, ValueError):
        return "cannot be confirmed"
    if wanted.marker and not wanted.marker.evaluate({"extra": ""}):
        return None
    version = installed(wanted.name)
    if not version:
        return "not installed"
    if wanted.url:
        return "cannot be confirmed"
    return None if wanted.specifier.contains(version, prereleases=True) else version + " is installed"


print(json.dumps({"shortfalls": [shortfall(line) for line in ASKED], "left": [name for name in REMOVED if installed(name)]}))
