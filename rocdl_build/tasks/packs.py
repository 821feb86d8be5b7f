"""A kernel's cache entries, also kept as one remote entry, so that a fresh checkout needs one request for them."""

from collections.abc import Sequence

from rocdl_build.tasks.node import Node


def _pack_key(nodes: Sequence[Node]) -> str:
    """Known as soon as the source is parsed, unlike the keys inside, each of which needs the result before it."""
    root, *rest = nodes
    return root.engine.key("pack", [root.outcome.digests["ir"], [node.settings() for node in rest]])


def fetch_pack(nodes: Sequence[Node]) -> None:
    cache = nodes[0].engine.cache
    if cache.remote and not cache.local.has(nodes[1].key()):
        cache.fetch_pack(_pack_key(nodes))


def share_pack(nodes: Sequence[Node]) -> None:
    cache = nodes[0].engine.cache
    if cache.remote:
        cache.share_pack(_pack_key(nodes), [node.key() for node in nodes[1:] if node.is_shared])
