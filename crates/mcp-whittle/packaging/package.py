"""Packs one built mcp-whittle as an archive, a wheel and npm tarballs. It compiles nothing."""

import argparse
import json
import os
import shlex
import shutil
import subprocess
import sys
import tarfile
import tempfile
import venv
from dataclasses import dataclass
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[2]
MANIFEST = HERE.parent / "Cargo.toml"
NAME = "mcp-whittle"
LICENCES = ["LICENSE-APACHE", "LICENSE-MIT"]

# Pinned, because prebuilt_cargo.py relies on how this version calls cargo.
MATURIN = "1.16.0"

# npm's `os` and `cpu` for each target that the release workflow builds.
NPM_PLATFORMS = {
    "x86_64-unknown-linux-gnu": ("linux", "x64"),
    "aarch64-unknown-linux-gnu": ("linux", "arm64"),
    "x86_64-apple-darwin": ("darwin", "x64"),
    "aarch64-apple-darwin": ("darwin", "arm64"),
    "x86_64-pc-windows-msvc": ("win32", "x64"),
}


@dataclass
class Build:
    """The program, and what cargo knows of its package."""

    program: Path
    target: str
    package: dict[str, Any]

    @property
    def version(self) -> str:
        return str(self.package["version"])


def output_of(*command: str | Path) -> str:
    return subprocess.check_output(command, encoding="utf-8").strip()


def describe(program: Path) -> Build:
    metadata = output_of(
        "cargo", "metadata", "--no-deps", "--format-version=1", "--manifest-path", MANIFEST
    )
    package = next(p for p in json.loads(metadata)["packages"] if p["name"] == NAME)
    build = Build(program, output_of("rustc", "--print", "host-tuple"), package)
    if output_of(program, "--version") != f"{NAME} {build.version}":
        sys.exit(f"{program} is not {NAME} {build.version}: build it again")
    return build


def stage(folder: Path) -> Path:
    """Makes a folder that holds what every package has."""
    folder.mkdir()
    for name in ["README.md", *LICENCES]:
        shutil.copy(ROOT / name, folder)
    return folder


def compress(folder: Path, top: str, path: Path) -> Path:
    """Writes `folder` as `top` in a tarball, with no trace of the account that built it."""

    def tidy(entry: tarfile.TarInfo) -> tarfile.TarInfo:
        # Windows has no such bit, so the name decides what may be run.
        runs = entry.isdir() or Path(entry.name).name in (NAME, f"{NAME}.exe", "launcher.mjs")
        entry.mode = 0o755 if runs else 0o644
        entry.uid, entry.gid, entry.uname, entry.gname = 0, 0, "", ""
        return entry

    with tarfile.open(path, "w:gz", compresslevel=6) as tarball:
        tarball.add(folder, top, filter=tidy)
    return path


def archive(build: Build, work: Path, out: Path) -> Path:
    """The program with its manual, man pages and shell completions."""
    folder = stage(work / "archive")
    shutil.copy(build.program, folder)
    shutil.copytree(ROOT / "docs", folder / "docs")
    subprocess.run([build.program, "generate", folder], check=True)
    name = f"{NAME}-{build.version}-{build.target}"
    return compress(folder, name, out / f"{name}.tar.gz")


def npm_package(build: Build, file: Path, fields: dict[str, Any], work: Path, out: Path) -> Path:
    """A package that holds `file` in bin/, and has no install script."""
    folder = stage(work / fields["name"])
    (folder / "bin").mkdir()
    shutil.copy(file, folder / "bin")
    shared = {key: build.package[key] for key in ("version", "description", "license")}
    manifest = json.dumps(fields | shared, indent=2) + "\n"
    (folder / "package.json").write_text(manifest, encoding="utf-8", newline="\n")
    return compress(folder, "package", out / f"{fields['name']}-{build.version}.tgz")


def npm_launcher(build: Build, work: Path, out: Path) -> Path:
    """The package that users name. npm adds whichever of the optional ones fits their machine."""
    platforms = [f"{NAME}-{system}-{cpu}" for system, cpu in NPM_PLATFORMS.values()]
    fields = {
        "name": NAME,
        "bin": {NAME: "bin/launcher.mjs"},
        "engines": {"node": ">=18"},
        "optionalDependencies": dict.fromkeys(platforms, build.version),
    }
    return npm_package(build, HERE / "launcher.mjs", fields, work, out)


def npm_platform(build: Build, work: Path, out: Path) -> Path:
    if build.target not in NPM_PLATFORMS:
        sys.exit(f"there is no npm package for {build.target}: add it to NPM_PLATFORMS")
    system, cpu = NPM_PLATFORMS[build.target]
    fields: dict[str, Any] = {
        "name": f"{NAME}-{system}-{cpu}",
        "os": [system],
        "cpu": [cpu],
        # Yarn would otherwise keep the program in a zip file, where it cannot run.
        "preferUnplugged": True,
    }
    if system == "linux":
        fields["libc"] = ["glibc"]
    return npm_package(build, build.program, fields, work, out)


def maturin(out: Path) -> Path:
    """The maturin on PATH if it is the pinned one, or else one that is installed beside `out`."""
    found = shutil.which("maturin")
    if found and output_of(found, "--version") == f"maturin {MATURIN}":
        return Path(found)
    home = out.parent / f"maturin-{MATURIN}"
    programs = home / ("Scripts" if os.name == "nt" else "bin")
    if not any(programs.glob("maturin*")):
        venv.create(home, with_pip=True)
        subprocess.run([programs / "pip", "install", "--quiet", f"maturin=={MATURIN}"], check=True)
    return programs / "maturin"


def prebuilt_cargo(work: Path) -> Path:
    """Makes prebuilt_cargo.py a program that maturin can start."""
    command = [sys.executable, str(HERE / "prebuilt_cargo.py")]
    if os.name == "nt":
        path, text = work / "cargo.cmd", f"@{subprocess.list2cmdline(command)} %*\n"
    else:
        path, text = work / "cargo", f'#!/bin/sh\nexec {shlex.join(command)} "$@"\n'
    path.write_text(text, encoding="utf-8")
    path.chmod(0o755)
    return path


def wheel(build: Build, work: Path, out: Path) -> Path:
    """maturin reads the program's symbols to tag the wheel with the oldest system that runs it."""
    folder = stage(work / "wheel")
    project = (HERE / "pyproject.toml").read_text(encoding="utf-8")
    project += f"manifest-path = {json.dumps(str(MANIFEST), ensure_ascii=False)}\n"
    (folder / "pyproject.toml").write_text(project, encoding="utf-8")
    # maturin moves the file that it is given.
    copy = shutil.copy(build.program, folder)
    prebuilt = {
        "id": build.package["id"],
        "manifest_path": build.package["manifest_path"],
        "target": next(target for target in build.package["targets"] if "bin" in target["kind"]),
        "program": str(copy),
    }
    environment = os.environ | {
        "CARGO": str(prebuilt_cargo(work)),
        "PREBUILT": json.dumps(prebuilt),
    }
    command = ["build", "--locked", "--auditwheel=check", "--target-dir", str(work), "--out=built"]
    subprocess.run([maturin(out), *command], cwd=folder, env=environment, check=True)
    (built,) = (folder / "built").iterdir()
    return Path(shutil.move(built, out / built.name))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path, help="the mcp-whittle that cargo has built")
    parser.add_argument("out", type=Path, help="the folder for the packages")
    args = parser.parse_args()
    program = args.program.resolve()
    if not program.is_file():
        parser.error(f"{args.program} is not a program: build it first")
    build, out = describe(program), args.out.resolve()
    out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as work:
        for pack in (archive, wheel, npm_launcher, npm_platform):
            print(pack(build, Path(work), out), flush=True)


if __name__ == "__main__":
    main()
