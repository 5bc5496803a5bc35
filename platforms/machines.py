"""Each platform: how its Python is installed under the work folder, and how it is started."""

from __future__ import annotations

import os
import shlex
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

ROOT = Path(__file__).parent.parent


def call(*words: object, **settings: str) -> None:
    subprocess.run([str(word) for word in words], env=os.environ | settings, check=True)


@dataclass(frozen=True)
class Linux:
    """Python from conda-forge, and the dependencies as wheels."""

    home: Path
    python: str
    resolution: str = "highest"

    conda_platform = "linux-64"
    wheel_platform = "x86_64-manylinux_2_28"
    conda_extras: ClassVar[tuple[str, ...]] = ()

    @property
    def prefix(self) -> Path:
        return self.home / "python"

    @property
    def packages(self) -> Path:
        return self.prefix / f"lib/python{self.python}/site-packages"

    @property
    def command(self) -> list[str]:
        return [str(self.prefix / "bin/python")]

    @property
    def settings(self) -> dict[str, str]:
        return {}

    def adapt(self) -> None:
        """Make the installed Python run on this machine."""

    def install(self, wheel: Path, has_tests: bool) -> None:
        """A second call fetches only what has changed."""
        if not self.prefix.exists():
            create = "micromamba create --quiet --yes --override-channels --channel conda-forge"
            where = "--platform", self.conda_platform, "--prefix", self.prefix
            call(*create.split(), *where, f"python={self.python}", *self.conda_extras)
        self.adapt()
        # The wheel's requirements would not count as direct ones, which alone are held lowest.
        requirements = "--requirements", ROOT / "pyproject.toml", "--resolution", self.resolution
        self._pip(*requirements, "--extra", "dask", "--only-binary", ":all:")
        if has_tests:
            self._pip("--requirements", ROOT / "pyproject.toml", "--extra", "test")
        self._pip("--reinstall", "--no-deps", wheel)

    def _pip(self, *words: object) -> None:
        target = "--python-version", self.python, "--python-platform", self.wheel_platform
        call("uv", "pip", "install", "--quiet", "--target", self.packages, *target, *words)


class Emulated(Linux):
    """qemu runs one process. A wrapper poses as `sys.executable`, so that it runs the children."""

    @property
    def emulator(self) -> list[str]:
        raise NotImplementedError

    @property
    def command(self) -> list[str]:
        return [str(self.prefix / "bin/emulated")]

    def adapt(self) -> None:
        wrapper = Path(self.command[0])
        words = shlex.join([*self.emulator, "-0", str(wrapper), str(self.prefix / "bin/python")])
        wrapper.write_text(f'#!/bin/sh\nexec {words} "$@"\n')
        wrapper.chmod(0o755)


class WithoutAvx(Emulated):
    @property
    def emulator(self) -> list[str]:
        return ["qemu-x86_64", "-cpu", "Nehalem"]

    @property
    def settings(self) -> dict[str, str]:
        return {"OPENBLAS_CORETYPE": "Nehalem"}


class Arm(Emulated):
    conda_platform = "linux-aarch64"
    wheel_platform = "aarch64-manylinux_2_28"
    conda_extras = ("sysroot_linux-aarch64>=2.28", "libstdcxx")

    @property
    def emulator(self) -> list[str]:
        system = self.prefix / "aarch64-conda-linux-gnu/sysroot"
        return ["qemu-aarch64", "-cpu", "neoverse-n1", "-L", str(system)]

    @property
    def settings(self) -> dict[str, str]:
        return {"OPENBLAS_CORETYPE": "NeoverseN1"}


class Windows(Linux):
    conda_platform = "win-64"
    wheel_platform = "x86_64-pc-windows-msvc"

    @property
    def packages(self) -> Path:
        return self.prefix / "Lib/site-packages"

    @property
    def command(self) -> list[str]:
        return ["wine", str(self.prefix / "python.exe")]

    @property
    def settings(self) -> dict[str, str]:
        # Microsoft's C library comes with this Python. Wine's own lacks complex numbers.
        libraries = "ucrtbase=native,builtin"
        wine = str(self.home / "wine")
        return {"WINEPREFIX": wine, "WINEDEBUG": "-all", "WINEDLLOVERRIDES": libraries}

    def adapt(self) -> None:
        (self.prefix / "DLLs/_wmi.pyd").unlink(missing_ok=True)  # Wine lacks what it asks for
        # Code in Rust, such as the reader of workbooks, needs a function that came after Wine 8.
        exports = self.home / "bcryptprimitives.def"
        exports.write_text("EXPORTS\nProcessPrng = advapi32.SystemFunction036\n")
        library = self.prefix / "bcryptprimitives.dll"
        call("ld", "-m", "i386pep", "--shared", "--entry", 0, exports, "-o", library)
        if not (self.home / "wine").exists():
            call("wine", "winecfg", "-v", "win10", **self.settings)


def machines(work: Path) -> dict[str, Linux]:
    """The Pythons differ, so that a run of all of them tries several."""
    return {
        "native": Linux(work / "native", "3.11"),
        "lowest": Linux(work / "lowest", "3.11", resolution="lowest-direct"),
        "newest": Linux(work / "newest", "3.15"),
        "windows": Windows(work / "windows", "3.13"),
        "arm": Arm(work / "arm", "3.12"),
        "no-avx": WithoutAvx(work / "no-avx", "3.14"),
    }
