"""lanewise as each package installs it. Commands run in a mount namespace of their own, where the checkout is empty."""

import dataclasses
import os
import shlex
import subprocess
from pathlib import Path

from support.command import ROOT

BUILD = Path(os.environ.get("LANEWISE_BUILD", ROOT / "build")).resolve()
PYTHON = "/usr/bin/python3"


def built(pattern):
    [package] = (BUILD / "dist").glob(pattern)
    return package


def hiding(*folders):
    return [["mount", "-t", "tmpfs", "hidden", folder] for folder in folders]


@dataclasses.dataclass
class Installation:
    prefix: Path
    python: Path = Path(PYTHON)
    variables: dict = dataclasses.field(default_factory=dict)
    mounts: list = dataclasses.field(default_factory=list)

    @property
    def examples(self):
        return self.prefix / "share/doc/lanewise/examples"

    def command(self, *words, mounts=()):
        steps = [*self.mounts, *hiding(BUILD, ROOT), *mounts, ["exec", *words]]
        script = " && ".join(shlex.join(map(str, step)) for step in steps)
        return ["unshare", "--mount", *(["--map-root-user"] if os.geteuid() else []), "sh", "-c", script]

    def environment(self):
        return {"PATH": f"{self.prefix}/bin:/usr/bin:/bin:/usr/sbin:/sbin", "HOME": os.getcwd(), "LANG": "C.UTF-8",
                "TERM": "xterm", **self.variables}

    def run(self, *words, mounts=(), status=0, stdin=""):
        """Returns all that it printed."""
        done = subprocess.run(self.command(*words, mounts=mounts), env=self.environment(), input=stdin, text=True,
                              stdout=subprocess.PIPE, stderr=subprocess.STDOUT, timeout=900)
        assert done.returncode == status, done.stdout
        return done.stdout


def overlaid_system(folder):
    """The system, but that what is written to it goes to `folder`."""
    mounts = []
    for name in ["usr", "etc", "var/lib", "var/log", "var/cache"]:
        upper, work = folder / "upper" / name, folder / "work" / name
        upper.mkdir(parents=True)
        work.mkdir(parents=True)
        options = f"lowerdir=/{name},upperdir={upper},workdir={work}"
        mounts.append(["mount", "-t", "overlay", "-o", options, "overlay", f"/{name}"])
    return Installation(Path("/usr"), mounts=mounts)


def with_dpkg(folder):
    system = overlaid_system(folder)
    (folder / "lanewise.deb").write_bytes(built("*.deb").read_bytes())
    system.run("dpkg", "--install", folder / "lanewise.deb")
    return system


def unpacked_deb(folder):
    prefix = folder / "with spaces/usr"
    subprocess.run(["dpkg-deb", "--extract", built("*.deb"), prefix.parent], check=True)
    return Installation(prefix, variables={
        "PYTHONPATH": f"{prefix}/lib/python3/dist-packages", "PKG_CONFIG_PATH": f"{prefix}/lib/pkgconfig",
        "CMAKE_PREFIX_PATH": str(prefix)})


def with_pip(folder, *arguments):
    prefix = folder / "with spaces"
    subprocess.run([PYTHON, "-m", "venv", "--system-site-packages", "--without-pip", prefix], check=True)
    python = prefix / "bin/python"
    variables = {name: value for name, value in os.environ.items() if name != "LANEWISE_BUILD"}
    subprocess.run([python, "-m", "pip", "install", "--no-index", "--no-cache-dir", "--no-deps", "--ignore-installed",
                    *arguments], env=variables, check=True)
    return Installation(prefix, python)


def from_wheel(folder):
    return with_pip(folder, built("*.whl"))


def from_git(folder):
    commit = subprocess.check_output(["git", "-C", ROOT, "rev-parse", "HEAD"], text=True).strip()
    return with_pip(folder, "--no-build-isolation", f"git+{ROOT.as_uri()}@{commit}")
