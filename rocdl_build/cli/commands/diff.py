"""rocdl-build diff"""

import argparse
from typing import Any

import msgspec

from rocdl_build.artifacts.manifest import Manifest, read_manifest
from rocdl_build.cli import arguments as shared
from rocdl_build.cli.output import print_json, print_table


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("old", type=shared.path, metavar="OLD", help="a manifest or a build folder")
    parser.add_argument("new", type=shared.path, metavar="NEW", help="the same, after the change")
    shared.add_json(parser)


def _figures(manifest: Manifest) -> dict[tuple[str, str, str, str], dict[str, Any]]:
    return {
        (kernel, module, info.name, target): msgspec.to_builtins(info)
        | {"sha256": manifest.kernels[kernel].targets[target].modules[module].sha256}
        for kernel, module, target, info in manifest.entry_points()
    }


def run(arguments: argparse.Namespace) -> int:
    manifests = [read_manifest(shared.manifest_path(path)) for path in (arguments.old, arguments.new)]
    old, new = map(_figures, manifests)
    changes = []
    for key in sorted(old.keys() | new.keys()):
        if old.get(key) != new.get(key):
            status = "added" if key not in old else "removed" if key not in new else "changed"
            both = old[key] if status == "changed" else {}
            figures = {name: [was, new[key][name]] for name, was in both.items() if was != new[key][name]}
            names = dict(zip(("kernel", "module", "function", "target"), key, strict=True))
            changes.append(names | {"status": status, "figures": figures})
    toolchain = [part for part, value in manifests[1].toolchain.items() if manifests[0].toolchain.get(part) != value]
    if arguments.json:
        print_json({"changes": changes, "toolchain": toolchain})
        return 0
    if toolchain:
        print(f"The toolchain changed: {', '.join(toolchain)}.")
    if changes:
        rows = [[item["kernel"], item["function"], item["target"], _summary(item)] for item in changes]
        print_table(["kernel", "function", "target", "change"], rows)
    else:
        print("No code object changed.")
    return 0


def _summary(change: dict[str, Any]) -> str:
    if change["status"] != "changed":
        return str(change["status"])
    parts = [f"{name} {was} → {now}" for name, (was, now) in change["figures"].items() if isinstance(was, int)]
    if "arguments" in change["figures"]:
        parts.append("other arguments")
    return ", ".join(parts) or "other code, the same figures"
