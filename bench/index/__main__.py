import argparse
import asyncio
import json
import os
import tempfile
from pathlib import Path

from . import issues, quality, speed


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench index")
    commands = parser.add_subparsers(dest="command", required=True)
    quality_parser = commands.add_parser("quality", help="how often an issue's text finds a file of its real fix")
    quality_parser.add_argument(
        "--repo", metavar="OWNER/NAME=PATH", nargs="+", required=True, help="clones with history"
    )
    quality_parser.add_argument("--embedding", metavar=("URL", "MODEL"), nargs=2, help="also search with this model")
    quality_parser.add_argument(
        "--exclude", metavar="GLOB", nargs="+", default=[], help="built copies, which a fix changes too"
    )
    quality_parser.add_argument(
        "--group", metavar="N", type=int, default=1, help="search N neighbouring issues at the oldest one's commit"
    )
    speed_parser = commands.add_parser("speed", help="building, searching and watching, at one and ten times the size")
    speed_parser.add_argument("--source", type=Path, required=True, help="the `django` folder of a release")
    for command in (quality_parser, speed_parser):
        command.add_argument("--data", type=Path, nargs="+", required=True, help="files of issues or questions")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as base:
        scratch = Path(base).resolve()
        os.environ["LCA_HOME"] = str(scratch / "state")
        if options.command == "speed":
            texts = [issue.text for issue in issues.load(options.data) if issue.repo == "django/django"]
            print(json.dumps(asyncio.run(speed.measure(options.source, texts, scratch)), indent=2))
        else:
            repos = {}
            for argument in options.repo:
                name, _, path = argument.partition("=")
                repos[name] = Path(path)
            all_issues = issues.load(options.data, options.exclude)
            asyncio.run(quality.report(all_issues, repos, options.embedding, options.group, scratch))


if __name__ == "__main__":
    main()
