"""Installs packages from conda-forge. usage: conda_forge.py FOLDER PACKAGE..."""

import asyncio
import sys

from rattler import VirtualPackage, install, solve  # type: ignore[import-not-found]


async def main(folder: str, *packages: str) -> None:
    records = await solve(["conda-forge"], packages, virtual_packages=VirtualPackage.detect())
    await install(records, folder, show_progress=False)


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
