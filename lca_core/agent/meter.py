"""How full the context is and what a chat has spent, in figures and in words."""

from lca_core.protocol.events import Meter, Usage


def make_meter(used: int, window: int, spent: Usage) -> Meter:
    fullness = f"{min(round(100 * used / window), 100)}% of {abbreviate(window)}" if window else ""
    text = " · ".join(filter(None, (fullness, describe_spending(spent))))
    return Meter(used, window, spent.input, spent.output, spent.cached, spent.cost, text)


def describe_spending(spent: Usage) -> str:
    parts = []
    if spent.input or spent.output:
        uncached = max(spent.input - spent.cached, 0)
        cached = f" + {abbreviate(spent.cached)} cached" if spent.cached else ""
        parts.append(f"{abbreviate(uncached)} in{cached}, {abbreviate(spent.output)} out")
    if spent.cost:
        parts.append(format_cost(spent.cost))
    return " · ".join(parts)


def format_cost(cost: float) -> str:
    return f"${cost:,.2f}" if cost >= 0.1 else f"${cost:.4f}"


def abbreviate(count: int) -> str:
    """Write a count in a few characters: 950, 1.2k, 131k, 1.05M."""
    if count < 1000:
        return str(count)
    if count < 9_950:
        return f"{count / 1000:.2g}k"
    if count < 999_500:
        return f"{count / 1000:.3g}k"
    return f"{count / 1e6:.3g}M"
