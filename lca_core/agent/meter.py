"""How full the context is and what a chat has spent, in figures and in words."""

from lca_core.protocol.events import Meter, Usage


def meter(used: int, window: int, spent: Usage) -> Meter:
    parts = [f"{min(round(100 * used / window), 100)}% of {short(window)}"] if window else []
    if spent.input or spent.output:
        cached = f" + {short(spent.cached)} cached" if spent.cached else ""
        parts.append(f"{short(max(spent.input - spent.cached, 0))} in{cached}, {short(spent.output)} out")
    if spent.cost:
        parts.append(f"${spent.cost:,.2f}" if spent.cost >= 0.1 else f"${spent.cost:.4f}")
    return Meter(used, window, spent.input, spent.output, spent.cached, spent.cost, " · ".join(parts))


def short(count: int) -> str:
    if count < 1000:
        return str(count)
    return f"{count / 1e6:.3g}M" if count >= 999_500 else f"{count / 1000:.{2 if count < 9950 else 3}g}k"
