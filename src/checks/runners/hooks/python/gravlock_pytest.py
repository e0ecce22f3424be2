"""Writes the journal that journal.cjs writes for other runners.

pytest finds it as an entry point. Named with -p, it would fail every check that sets a PYTHONPATH of its own.
"""

import json
import os
import time
from json import dumps  # Tests replace what modules hold.
from os import write

import pytest

MAX_MESSAGE_CHARS = 4000
FOUND_NO_TESTS = 5


@pytest.hookimpl(hookwrapper=True)
def pytest_load_initial_conftests(early_config):
    """The earliest hook, which comes before any of the project's code."""
    folder = os.environ.get("GRAVLOCK_TESTS")
    journal = folder and Journal(folder, early_config)
    outcome = yield
    if journal and outcome.excinfo:
        journal.crash(None, str(outcome.excinfo[1]))
    elif journal:
        early_config.pluginmanager.register(journal)


def pytest_configure(config):
    only = getattr(config, "workerinput", {}).get("gravlock_only")
    if only is not None:
        config.pluginmanager.register(Only(only))


class Journal:
    def __init__(self, folder, config):
        with open(os.path.join(folder, "plan.json"), encoding="utf-8") as file:
            plan = json.load(file)
        self.config = config
        self.only = [entry["file"] for entry in plan["only"]] if "only" in plan else None
        self.running = {}
        self.is_whole = True
        name = "%d-%d" % (time.monotonic() * 1e9, os.getpid())
        self.fd = os.open(os.path.join(folder, "journals", name), os.O_WRONLY | os.O_CREAT | os.O_APPEND)
        self.write(event="start", runner="pytest")
        self.environment = {each["name"]: leave_environment(**each) for each in plan["additions"]}

    def write(self, **entry):
        known = {key: value for key, value in entry.items() if value is not None}
        write(self.fd, (dumps(known) + "\n").encode())

    def crash(self, file, message):
        self.write(event="crash", file=file, message=message[-MAX_MESSAGE_CHARS:])

    def tell(self, nodeid, status, message):
        file, names = self.locate(nodeid)
        self.write(event="test", file=file, names=names, status=status, message=message)

    def locate(self, nodeid):
        path, _, rest = nodeid.partition("::")
        name, bracket, parameters = rest.partition("[")
        names = name.split("::")
        names[-1] += bracket + parameters
        return (self.root + os.sep + path if path else None), (names if rest else None)

    @pytest.hookimpl(tryfirst=True)
    def pytest_configure(self, config):
        self.root = str(getattr(config, "rootpath", None) or config.rootdir)
        config.option.maxfail = 0
        config.option.continue_on_collection_errors = True
        if self.only is not None:
            config.pluginmanager.register(Only(self.only))

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node):
        """With xdist, the workers collect, and their reports come here."""
        node.workerinput["gravlock_only"] = self.only

    def pytest_collectreport(self, report):
        if report.failed:
            file = self.locate(report.nodeid)[0]
            self.crash(None if file and os.path.isdir(file) else file, report.longreprtext)
        elif report.skipped:
            self.tell(report.nodeid, *result_of(report))

    def pytest_runtest_logreport(self, report):
        """Set-up, call, subtests and tear-down each have a report, and the worst counts."""
        if report.failed or report.skipped or (report.when == "call" and report.passed):
            results = self.running.setdefault(report.nodeid, {})
            # A skipped subtest says nothing of the test around it.
            if report.failed or not hasattr(report, "context"):
                results.setdefault(*result_of(report))
        if report.when not in ("setup", "call"):
            results = self.running.pop(report.nodeid, {})
            for status in [each for each in ("failed", "skipped", "passed") if each in results][:1]:
                self.tell(report.nodeid, status, results[status])

    def pytest_keyboard_interrupt(self, excinfo):
        self.crash(None, excinfo.exconly())

    def pytest_internalerror(self, excrepr):
        self.crash(None, str(excrepr))

    def pytest_sessionstart(self):
        self.is_whole = False

    def pytest_sessionfinish(self, session, exitstatus):
        self.is_whole = exitstatus in (0, 1, FOUND_NO_TESTS)
        if self.only is not None and exitstatus == FOUND_NO_TESTS:
            session.exitstatus = 0

    def pytest_unconfigure(self):
        if self.is_whole:
            self.write(event="end")
        # A script may call pytest.main() again.
        os.environ.update({name: value for name, value in self.environment.items() if value})


class Only:
    def __init__(self, files):
        self.files = {os.path.normpath(file) for file in files}

    def is_unwanted(self, path):
        path = str(path)
        # None leaves it to the project's own rules.
        return (os.path.isfile(path) and path not in self.files and not path.endswith("__init__.py")) or None

    if hasattr(pytest, "version_tuple"):  # Since pytest 7.

        def pytest_ignore_collect(self, collection_path):
            return self.is_unwanted(collection_path)

    def pytest_collection_modifyitems(self, items):
        """A file that the command names is collected regardless."""
        items[:] = [item for item in items if not self.is_unwanted(getattr(item, "path", None) or item.fspath)]


def result_of(report):
    if report.failed:
        summary = getattr(getattr(report.longrepr, "reprcrash", None), "message", "")[: MAX_MESSAGE_CHARS // 2]
        return "failed", (summary + "\n\n" + report.longreprtext[-MAX_MESSAGE_CHARS // 2 :]).strip()
    if hasattr(report, "wasxfail"):
        return "skipped", report.wasxfail or None
    if report.skipped:
        reason = report.longrepr[-1] if isinstance(report.longrepr, (tuple, list)) else report.longreprtext
        return "skipped", reason.replace("Skipped: ", "", 1)
    return "passed", None


def leave_environment(name, value, separator):
    """Tests see the user's variables, and what they start is not recorded. Gives the value as it was."""
    was = os.environ.pop(name, "")
    rest = (separator + was + separator).replace(separator + value + separator, separator, 1)[1:-1]
    if rest:
        os.environ[name] = rest
    return was
