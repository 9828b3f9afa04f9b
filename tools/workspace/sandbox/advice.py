"""Says why the sandbox does not start, and what to do where the cause is known."""

import re
from contextlib import suppress
from pathlib import Path

APPARMOR_SWITCH = Path("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")
# Only bwrap makes user namespaces. nsenter joins one, and the restriction is on making them.
APPARMOR_PROFILE = "abi <abi/4.0>, profile bwrap /usr/bin/bwrap flags=(unconfined) { userns, }"
APPARMOR = (
    "AppArmor keeps bwrap from using user namespaces, because `kernel.apparmor_restrict_unprivileged_userns` is 1. "
    f"To allow that, run `echo '{APPARMOR_PROFILE}' | sudo tee /etc/apparmor.d/bwrap && "
    "sudo apparmor_parser -r /etc/apparmor.d/bwrap`, and restart Galley."
)
OLD_BUBBLEWRAP = (
    "Update bubblewrap: Galley needs `--bind-fd`, which came with 0.10 and with security updates to 0.8 and 0.9."
)
NESTED = "macOS allows no sandbox inside another, so start Galley from a program that is not sandboxed itself."
READ_THE_GUIDE = "docs/guides/sandbox.md says what it needs."


def why_not_started(error: str) -> str:
    return f"The sandbox does not start: {error.rstrip('.')}. {_advice(error)}"


def _advice(error: str) -> str:
    if re.search(r"Unknown option --(ro-)?bind-fd", error):
        return OLD_BUBBLEWRAP
    if "sandbox_apply" in error:
        return NESTED
    if re.search(r"(bwrap|nsenter): .*permi", error, re.IGNORECASE) and _apparmor_restricts_namespaces():
        return APPARMOR
    return READ_THE_GUIDE


def _apparmor_restricts_namespaces() -> bool:
    with suppress(OSError):
        return APPARMOR_SWITCH.read_text(encoding="utf-8").strip() == "1"
    return False
