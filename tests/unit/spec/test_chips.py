import pytest

from rocdl_build.errors import ConfigError
from rocdl_build.spec.chips import select_targets
from rocdl_build.spec.origin import flag


def ids(*selectors):
    return [target.id for target in select_targets(selectors, flag("--chip"))]


def test_selectors():
    assert ids("MI300X", "AMD Instinct MI300A", "GFX90A", "Radeon RX 7900 XTX") == ["gfx90a", "gfx942", "gfx1100"]
    assert ids("gfx942:xnack+:sramecc-", "gfx942:sramecc-:xnack+") == ["gfx942:sramecc-:xnack+"]
    assert ids("cdna") == ["gfx908", "gfx90a", "gfx942", "gfx950"]
    assert ids("!gfx908", "cdna:xnack-", "-mi355x") == ["gfx90a:xnack-", "gfx942:xnack-"]
    assert ids("gfx110*", "!gfx1103") == ["gfx1100", "gfx1101", "gfx1102"]
    assert ids("rdna3", "!rdna3.5") == ids("gfx110?")
    assert "gfx11-generic" not in ids("gfx11*") and ids("gfx11-generic") == ["gfx11-generic"]


def test_products_that_differ_by_a_digit_are_different_chips():
    assert ids("rx6600", "rx6600xt", "rx6650xt", "w6600") == ["gfx1032"]
    assert ids("rx6700", "rx6750xt") == ["gfx1031"]
    assert [ids(name)[0] for name in ("rx6950xt", "w5500", "rx7700")] == ["gfx1030", "gfx1012", "gfx1101"]
    assert ids("rx9060") + ids("Radeon RX 9070 GRE") == ["gfx1200", "gfx1201"]


@pytest.mark.parametrize("name", ["rx6500xt", "rx7650", "w6400", "mi400x", "radeon-v", "strix"])
def test_a_near_miss_suggests_no_product(name):
    with pytest.raises(ConfigError, match="unknown chip") as caught:
        ids(name)
    assert "did you mean" not in str(caught.value)
