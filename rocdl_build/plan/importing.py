"""Passes to the tables of a pipeline file."""

from collections.abc import Sequence
from typing import Any

from rocdl_build.plan.pass_text import PassCall
from rocdl_build.spec import shipped
from rocdl_build.spec.formats import FORMAT_VERSION
from rocdl_build.spec.options import DEVICE_ONLY


def modernised(calls: Sequence[PassCall]) -> tuple[list[PassCall], list[str]]:
    """Passes that the pinned MLIR can read, and notes on what has changed."""
    facts = shipped.mlir_facts()
    former, attach, back_end = (facts["passes"][key] for key in ("former-back-end", "attach-target", "back-end"))
    current, notes = [], []
    for call in calls:
        options = {}
        for key, value in call.options.items():
            if value.startswith("%") and key not in facts["import"]:
                notes.append(f"dropped {key}={value} from {call.name}: only lit knows its value")
            elif call.name != former["name"]:
                options[key] = value
            elif key in former["options"]:
                options[former["options"][key]] = value
            elif value:
                notes.append(f"dropped {key}= from {call.name}")
        if call.name == former["name"]:
            notes.append(f"MLIR has replaced {call.name} with {attach} and {back_end}, so those take its place")
            current += [PassCall((), attach, options), PassCall((), back_end, {})]
        else:
            current.append(call._replace(options=options))
    return current, notes


def pipeline_tables(calls: Sequence[PassCall]) -> tuple[dict[str, Any], list[str]]:
    """The file's content, and notes on where it departs from the passes. Raises ValueError."""
    facts = shipped.mlir_facts()
    attach, back_end = facts["passes"]["attach-target"], facts["passes"]["back-end"]
    anchors = {tuple(nest): name for name, nest in facts["anchors"].items()}
    calls, notes = list(calls), []
    if not any(call.name == back_end for call in calls):
        calls.append(PassCall((), back_end, {}))
        notes.append(f"added {back_end}, which every pipeline needs")
    if not any(call.name == attach for call in calls):
        calls.insert([call.name for call in calls].index(back_end), PassCall((), attach, {}))
        notes.append(f"added {attach}, which every pipeline needs")
    steps: dict[str, Any] = {}
    options: dict[str, Any] = {}
    for call in calls:
        if call.nest not in anchors:
            raise ValueError(f"{call.name} is nested in {'/'.join(call.nest)}, where no step can run")
        given: dict[str, Any] = {key: value.replace("$", "$$") for key, value in call.options.items() if value}
        given |= {key: template for key, template in facts["import"].items() if key in call.options}
        if call.name == attach:
            if any(step["run"] == attach for step in steps.values()):
                notes.append(f"dropped a further {attach}: the project's chips take its place")
                continue
            # As options, the build can see the wave size and the ABI that they ask for.
            options = {key: {"default": given.pop(key)} for key in ("features", "abi") if key in given}
            given |= {key: f"${{{key}}}" for key in options} | {"chip": facts["import"]["chip"]}
            given["features"] = ["${features}", "${wave-feature}"] if "features" in options else ["${wave-feature}"]
        if call.name == back_end:
            for key, instead in facts["passes"]["back-end-reserved"].items():
                if given.pop(key, None):
                    notes.append(f"dropped {key}=; use {instead}")
        step = {"run": call.name, "on": anchors[call.nest], "after": next(reversed(steps), None), "with": given}
        count = sum(step["run"] == call.name for step in steps.values())
        steps[f"{call.name}-{count + 1}" if count else call.name] = {key: value for key, value in step.items() if value}
    if not any(call.name in facts["passes"]["lowering-launches"] and not call.nest for call in calls):
        options[DEVICE_ONLY.name] = {"default": True}
        notes.append(f"set {DEVICE_ONLY.name}, since no pass lowers the host's launches; it ends with {back_end}")
    return {"version": FORMAT_VERSION, **({"option": options} if options else {}), "pass": steps}, notes
