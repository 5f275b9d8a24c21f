"""The work of scripts/fuzz. Each target gets a process, since libFuzzer ends the one that it runs in."""

# ruff: noqa: T201

import argparse
import io
import multiprocessing
import os
import random
import signal
import sys
import tempfile
import time
import warnings
from contextlib import redirect_stderr
from pathlib import Path

CORPORA = Path(__file__).parents[2] / ".tools" / "cache" / "fuzz"
STRETCHED = 15_000
"""Four times this is within the limit of size of every parser."""
PATIENCE = 20


def guided(name, seconds, atheris_home):
    sys.path += map(str, atheris_home.glob("lib/python*/site-packages"))
    import atheris

    # It stays in force, for the modules that LCA imports late.
    with atheris.instrument_imports(include=["lca_core"]):
        with redirect_stderr(io.StringIO()):  # A line for each module.
            from tests.fuzz.targets import TARGETS

        target, corpus = TARGETS[name], CORPORA / name
        for number, seed in enumerate(target.seeds):
            (corpus / f"seed-{number}").write_bytes(seed)
            target.check(seed)

        def mutate(data, most, seed):
            if seed % 3:
                return target.mutated(data, random.Random(seed))[:most]
            return atheris.Mutate(data, most)

        options = [f"-max_total_time={seconds}", f"-timeout={PATIENCE}", "-max_len=6000", "-len_control=0"]
        options += [f"-artifact_prefix={corpus}-", "-verbosity=0", "-print_final_stats=1", str(corpus)]
        atheris.Setup([name, *options], target.check, custom_mutator=mutate)
        atheris.Fuzz()


def stretching(name, seconds, _):
    """Coverage cannot see inside a regular expression, and libFuzzer's inputs are short."""
    from bench.scaling.measure import measure_growth
    from tests.fuzz.targets import TARGETS

    def give_up(*_):
        sys.exit(f"{name}: one input took over {PATIENCE} seconds")

    target, chance, tried = TARGETS[name], random.Random(), 0
    corpus = [path.read_bytes() for path in (CORPORA / name).iterdir()]
    signal.signal(signal.SIGPROF, give_up)
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        head, piece, tail = target.stretched(chance.choice(chance.choice((corpus, target.seeds))), chance)

        def work(size, head=head, piece=piece, tail=tail):
            signal.setitimer(signal.ITIMER_PROF, PATIENCE)
            target.check(head + piece * (size // len(piece)) + tail)

        try:
            assert measure_growth(work, STRETCHED).is_linear, "its time is not linear"
        except BaseException:
            (saved := CORPORA / f"{name}-stretched").write_bytes(head + piece * (4 * STRETCHED // len(piece)) + tail)
            print(f"{name}: with {piece[:200]!r} repeated after {head[-200:]!r}; the input is in {saved}")
            raise
        tried += 1
    print(f"{name}: {tried} stretched inputs")


def in_scratch(phase, folder, *arguments):
    os.chdir(folder)
    os.environ["LCA_HOME"] = os.path.join(folder, ".state")
    warnings.simplefilter("ignore")
    phase(*arguments)


def passes(phase, *arguments):
    with tempfile.TemporaryDirectory(prefix="lca-fuzz-") as folder:
        process = multiprocessing.get_context("spawn").Process(target=in_scratch, args=(phase, folder, *arguments))
        process.start()
        process.join()
    return process.exitcode == 0


def main():
    from tests.fuzz.targets import TARGETS

    parser = argparse.ArgumentParser("scripts/fuzz", description="Fuzzes LCA's own parsers, one at a time.")
    parser.add_argument("target", nargs="?", choices=TARGETS, metavar="TARGET", help=f"of {', '.join(TARGETS)}")
    parser.add_argument("--seconds", type=int, default=60, metavar="N", help="for each target (default: 60)")
    options = parser.parse_args(sys.argv[2:])
    if options.seconds < 3:
        parser.error("--seconds should be at least 3")
    failed, third = [], options.seconds // 3
    for name in [options.target] if options.target else TARGETS:
        print(f"== {name}", flush=True)
        (CORPORA / name).mkdir(parents=True, exist_ok=True)
        phases = (guided, options.seconds - third), (stretching, third)
        if not all(passes(phase, name, seconds, Path(sys.argv[1])) for phase, seconds in phases):
            failed.append(name)
    print(f"Failed: {', '.join(failed)}" if failed else "Nothing was found.")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
