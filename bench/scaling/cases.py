"""What is timed. To add a case, write a function that does the work for one size, and yield it in `all_cases`.

Most cases take their input from a test, which checks the result at a small size.
"""

import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from bench.scaling.measure import ScalingCase, TimeLimitCase
from lca_core.frontends.cli.chat.markdown import Markdown
from tests.fuzz import test_agent_input, test_growth
from tests.guards import test_detectors, test_settings_files
from tests.index import test_manifests
from tests.llm.parsing import test_reader


def stream_markdown(lines: int) -> None:
    """Render a long reply in the terminal, a line at a time. A late line must cost no more than an early one."""
    markdown = Markdown(True, lambda: 80)
    for piece in ["Some **words**.\n\n"] * lines + ["```python\n"] + ["x = f(1)\n"] * lines:
        markdown.add(piece)
        markdown.take()


def run_on_repeated(work: Callable[[str], object], piece: str, times: int) -> None:
    work(piece * times)


def read_broken_manifest(name: str) -> None:
    file, content = test_manifests.BROKEN[name]
    with tempfile.TemporaryDirectory() as root:
        test_manifests.facts(Path(root), {file: content})


def all_cases() -> Iterator[ScalingCase | TimeLimitCase]:
    """Yield every case. Some write in the current folder and in LCA_HOME."""
    yield ScalingCase("terminal-markdown", stream_markdown, 200)
    for start, unit in test_reader.LONG_RUNS:
        yield ScalingCase(f"reply-reader {start + unit!a}", partial(test_reader.read_long_run, start, unit), 40_000)
    for unit in test_detectors.RUNS:
        yield ScalingCase(f"detectors {unit!a}", partial(test_detectors.scan_long_run, unit), 10_000)
    for unit in test_settings_files.RUNS:
        yield ScalingCase(f"settings {unit!a}", partial(test_settings_files.scan_long_run, unit), 30_000)
    for piece, work in test_agent_input.REPEATED_PIECES:
        yield ScalingCase(f"agent-input {piece!a}", partial(run_on_repeated, work, piece), 600)
    for name, head, piece, tail, size in test_growth.STRETCHED:
        yield ScalingCase(f"{name} {piece!a}", partial(test_growth.check_stretched, name, head, piece, tail), size)
    for check, size in test_growth.SIZED_CHECKS:
        yield ScalingCase(check.__name__.removeprefix("check_").replace("_", "-"), check, size)
    for name in test_manifests.BROKEN:
        yield TimeLimitCase(f"manifest {name!a}", partial(read_broken_manifest, name), max_seconds=2)
