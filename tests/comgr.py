"""Reads code objects and bundles with AMD's comgr, by the calls of HIP 6.3's hip_fatbin.cpp and devprogram.cpp."""

import ctypes
from ctypes import byref, c_char_p, c_size_t, c_uint64

TRIPLE = "amdgcn-amd-amdhsa--"
_EXECUTABLE, _FATBIN, _OBJECT_BUNDLE = 0x8, 0x10, 0x14
_HIP, _UNBUNDLE = 0x4, 0x12
_SHOWN_BYTES = 4096


class Refused(Exception):
    pass


class _Query(ctypes.Structure):
    _fields_ = [("isa", c_char_p), ("size", c_size_t), ("offset", c_uint64)]


class Comgr:
    def __init__(self, library):
        self._library = ctypes.CDLL(str(library))

    def _call(self, name, *arguments):
        if status := getattr(self._library, f"amd_comgr_{name}")(*arguments):
            raise Refused(f"{name} gave status {status}")

    def _handle(self, name, *arguments):
        self._call(name, *arguments, byref(handle := c_uint64()))
        return handle

    def _bytes(self, name, handle):
        self._call(name, handle, byref(size := c_size_t()), None)
        self._call(name, handle, byref(size), buffer := ctypes.create_string_buffer(size.value))
        return buffer.raw

    def _text(self, name, handle):
        return self._bytes(name, handle).rstrip(b"\0").decode()

    def _data(self, kind, content):
        data = self._handle("create_data", kind)
        self._call("set_data", data, c_size_t(len(content)), content)
        return data

    def target(self, code_object):
        return self._text("get_data_isa_name", self._data(_EXECUTABLE, code_object)).removeprefix(TRIPLE)

    def first_kernel(self, code_object, *keys):
        metadata = self._handle("get_data_metadata", self._data(_EXECUTABLE, code_object))
        self._handle("metadata_lookup", metadata, b"amdhsa.version")
        kernels = self._handle("metadata_lookup", metadata, b"amdhsa.kernels")
        kernel = self._handle("index_list_metadata", kernels, c_size_t(0))
        values = [self._handle("metadata_lookup", kernel, key.encode()) for key in keys]
        return [self._text("get_metadata_string", value) for value in values]

    def entry(self, bundle, device):
        """The code object for a device, or nothing."""
        if bundle.startswith(b"CCOB"):
            return self._unbundled(bundle, device)
        query = _Query((TRIPLE + device).encode())
        self._call("lookup_code_object", self._data(_FATBIN, bundle[:_SHOWN_BYTES]), byref(query), c_size_t(1))
        return bundle[query.offset : query.offset + query.size]

    def _unbundled(self, bundle, device):
        data, given, made = self._data(_OBJECT_BUNDLE, bundle), *map(self._handle, ["create_data_set"] * 2)
        self._call("set_data_name", data, b"hipfatbin")
        self._call("data_set_add", given, data)
        action = self._handle("create_action_info")
        self._call("action_info_set_language", action, _HIP)
        wanted = c_char_p(f"hipv4-{TRIPLE}{device}".encode())
        self._call("action_info_set_bundle_entry_ids", action, byref(wanted), c_size_t(1))
        self._call("do_action", _UNBUNDLE, action, given, made)
        return self._bytes("get_data", self._handle("action_data_get_data", made, _EXECUTABLE, c_size_t(0)))
