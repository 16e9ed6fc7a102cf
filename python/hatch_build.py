"""Puts the binary into the wheel.

By default it runs go build with the caller's settings, and so with the caller's build cache. Such a binary may need
this machine's C library, so its wheel is tagged for this machine alone.

make dist has static binaries already. It names one in STREAMENC_WHEEL_BINARY, and its GOOS/GOARCH in
STREAMENC_WHEEL_PLATFORM.
"""

import os
import platform
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

# A static binary suits any C library. Go 1.26 needs macOS 12.
TAGS = {
    "linux/amd64": "manylinux2014_x86_64.musllinux_1_1_x86_64",
    "linux/arm64": "manylinux2014_aarch64.musllinux_1_1_aarch64",
    "darwin/amd64": "macosx_12_0_x86_64",
    "darwin/arm64": "macosx_12_0_arm64",
}
BUNDLED = "streamenc/bin/streamenc"


class BundleBinary(BuildHookInterface[Any]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self.scratch = tempfile.TemporaryDirectory(prefix="streamenc-wheel-")
        binary = os.environ.get("STREAMENC_WHEEL_BINARY")
        tag = portable_tag(os.environ.get("STREAMENC_WHEEL_PLATFORM", "")) if binary else local_tag()
        build_data["tag"] = f"py3-none-{tag}"
        build_data["pure_python"] = False

        root = Path(self.root)
        if version == "editable":
            go_build(root.parent, root / "src" / BUNDLED)
            return
        if not binary:
            binary = os.path.join(self.scratch.name, "streamenc")
            go_build(root.parent, Path(binary))
        build_data["force_include"][binary] = BUNDLED

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self.scratch.cleanup()


def portable_tag(go_platform: str) -> str:
    if go_platform not in TAGS:
        sys.exit(f"streamenc: there is no wheel tag for {go_platform!r}; the platforms are {', '.join(TAGS)}")
    return TAGS[go_platform]


def local_tag() -> str:
    # A Mac's Python may say universal2, which the binary is not.
    if sys.platform == "darwin":
        return f"macosx_12_0_{platform.machine()}"
    return sysconfig.get_platform().replace("-", "_").replace(".", "_")


def go_build(repository: Path, binary: Path) -> None:
    if not (repository / "cmd" / "streamenc").is_dir():
        sys.exit(
            f"streamenc: {repository} has no Go source; install from python/ in a whole clone, "
            "or from a git URL that ends in #subdirectory=python"
        )
    if not shutil.which("go"):
        sys.exit("streamenc: go is not on the PATH; install Go 1.26, or use a wheel from make dist, which needs none")
    # No GOOS of the caller's may make a binary that the tag does not describe.
    env = {name: value for name, value in os.environ.items() if name not in ("GOOS", "GOARCH")}
    command = ["go", "build", "-ldflags=-s -w", "-o", str(binary), "./cmd/streamenc"]
    subprocess.run(command, cwd=repository, env=env, check=True)
