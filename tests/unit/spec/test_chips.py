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
