import privopt as po
from pictures import PRIVATE, TRUE, panels


def draw(guide):
    figure, axes = panels(height=2.6)
    allowed = [2**power for power in range(2, 11)]
    covers = [po.leakage.vertex_cover(guide.links, n_vertices=1024, bits=b).cover for b in allowed]
    axes.semilogx(allowed, list(map(len, covers)), "o-", color=PRIVATE, label="The cover")
    axes.axhline(1024, color=TRUE, ls=":", label="Every router")
    axes.set(xlabel="Bits that may leak", ylabel="Routers in the cover", ylim=(0, 1100))
    axes.set_xticks(allowed, [f"{bits:,}" for bits in allowed])
    axes.minorticks_off()
    axes.legend(frameon=False, loc="lower left")
    return figure
