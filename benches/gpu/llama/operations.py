"""Runs a seeded sample of test-backend-ops that has every operation, on all cores and for a bounded time.

It fails if a case does, or if no case of some operation has passed.
"""

import argparse
import csv
import math
import os
import random
import re
import subprocess
import sys
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

# A process takes about a second to get a context on the GPU.
CASES_FOR_A_PROCESS = 12
TIMED_OUT = 124


def operation(case: str) -> str:
    return case.partition("(")[0]


@dataclass
class Sample:
    target: str
    command: list[str]
    # In the order in which the program runs them.
    supported: list[str] = field(default_factory=list)
    chosen: list[str] = field(default_factory=list)
    passed: set[str] = field(default_factory=set)
    failures: dict[str, str] = field(default_factory=dict)
    cut_short: list[str] = field(default_factory=list)

    def start(self, seconds: float, *arguments: str) -> subprocess.CompletedProcess[str]:
        command = ["timeout", f"{seconds:.3f}", "stdbuf", "-oL", *self.command, *arguments, "-b", "ROCm0"]
        # The CPU's answers, which are the reference, would otherwise take every core in each process.
        settings = os.environ | {
            "LAZYHIP_ARCH": self.target,
            "OMP_THREAD_LIMIT": "2",
            "OMP_WAIT_POLICY": "passive",
        }
        return subprocess.run(
            command, check=False, env=settings, capture_output=True, text=True, errors="replace"
        )

    def choose(self, seed: int, only: str) -> None:
        """Takes the square root of each operation's cases, in an order that reaches every operation first."""
        listing = self.start(60, "support", "--output", "csv")
        if listing.returncode:
            sys.exit(f"{self.target}: the cases cannot be listed\n{listing.stderr}")
        rows = (row for row in csv.DictReader(listing.stdout.splitlines()) if row["supported"] == "1")
        self.supported = list(dict.fromkeys(f"{row['op_name']}({row['op_params']})" for row in rows))
        by_operation = defaultdict(list)
        for case in self.supported:
            if re.search(only, f"{self.target} {case}"):
                by_operation[operation(case)].append(case)
        generator, ranks = random.Random(seed), {}
        for cases in by_operation.values():
            count = math.ceil(math.sqrt(len(cases)))
            for index, case in enumerate(generator.sample(cases, count)):
                ranks[case] = (index and generator.random(), generator.random())
        self.chosen = sorted(ranks, key=ranks.__getitem__)

    def run(self, cases: list[str], deadline: float) -> None:
        """After a case has ended the process, another one takes the rest. One with no reference is left out."""
        cases = sorted(cases, key=self.supported.index)
        while cases and (seconds := deadline - time.monotonic()) > 0.1:
            finished = self.start(seconds, "test", "-o", ",".join(cases))
            lines = re.sub(r"\x1b\[[\d;]*m", "", finished.stdout).splitlines()
            verdicts = {case: [line for line in lines if f" {case}: " in line] for case in cases}
            for case, own in verdicts.items():
                if own and own[0].rstrip().endswith("not supported [CPU]"):
                    self.chosen.remove(case)
                elif wrong := [line for line in own if not line.endswith(": OK")]:
                    self.failures[case] = " ".join(wrong[0].replace(f"{case}:", "").split())
                elif own:
                    self.passed.add(case)
            cases = [case for case in cases if not verdicts[case]]
            if cases and finished.returncode == TIMED_OUT:
                self.cut_short.append(cases[0])
            elif cases:
                reasons = finished.stderr.splitlines()[-3:]
                self.failures[cases.pop(0)] = f"exit status {finished.returncode}: {' '.join(reasons)[:300]}"

    def operations(self) -> set[str]:
        return set(map(operation, self.chosen))

    def uncovered(self) -> set[str]:
        return self.operations() - set(map(operation, self.passed))


def report(samples: list[Sample]) -> None:
    for sample in samples:
        for case in sample.cut_short:
            print(f"cut short: {sample.target} {case}")
        for case, reason in sorted(sample.failures.items()):
            print(f"FAILED {sample.target} {case}: {reason}")
        if sample.uncovered():
            print(f"FAILED {sample.target}: no case passed of {', '.join(sorted(sample.uncovered()))}")
    print(
        "\n| test-backend-ops | Operations with a pass | Cases supported | Sampled | Passed | Failed | Not reached |"
    )
    print("|---|--:|--:|--:|--:|--:|--:|")
    for sample in samples:
        operations, ended = len(sample.operations()), [len(sample.passed), len(sample.failures)]
        counts = [len(sample.supported), len(sample.chosen), *ended, len(sample.chosen) - sum(ended)]
        covered = f"{operations - len(sample.uncovered())} of {operations}"
        print(f"| {sample.target} | {covered} | {' | '.join(map(str, counts))} |")


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, required=True)
    parser.add_argument("--seed", type=int, default=os.environ.get("SEED", "1"))
    parser.add_argument("--only", default=".", help="a regular expression that picks from 'TARGET CASE'")
    parser.add_argument("--targets", nargs="+", required=True)
    parser.add_argument("command", nargs="+")
    options = parser.parse_args()
    deadline = time.monotonic() + options.seconds
    samples = [Sample(target, options.command) for target in options.targets]
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        list(pool.map(lambda sample: sample.choose(options.seed, options.only), samples))
        batches = [
            pool.submit(sample.run, sample.chosen[first : first + CASES_FOR_A_PROCESS], deadline)
            for first in range(0, max(len(sample.chosen) for sample in samples), CASES_FOR_A_PROCESS)
            for sample in samples
        ]
        for batch in batches:
            batch.result()
    report(samples)
    return bool(batches) and not any(sample.failures or sample.uncovered() for sample in samples)


if __name__ == "__main__":
    sys.exit(not main())
