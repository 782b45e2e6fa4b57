"""Server programs from conda-forge, installed into the user's cache on first use."""

import asyncio
import fcntl
import re
import sys
from collections.abc import Sequence
from pathlib import Path

from fleetcrew.errors import JobError
from fleetcrew.settings import folders


def from_conda_forge(*packages: str) -> Path:
    """The folder with these packages' programs."""
    prefix = folders.cache() / re.sub(r"[^a-z0-9.]+", "-", "-".join(packages)).strip("-.")
    finished = prefix / ".installed"
    if not finished.exists():
        prefix.mkdir(parents=True, exist_ok=True)
        with (prefix.parent / ".lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not finished.exists():
                _install(packages, prefix)
                finished.touch()
    return prefix / "bin"


def _install(packages: Sequence[str], prefix: Path) -> None:
    import rattler

    async def install() -> None:
        cache = folders.cache() / "downloads"
        records = await rattler.solve(
            ["conda-forge"],
            packages,
            gateway=rattler.Gateway(cache_dir=cache),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(records, prefix, cache_dir=cache, show_progress=False)

    print(f"Installing {', '.join(packages)} from conda-forge into {prefix}", file=sys.stderr)
    try:
        asyncio.run(install())
    except Exception as error:  # rattler's errors share no base class
        message = f"cannot install {', '.join(packages)} from conda-forge: {error}"
        raise JobError(message, "Unavailable") from error
