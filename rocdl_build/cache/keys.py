"""The one way in which content becomes a digest, and a recipe becomes a key."""

import hashlib
from typing import Any

import msgspec


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def key_of(recipe: Any) -> str:
    return digest(msgspec.json.encode(recipe, order="sorted"))


def file_digest(path: str) -> str | None:
    try:
        with open(path, "rb", buffering=0) as file:
            return digest(file.readall())
    except OSError:
        return None
