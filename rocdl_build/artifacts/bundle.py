"""Clang offload bundles, the container that hipModuleLoad reads."""

import hashlib
import struct
import zlib
from collections.abc import Iterable, Mapping

MAGIC = b"__CLANG_OFFLOAD_BUNDLE__"
COMPRESSED_MAGIC = b"CCOB"
_HOST = "host-x86_64-unknown-linux-gnu-"
_DEVICE = "hipv4-amdgcn-amd-amdhsa--"
_ALIGNMENT = 4096
_ENTRY = struct.Struct("<QQQ")
# Magic, version, method, whole size, unpacked size, the start of the MD5. Version 2 has the widest support.
_COMPRESSED_HEADER = struct.Struct("<4sHHII8s")
_COMPRESSED_HEADER_SIZES = {1: 20, 2: 24, 3: 32}
_ZSTD = 1


def index_size(targets: Iterable[str]) -> int:
    """The bytes that list the entries of a bundle for these target IDs."""
    names = [_HOST, *(_DEVICE + target for target in targets)]
    return len(MAGIC) + 8 + sum(_ENTRY.size + len(name) for name in names)


def write_bundle(objects: Mapping[str, bytes], compress: bool) -> bytes:
    """`objects` maps target IDs to code objects."""
    entries = {_HOST: b""} | {_DEVICE + target: data for target, data in objects.items()}
    header = bytearray(MAGIC + len(entries).to_bytes(8, "little"))
    start = index_size(objects)
    payload = bytearray()
    for name, data in entries.items():
        payload += bytes(-(start + len(payload)) % _ALIGNMENT)
        header += _ENTRY.pack(start + len(payload), len(data), len(name)) + name.encode()
        payload += data
    plain = bytes(header + payload)
    if not compress:
        return plain
    import zstandard

    packed = zstandard.compress(plain, 9)
    check = hashlib.md5(plain, usedforsecurity=False).digest()[:8]
    size = _COMPRESSED_HEADER.size + len(packed)
    return _COMPRESSED_HEADER.pack(COMPRESSED_MAGIC, 2, _ZSTD, size, len(plain), check) + packed


def read_bundle(data: bytes) -> dict[str, bytes]:
    """The non-empty entries, by their IDs. Raises ValueError if the bundle is damaged."""
    import zstandard

    try:
        if data.startswith(COMPRESSED_MAGIC):
            version, method = struct.unpack_from("<HH", data, 4)
            unpacker = zstandard.ZstdDecompressor() if method == _ZSTD else zlib
            data = unpacker.decompressobj().decompress(data[_COMPRESSED_HEADER_SIZES[version] :])
        if not data.startswith(MAGIC):
            raise ValueError("not an offload bundle")
        entries, position = {}, len(MAGIC) + 8
        for _ in range(int.from_bytes(data[len(MAGIC) : position], "little")):
            offset, size, length = _ENTRY.unpack_from(data, position)
            position += _ENTRY.size + length
            if offset + size > len(data):
                raise ValueError("the bundle is cut short")
            if size:
                entries[data[position - length : position].decode()] = data[offset : offset + size]
        return entries
    except (struct.error, zlib.error, zstandard.ZstdError, KeyError, OverflowError) as error:
        raise ValueError(f"the bundle is damaged ({error})") from None
