"""A bar chart of speed ratios."""

from collections.abc import Mapping
from pathlib import Path

from matplotlib import rc_context
from matplotlib.figure import Figure


def draw_ratios(ratios: Mapping[str, float], title: str, path: Path) -> None:
    names = sorted(ratios, key=ratios.__getitem__)
    values = [ratios[name] for name in names]
    figure = Figure(figsize=(7.5, 1.2 + 0.21 * len(names)), layout="constrained")
    axes = figure.subplots()
    bars = axes.barh(names, values, color=["#2a7ab0" if x >= 1 else "#d1772c" for x in values])
    axes.bar_label(bars, fmt="%.2f", padding=3, fontsize=8)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set(title=title, xlabel="The fastest peer's time over tentacl's")
    axes.margins(x=0.08, y=0.01)
    axes.tick_params(labelsize=8)
    with rc_context({"svg.fonttype": "none"}):
        figure.savefig(path)
