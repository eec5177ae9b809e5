# SPDX-License-Identifier: GPL-2.0-only
"""Faults of one link, each lasting for a with block, and a node's reload.

A fault takes the link, and the node at whose end it is, if it has an end.
"""

from contextlib import contextmanager

# Bytes a second. The guests can fill four such links in both directions.
SLOW_RATE = 1e6


@contextmanager
def carrier_lost(link, node):
    link.pull_cable(node)
    yield
    link.restore()
    link.mend()


def both_carriers_lost(link, _node):
    return carrier_lost(link, None)


@contextmanager
def one_way_loss(link, node):
    link.drop(source=node)
    yield
    link.restore()


def silent_loss(link, _node):
    return one_way_loss(link, None)


@contextmanager
def random_loss(link, _node):
    link.drop(0.02)
    yield
    link.restore()


@contextmanager
def route_severed(link, _node):
    link.sever_route()
    yield
    link.restore()


@contextmanager
def slowdown(link, _node):
    link.shape(SLOW_RATE / 20)
    yield
    link.restore()


@contextmanager
def long_delay(link, _node):
    link.shape(delay=0.04)
    yield
    link.restore()


@contextmanager
def slow_links(cluster, rate=SLOW_RATE):
    """Yields a function that slows them again, after a fault has ended."""
    def shape():
        for link in cluster.links:
            link.shape(rate)

    shape()
    yield shape
    for link in cluster.links:
        link.restore()


@contextmanager
def device_removed(link, node):
    node.remove_device(link.index)
    yield
    node.add_device(link.index)


@contextmanager
def address_removed(link, node):
    node.remove_address(link.index)
    yield
    node.add_address(link.index)
    link.mend()


def reload(node):
    node.kill_all()
    node.unload()
    node.load()
