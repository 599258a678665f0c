"""What is installed here, and what a hosted notebook needs to install."""

import platform
import re
from importlib import metadata

PIN = re.compile(r"(?m)^([A-Za-z0-9][\w.-]*)(?:\[.*?\])?(?:==([^\s;]+))?")
# A hosted notebook brings its own kernel, and breaks if these are replaced underneath it.
KERNEL = re.compile(
    r"(comm|debugpy|ipykernel|ipython[\w-]*|jupyter[\w-]*|matplotlib-inline|nbclient|nbformat"
    r"|prompt-toolkit|pyzmq|tornado|traitlets)=="
)


def installed(requirements: str) -> dict[str, str]:
    """The version in use of each package that the text `requirements` names."""
    versions: dict[str, str] = {}
    for name, _ in PIN.findall(requirements):
        for found in metadata.distributions(name=name):
            versions.setdefault(name, found.version)
    return versions


def off_pin(requirements: str, versions: dict[str, str]) -> list[str]:
    """The packages in use at a version other than their pinned one."""
    pins = set(PIN.findall(requirements))
    return [name for name in versions if pins.isdisjoint({(name, versions[name]), (name, "")})]


def machine() -> str:
    return f"Python {platform.python_version()} on {platform.system()} {platform.machine()}"


def report(versions: dict[str, str]) -> str:
    """A version report that pip can install from."""
    return f"# {machine()}\n" + "".join(f"{name}=={v}\n" for name, v in versions.items())


def plain_requirements(versions: dict[str, str], has_network: bool) -> str:
    """What the plain notebook imports, at the `versions` in use, and a kernel to run it in."""
    names = ["matplotlib", "numpy", "pandas", "scikit-learn", "ipykernel", "nbclient"]
    names += ["keras", "tensorflow"] if has_network else []
    pins = (f"{name}=={versions[name]}" if name in versions else name for name in sorted(names))
    return "\n".join([f"# As used with {machine()}.", *pins, ""])


def without_kernel(requirements: str) -> str:
    lines = [line for line in requirements.splitlines(keepends=True) if not KERNEL.match(line)]
    return "# requirements.txt without the kernel, which Colab provides.\n" + "".join(lines)
