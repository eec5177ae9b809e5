# SPDX-License-Identifier: GPL-2.0-only
"""Fixtures, order and verdict for all three layers of tests."""

import os

import pytest

from rig import coverage
from rig.build import KEYS, NEWEST
from rig.keeper import Keeper

DEFAULT_SHAPE = {"kernel": "debug", "nodes": 2, "links": 1}
LAYERS = ("test_kunit.py", "test_guest.py")
NEXT_ITEM = pytest.StashKey()

if not os.environ.get("RDS_TOOLS"):
    collect_ignore = ["cluster/test_rds_tools.py"]


def kernels_for(wanted):
    """Equal clusters get equal names. Of a list, the first is under test."""
    first, *rest = [wanted] if isinstance(wanted, str) else wanted
    if first == "any":
        first = "debug" if NEWEST or coverage.FOLDER else "6.12"
    if NEWEST and first == "6.12":
        first = "newest"
    return first if set(rest) <= {first} else (first, *rest)


def options_of(item):
    """The cluster marks of a test, the nearest one last."""
    options = dict(DEFAULT_SHAPE)
    for mark in reversed(list(item.iter_markers("cluster"))):
        options.update(mark.kwargs)
    options["kernel"] = kernels_for(options["kernel"])
    return options


def shape_of(item):
    """The arguments of the cluster that a test needs, if it needs one."""
    if item is None or "cluster" not in item.fixturenames:
        return None
    return {name: value for name, value in options_of(item).items()
            if name != "module"}


@pytest.fixture(scope="session")
def keeper(pytestconfig):
    keeper = Keeper(kmemleak=not pytestconfig.getoption("no_kmemleak"))
    yield keeper
    keeper.close()


@pytest.fixture
def cluster(request, keeper):
    """Guests with a freshly loaded module. The cluster mark changes them:

    @pytest.mark.cluster(nodes=3, links=2)
    @pytest.mark.cluster(kernel="6.12", module="none")

    kernel="any" is the quick 6.12, unless the run is a thorough one.
    """
    item = request.node
    options, shape = options_of(item), shape_of(item)

    def take_back():
        following = item.stash.get(NEXT_ITEM, None)
        keeper.take_back(scan=shape_of(following) != shape)

    cluster = keeper.lend(shape, item.name)
    request.addfinalizer(take_back)
    if (module := options.get("module", "ours")) != "none":
        cluster.load(module)
    return cluster


@pytest.fixture(scope="module")
def selected_cases(request):
    """(group, case) of each test of this file that is going to run."""
    return [(item.callspec.params["group"], item.callspec.params["case"])
            for item in request.session.items
            if item.path == request.path and hasattr(item, "callspec")]


def pytest_addoption(parser):
    parser.addoption("--no-kmemleak", action="store_true",
                     help="run faster, and miss leaks")


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_teardown(item, nextitem):
    item.stash[NEXT_ITEM] = nextitem


def runs_on(item, *kernels):
    """Whether a test's first guest has one of these."""
    if item.path.name in LAYERS:
        return "debug" in kernels
    kernel = (shape_of(item) or {}).get("kernel")
    return (kernel[0] if isinstance(kernel, tuple) else kernel) in kernels


def pytest_collection_modifyitems(items):
    """The lowest layer first, and together those that can share guests."""
    if coverage.FOLDER:
        items[:] = [item for item in items if runs_on(item, "debug")]
    if NEWEST:
        items[:] = [item for item in items if runs_on(item, "debug", "newest")
                    and not item.get_closest_marker("not_newest")]
    if KEYS:
        items[:] = [item for item in items if shape_of(item)
                    and not item.get_closest_marker("not_with_keys")]
    shapes = [shape_of(item) for item in items]

    def rank(item):
        name, shape = item.path.name, shape_of(item)
        layer = LAYERS.index(name) if name in LAYERS else len(LAYERS)
        return layer, not shape, shapes.index(shape)

    items.sort(key=rank)


class Verdict:
    """Counts each test once. Whatever did not pass, a skip included, failed.
    """

    def __init__(self):
        self.passed = set()
        self.failed = set()

    def pytest_collectreport(self, report):
        if not report.passed:
            self.failed.add(report.nodeid)

    def pytest_runtest_logreport(self, report):
        if not report.passed:
            self.failed.add(report.nodeid)
        elif report.when == "call":
            self.passed.add(report.nodeid)

    def pytest_sessionfinish(self, session):
        if self.failed and session.exitstatus == pytest.ExitCode.OK:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def pytest_unconfigure(self):
        passed = self.passed - self.failed
        print(f"{len(passed)} passed, {len(self.failed)} failed")


def pytest_configure(config):
    config.pluginmanager.register(Verdict())
