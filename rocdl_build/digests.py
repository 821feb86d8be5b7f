"""The one way in which content becomes a digest, and a value becomes a key."""

import hashlib
from typing import Any

import msgspec

# SHA-256, in hexadecimal.
Digest = str


def digest(data: bytes) -> Digest:
    return hashlib.sha256(data).hexdigest()


def key_of(value: Any) -> Digest:
    """The order of a dict counts, since it can show in an output."""
    return digest(msgspec.json.encode(value))


def file_digest(path: str) -> Digest | None:
    try:
        with open(path, "rb", buffering=0) as file:
            return digest(file.readall())
    except OSError:
        return None


class Blobs(dict[Digest, bytes]):
    def add(self, data: bytes) -> Digest:
        name = digest(data)
        self[name] = data
        return name
