"""All that the wheels of one processor are built with."""

import asyncio
import os
import shutil
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import rattler

from tools import debian_packages

ROOT = Path(__file__).resolve().parents[2]
GLIBC = "2.28"
PYTHONS = ("3.11", "3.12", "3.13", "3.14")

#: Debian's and conda-forge's names for each.
PROCESSORS = {"x86_64": ("amd64", "linux-64"), "aarch64": ("arm64", "linux-aarch64")}

_GCC = "14.3"
# Debian 12's and conda-forge's builds need a newer libstdc++ than manylinux allows.
_XGBOOST = "xgboost-cpu==3.0.5"

#: Debian's source packages that are built here, with the CMake options that are off for each.
_BUILT = {
    # Debian has only a shared library, and for a newer libstdc++.
    "fmtlib": "BUILD_SHARED_LIBS FMT_DOC FMT_TEST",
    # Debian's would bring OpenSSL and bzip2, which no .npz file needs.
    "libzip": "BUILD_DOC BUILD_EXAMPLES BUILD_REGRESS BUILD_TOOLS ENABLE_BZIP2 ENABLE_GNUTLS ENABLE_LZMA "
    "ENABLE_MBEDTLS ENABLE_OPENSSL",
}

# Debian 12's. Where a package of shared libraries is not among them, the static library is linked.
_PACKAGES = """
    libboost-context1.74-dev libboost1.74-dev libcli11-dev libcsv-dev libcsv3 libdlpack-dev libdmlc-dev
    liblld-19 liblld-19-dev libprotozero-dev libxgboost-dev libxxhash-dev libzstd-dev llvm-19-dev
    nlohmann-json3-dev zlib1g zlib1g-dev
    libllvm19 llvm-19 llvm-19-linker-tools gcc-12-base
"""  # the last line has files that LLVM's CMake package checks for, and the licence of GCC's libraries


@dataclass(frozen=True)
class Kit:
    """cmake/manylinux.cmake knows its layout too."""

    processor: str

    @property
    def tag(self) -> str:
        return f"manylinux_{GLIBC.replace('.', '_')}_{self.processor}"

    @property
    def folder(self) -> Path:
        return ROOT / "build/kits" / self.processor

    @property
    def libraries(self) -> Path:
        """A root, with usr/ in it."""
        return self.folder / "libraries"

    @property
    def library_folders(self) -> list[Path]:
        return [self.libraries / top / f"{self.processor}-linux-gnu" for top in ("usr/lib", "lib")]

    @property
    def sysroot(self) -> Path:
        return self.folder / f"compiler/{self.processor}-conda-linux-gnu/sysroot"

    @property
    def cmake_defines(self) -> dict[str, Path]:
        return {"CMAKE_TOOLCHAIN_FILE": ROOT / "cmake/manylinux.cmake", "SURESHOT_KIT": self.folder}

    def python(self, version: str) -> Path:
        """The prefix of that Python, for this processor."""
        return self.folder / f"python{version}"

    def add_pythons(self) -> None:
        for version in PYTHONS:
            _add_from_conda(self.python(version), PROCESSORS[self.processor][1], f"python {version}.*")

    def add_compiler(self) -> None:
        """It runs on x86-64, whatever it compiles for."""
        target = PROCESSORS[self.processor][1]
        specs = f"gxx_impl_{target} {_GCC}.*", f"sysroot_{target} {GLIBC}.*"
        _add_from_conda(self.folder / "compiler", "linux-64", *specs)

    def add_libraries(self) -> None:
        packages = _PACKAGES.split()

        def fill() -> None:
            debian_packages.unpack(PROCESSORS[self.processor][0], self.libraries, packages)
            self._add_xgboost()
            for package, switched_off in _BUILT.items():
                self._build(package, switched_off.split())

        _once(self.libraries, [*packages, _XGBOOST, str(_BUILT)], fill)

    def _add_xgboost(self) -> None:
        """From its makers' wheel, with the OpenMP library that is in there."""
        with tempfile.TemporaryDirectory() as folder:
            options = ["--quiet", "--no-deps", f"--platform={self.tag}", f"--dest={folder}"]
            subprocess.run([sys.executable, "-m", "pip", "download", *options, _XGBOOST], check=True)
            with zipfile.ZipFile(next(Path(folder).iterdir())) as wheel:
                for name in (name for name in wheel.namelist() if ".so" in name):
                    (library := self.library_folders[0] / Path(name).name).unlink(missing_ok=True)
                    library.write_bytes(wheel.read(name))

    def _build(self, package: str, switched_off: list[str]) -> None:
        defines = self.cmake_defines | dict.fromkeys(switched_off, "OFF")
        defines |= {
            "CMAKE_BUILD_TYPE": "Release",
            "CMAKE_CXX_VISIBILITY_PRESET": "hidden",
            "CMAKE_INSTALL_LIBDIR": self.library_folders[0],
            "CMAKE_INSTALL_PREFIX": self.libraries / "usr",
            "CMAKE_POSITION_INDEPENDENT_CODE": "ON",
        }
        with tempfile.TemporaryDirectory() as folder:
            source, build, log = Path(folder, "source"), Path(folder, "build"), self.folder / "build.log"
            debian_packages.unpack_source(package, source)
            options = [f"-D{name}={value}" for name, value in defines.items()]
            run_logged(["cmake", "-S", source, "-B", build, "-GNinja", *options], log)
            run_logged(["ninja", "-C", build, "install"], log)
            (documents := self.libraries / "usr/share/doc" / package).mkdir()
            shutil.copy(source / "debian/copyright", documents)


def run_logged(command: Sequence[str | Path], log: Path, **environment: str) -> None:
    """Shows its output only if it fails."""
    with log.open("w") as file:
        result = subprocess.run(command, cwd=ROOT, env=os.environ | environment, stdout=file, stderr=file)
    if result.returncode != 0:
        sys.exit(f"{log.read_text()[-4000:]}\nerror: that failed; all its output is in {log}")


def _once(folder: Path, contents: list[str], fill: Callable[[], None]) -> None:
    """Fills the folder anew, unless it is whole and has those contents."""
    stamp, text = folder / "contents.stamp", "\n".join(contents)
    if stamp.exists() and stamp.read_text() == text:
        return
    print(f"==> Fetching {folder.relative_to(ROOT)}", file=sys.stderr)
    shutil.rmtree(folder, ignore_errors=True)
    fill()
    stamp.write_text(text)


def _add_from_conda(prefix: Path, platform: str, *specs: str) -> None:
    async def install() -> None:
        machine = rattler.VirtualPackage.detect()
        records = await rattler.solve(
            ["conda-forge"], specs, platforms=[rattler.Subdir(platform), "noarch"], virtual_packages=machine
        )
        await rattler.install(records, prefix, platform=rattler.Subdir(platform), show_progress=False)

    _once(prefix, [*specs], lambda: asyncio.run(install()))
