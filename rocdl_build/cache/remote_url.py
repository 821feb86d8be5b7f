"""The address of a shared cache, which can hold secrets."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rocdl_build.errors import ConfigError
from rocdl_build.files import located


def redacted(url: str) -> str:
    return re.sub(r"(?<=://).*@|\?.*", "", url, flags=re.DOTALL)


@dataclass(frozen=True, repr=False)
class RemoteUrl:
    protocol: str
    base: str
    # With its "?". It goes after each entry's path.
    query: str = ""

    def __str__(self) -> str:
        return redacted(self.base)

    def storage_options(self, timeout: float, connections: int) -> dict[str, Any]:
        """Imports the store's package."""
        import fsspec

        try:
            fsspec.get_filesystem_class(self.protocol)
        except ImportError:
            extra = "rocdl-build's `s3` extra" if self.protocol == "s3" else "its fsspec package"
            raise ConfigError(f"the remote cache {self} needs {extra}; install it") from None
        except ValueError:
            raise ConfigError(f"the remote cache {self} has a protocol that fsspec does not know") from None
        if self.protocol not in ("s3", "s3a"):
            return {}
        limits = {"connect_timeout": timeout, "read_timeout": timeout, "retries": {"max_attempts": 1}}
        return {"config_kwargs": limits | {"max_pool_connections": connections}, "use_listings_cache": False}


def parse_remote_url(url: str, folder: Path | None = None) -> RemoteUrl:
    """A plain path is one in `folder`."""
    if "::" in re.sub(r"\[.*?\]", "", redacted(url)):  # what is in brackets is an IPv6 address
        raise ConfigError(f"the remote cache {redacted(url)} is a chained URL; name the store itself, without `::`")
    if "://" not in url:
        return RemoteUrl("file", str(located(url, folder)))
    protocol = url.partition("://")[0]
    base, mark, query = url.partition("?")
    if mark and protocol not in ("http", "https"):
        raise ConfigError(
            f"the remote cache {redacted(url)} has a query, which only http and https URLs can have; "
            "give the store's settings in its environment variables"
        )
    return RemoteUrl(protocol, base, mark + query)
