# SPDX-License-Identifier: GPL-2.0-only
"""Faults of one link, each lasting for a with block, and a node's reload.

A fault takes the link, and the node at whose end it is, if it has an end.
"""

from contextlib import contextmanager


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
