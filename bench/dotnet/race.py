"""The measuring and the tables of scripts/bench-dotnet, which first builds what they need."""

import argparse
import bisect
import os
import re
import shutil
import statistics
import subprocess
import sys
from collections import Counter, defaultdict, namedtuple
from pathlib import Path

FRAMEWORK, RESULTS = map(Path, sys.argv[1:3])
DOTNET, PROGRAMS = FRAMEWORK.parents[2] / "dotnet", RESULTS / "programs.dll"

RYUJIT = {"DOTNET_TieredCompilation": "0", "DOTNET_ReadyToRun": "0"}
ROOTWISE = RYUJIT | {"DOTNET_AltJit": "*", "DOTNET_AltJitName": "librootwise_clrjit.so"}

# Shares of a program's managed time: what must be in our code, and what makes a method hot.
ENOUGH, HOT = 0.9, 0.01

Method = namedtuple("Method", "status name cil size micros note")


def run(settings, *command):
    done = subprocess.run(command, env=os.environ | settings, capture_output=True, text=True)
    if done.returncode:
        raise ChildProcessError(f"status {done.returncode}\n{done.stdout}{done.stderr}")
    return done.stdout


def run_logged(settings, *command):
    """Gives the methods that were offered to Rootwise, and those that RyuJIT compiled."""
    ours, theirs = RESULTS / "ours.log", RESULTS / "theirs.log"
    ours.write_text("")
    run(settings | {"ROOTWISE_LOG": ours, "RYUJIT_LOG": theirs, "DOTNET_JitName": "libstopwatch.so"}, *command)
    return take_log(ours), take_log(theirs)


def take_log(path):
    rows = [line.split("\t") for line in path.read_text().splitlines()]
    path.unlink()
    return [Method(status, name, *map(int, numbers), note) for status, name, *numbers, note in rows]


def save(name, rows):
    (RESULTS / f"{name}.tsv").write_text("".join("\t".join(map(str, row)) + "\n" for row in rows))


def table(*rows):
    widths = [max(map(len, column)) for column in zip(*rows)]
    rule = ["-" * widths[0]] + [":".rjust(width, "-") for width in widths[1:]]
    for first, *rest in [rows[0], rule, *rows[1:]]:
        print("|", " | ".join([first.ljust(widths[0]), *map(str.rjust, rest, widths[1:])]), "|")
    print()


def totals(methods):
    """Their count, CPU milliseconds and bytes of code."""
    compiled = sum(method.status == "compiled" for method in methods)
    return compiled, sum(method.micros for method in methods) / 1000, sum(method.size for method in methods)


def same_methods(ours, theirs):
    """Instantiations share a name and a size of CIL. They count if each compiler compiled as many."""
    groups = defaultdict(lambda: ([], []))
    for side, methods in enumerate([ours, theirs]):
        for method in methods:
            groups[method.name, method.cil][side].append(method)
    return {key: (a, b) for key, (a, b) in groups.items() if len(a) == len(b) == totals(a)[0]}


def least_times(logs):
    """The first log, with each method's least time in any. A busy machine then disturbs it far less."""
    def numbered(log):
        seen = Counter()
        for method in log:
            seen[method.name, method.cil] += 1
            yield (method.name, method.cil, seen[method.name, method.cil]), method

    logs = [dict(numbered(log)) for log in logs]
    return [method._replace(micros=min(log.get(key, method).micros for log in logs)) for key, method in logs[0].items()]


def race_compiler(rounds):
    arguments = (RESULTS / "csc/arguments").read_text().splitlines()

    def csc(settings):
        logs = run_logged(settings, DOTNET, *arguments)
        if (RESULTS / "csc/programs.dll").read_bytes() != PROGRAMS.read_bytes():
            raise ChildProcessError("the C# compiler wrote other bytes")
        return logs

    our_runs, their_runs = zip(*[(csc(ROOTWISE), csc(RYUJIT)) for _ in range(rounds)])
    (ours, fallback), (_, theirs) = (map(least_times, zip(*runs)) for runs in (our_runs, their_runs))
    same = same_methods(ours, theirs)
    save("csc-rootwise", ours)
    save("csc-declined", fallback)
    save("csc-ryujit", theirs)
    save("csc-same", [("name", "CIL", "methods", "our ms", "our bytes", "RyuJIT ms", "RyuJIT bytes")]
         + [(*key, *totals(a), *totals(b)[1:]) for key, (a, b) in same.items()])

    def compare(title, a, b):
        for unit, x, y in zip(["count", "JIT time, ms", "code, bytes"], totals(a), totals(b)):
            yield f"{title}: {unit}", f"{x:,.0f}", f"{y:,.0f}", f"{x / y:.2f}"

    matched = ([method for group in side for method in group] for side in zip(*same.values()))
    table(("the C# compiler", "Rootwise", "RyuJIT", "ratio"),
          *compare("same methods", *matched), *compare("all methods", ours + fallback, theirs))
    failed = sum(method.status == "failed" for method in ours)
    print("Rootwise's whole run includes {:,} methods left to RyuJIT: {:,.0f} ms and {:,} bytes.".format(*totals(fallback)),
          f"It failed on {failed} of them.\n")


def profile(program):
    """Samples a run on Rootwise. Gives the share of managed time in our code, and the other hot methods."""
    samples, settings = RESULTS / "perf.data", {"DOTNET_PerfMapEnabled": "3", "DOTNET_PerfMapJitDumpPath": RESULTS}
    perf = ["perf", "record", "--quiet", "--no-buildid", "--event=cpu-clock:u", "--freq=4000", f"--output={samples}"]
    ours, theirs = run_logged(ROOTWISE | settings, *perf, DOTNET, PROGRAMS, program)
    save(f"{program}-rootwise", ours)
    reasons = {method.name: method.note for method in ours if method.status != "compiled"}
    declined = {int(method.note, 16): f"`{method.name}` ({reasons.get(method.name)})" for method in theirs}

    # In the runtime's map a method, unlike a stub, ends with its tier in brackets.
    places = [line.split() for line in run({}, "perf", "script", "--fields=pid,ip", f"--input={samples}").splitlines()]
    perf_map = RESULTS / f"perf-{places[0][0]}.map"
    lines = re.findall(r"^(\w+) (\w+) (.*\))\[\w+\]$", perf_map.read_text(), re.MULTILINE)
    methods = sorted((int(start, 16), int(size, 16), name) for start, size, name in lines)
    perf_map.unlink()
    hits = Counter()
    for address in (int(address, 16) for _, address in places):
        start, size, name = methods[bisect.bisect(methods, (address + 1,)) - 1]
        if start <= address < start + size:
            hits[start, name] += 1

    shares = [(count / hits.total(), start, name) for (start, name), count in hits.most_common()]
    save(f"{program}-profile", [(f"{share:.1%}", "RyuJIT" if start in declined else "ours", name) for share, start, name in shares])
    hot = [f"{share:.0%} in {declined[start]}" for share, start, _ in shares if start in declined and share >= HOT]
    return sum(share for share, start, _ in shares if start not in declined), hot


def best_times(program, rounds):
    results = [run(settings, DOTNET, PROGRAMS, program).split() for _ in range(rounds) for settings in (ROOTWISE, RYUJIT)]
    checksums, seconds = zip(*results)
    if len(set(checksums)) > 1:
        raise ChildProcessError(f"the checksums differ: {' '.join(checksums)}")
    return (min(map(float, seconds[side::2])) * 1000 for side in (0, 1))


def race_programs(programs, rounds):
    if not shutil.which("perf") or subprocess.run(["perf", "stat", "--event=cpu-clock:u", "true"], capture_output=True).returncode:
        sys.exit("bench-dotnet: the programs need `perf`, and without root `sysctl kernel.perf_event_paranoid` at 2 or less")
    rows, ratios, notes = [], [], []
    for program in programs:
        try:
            (ours, theirs), (share, hot) = best_times(program, rounds), profile(program)
        except ChildProcessError as error:
            print(f"bench-dotnet: {program}: {error}", file=sys.stderr)
            notes.append(f"- `{program}` failed, and is left out of the mean.")
            continue
        rows.append((program, f"{ours:.0f}", f"{theirs:.0f}", f"{ours / theirs:.2f}", f"{share:.1%}"))
        notes += [f"- `{program}` spends {method}." for method in hot]
        if share >= ENOUGH:
            ratios.append(ours / theirs)
        else:
            notes.append(f"- `{program}` is left out of the mean: under {ENOUGH:.0%} of its managed time is in our code.")
    mean = [(f"geometric mean of {len(ratios)}", "", "", f"{statistics.geometric_mean(ratios):.2f}", "")] if ratios else []
    table(("program", "Rootwise, ms", "RyuJIT, ms", "ratio", "in our code"), *rows, *mean)
    print(*notes, sep="\n", end="\n\n" if notes else "")
    return len(rows) == len(programs)


def main():
    programs = run({}, DOTNET, PROGRAMS).split()
    parts = ["compiler", "programs", *programs]
    parser = argparse.ArgumentParser(prog="scripts/bench-dotnet", description="Races Rootwise against RyuJIT.")
    parser.add_argument("parts", nargs="*", metavar="PART", default=parts[:2], help=f"{', '.join(parts)}; by default all")
    parser.add_argument("--rounds", type=int, default=3, metavar="N", help="take the best of N runs; by default 3")
    options = parser.parse_intermixed_args(sys.argv[3:])
    if unknown := set(options.parts) - set(parts):
        parser.error(f"there is no part called {min(unknown)}; there are {', '.join(parts)}")
    if options.rounds < 1:
        parser.error("--rounds must be 1 or more")

    print(f"The logs and profiles go to {RESULTS}.\n", file=sys.stderr)
    if "compiler" in options.parts:
        try:
            race_compiler(options.rounds)
        except ChildProcessError as error:
            sys.exit(f"bench-dotnet: compiler: {error}")
    chosen = [program for program in programs if {program, "programs"} & set(options.parts)]
    if chosen and not race_programs(chosen, options.rounds):
        sys.exit(1)


main()
