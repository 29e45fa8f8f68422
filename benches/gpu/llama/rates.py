"""Prints the table of llama-bench's results, which are in files such as gfx1100.on: rates.py PEER TARGET."""

import json
import sys
from collections import defaultdict
from pathlib import Path


def main(peer: str, target: str) -> None:
    rates: dict[tuple[str, str], dict[str, float]] = defaultdict(dict)
    for path in [*Path().glob(f"{peer}.*"), *Path().glob(f"{target}.*")]:
        for result in map(json.loads, path.read_text().splitlines()):
            test = (
                f"Prompt of {result['n_prompt']}" if result["n_prompt"] else f"Generating {result['n_gen']}"
            )
            rates[test, path.suffix[1:]][path.stem] = result["avg_ts"]
    print(f"| llama-bench | Flash attention | {peer}, tokens/s | {target}, tokens/s | Speed-up |")
    print("|---|---|--:|--:|--:|")
    for (test, attention), rate in sorted(rates.items()):
        figures = [f"{rate[code]:,.0f}" if code in rate else "none" for code in (peer, target)]
        speed_up = f"{rate[target] / rate[peer]:.2f}x" if len(rate) == 2 else "none"
        print(f"| {test} | {attention} | {' | '.join(figures)} | {speed_up} |")


if __name__ == "__main__":
    main(*sys.argv[1:])
