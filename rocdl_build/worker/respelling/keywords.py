"""Attributes that a newer MLIR takes only as keywords, and no longer in the op's dictionary."""

from rocdl_build.worker.respelling.found import Found, dictionary, untyped


def as_keywords(found: Found) -> str:
    """Fills `today` with `$NAME` for each of the rule's `keywords`, all of them as `$keywords`, and the `$rest`."""
    rule = found.rule
    attributes = rule.get("defaults", {}) | found.attributes("attributes")
    spelt = dict.fromkeys(rule["keywords"], "")
    for name in spelt.keys() & attributes.keys():
        value = untyped(attributes.pop(name))
        spelt[name] = rule["form"].format(name=name, value=value) if value else name
    others = [text for name, text in spelt.items() if text and f"${name}" not in rule["today"]]
    keywords = rule.get("separator", " ").join(others)
    return found.filled(rule["today"], keywords=keywords, rest=dictionary(attributes), **spelt)
