import argparse
import json
import sys
from collections.abc import Callable, Mapping

from . import idle, large, latency, team

SUITES: dict[str, Callable[[], Mapping[str, object]]] = {
    "start": latency.start,
    "open": latency.opening,
    "first-token": latency.first_token,
    "idle": idle.idle,
    "long-chat": large.long_chat,
    "sessions": large.sessions,
    "diff": large.diff,
    "project": large.project,
    "team": team.draw_time,
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench editor", description="Prints figures and baselines, as JSON.")
    parser.add_argument("suite", choices=SUITES)
    suite = SUITES[parser.parse_args().suite]
    if sys.platform != "linux":
        parser.error("the benchmarks read /proc, which needs Linux")
    print(json.dumps(suite(), indent=2))


if __name__ == "__main__":
    main()
