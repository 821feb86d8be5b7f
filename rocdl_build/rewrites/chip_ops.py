"""Stops at an op, or a form of one, that the chip lacks, and says which chips have it."""

import difflib
import re
from collections.abc import Iterator, Sequence

from rocdl_build.rewrites._forms import number_in, spelt
from rocdl_build.rewrites._rewrite import Rewrite
from rocdl_build.spec.chip_ops import Rule, chips_named, listed, show_chips, single_spaced, spelt_out, table
from rocdl_build.worker import ops
from rocdl_build.worker.diagnostics import Refusal
from rocdl_build.worker.ops import Op


class ChipOps(Rewrite, frozen=True):
    chip: str
    wave_size: int

    def triggers(self) -> Sequence[str]:
        return [name for rule in table().rule for name in rule.ops]

    def apply(self, module: Op) -> None:
        everything = ops.walk(module)
        names = {op.name for op in everything}
        rules: dict[str, list[Rule]] = {}
        for rule in table().rule:
            for name in ops.matching(names, rule.ops):
                rules.setdefault(name, []).append(rule)
        for op in everything:
            for rule in rules.get(op.name, ()):
                self._check(op, rule)

    def _check(self, op: Op, rule: Rule) -> None:
        form = spelt(op, rule.spelling)
        if not re.search(rule.only, form) or (rule.over and not _is_over(op, rule)):
            return
        if not any(offer.serves(self.chip, self.wave_size) and offer.has(form) for offer in rule.has):
            cause = single_spaced(f"{op.name} {form} {rule.because or _who_has(rule, form)}")
            raise Refusal(op, "; ".join(filter(None, [cause, self._nearest(rule, form), rule.instead])))

    def _nearest(self, rule: Rule, form: str) -> str:
        """Best is one that differs only in the lengths of its vectors."""
        offers = [offer for offer in rule.has if offer.serves(self.chip, self.wave_size)]
        own = [each for offer in offers for each in spelt_out(offer.forms or ())]
        alike = [each for each in own if _without_lengths(each) == _without_lengths(form)]
        nearest = alike or difflib.get_close_matches(form, own, n=1)
        wave = f" in waves of {self.wave_size}" if any(offer.wave_size for offer in offers) else ""
        return f"the nearest that this chip has{wave} is '{nearest[0]}'" if nearest else ""


def _is_over(op: Op, rule: Rule) -> bool:
    numbers = [(number_in(op, name), most) for name, most in rule.over.items()]
    return any(number is not None and number > most for number, most in numbers)


def _without_lengths(form: str) -> str:
    return re.sub(r"<\d+", "<", form)


def _who_has(rule: Rule, form: str) -> str:
    groups = list(_groups(rule, form))
    return f"is only on {listed(groups)}" if groups else "is on no chip"


def _groups(rule: Rule, form: str) -> Iterator[str]:
    for wave_size in (0, 32, 64):
        offers = [offer for offer in rule.has if offer.wave_size == wave_size and offer.has(form)]
        if names := {name for offer in offers for name in chips_named(offer.chips)}:
            yield show_chips(names) + (f" in waves of {wave_size}" if wave_size else "")
