#!/usr/bin/env python3
"""Runs the lab's scenarios, two guests at a time, each with the .deb installed."""

import argparse
import os
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

LAB_DIRECTORY = Path(__file__).resolve().parent
OUTPUT_DIRECTORY = LAB_DIRECTORY.parent.parent / "build" / "lab"
UPGRADE_SCENARIO = "package.test_upgrade_from_previous_release"


@dataclass(frozen=True)
class Guest:
    name: str
    scenarios: tuple[str, ...] = ()
    suite: str = "trixie"
    kernel: str = "6.1"
    variant: str = ""
    memory: int = 2048
    cpus: int = 2
    has_psi: bool = True
    # RHEL 9's systemd has no DelegateSubgroup=, so HTCondor puts its jobs in system.slice/htcondor.
    has_delegate_subgroup: bool = True
    qemu: str = ""

    def make_environment(self) -> dict[str, str]:
        settings = {"SUITE": self.suite, "KERNEL": self.kernel, "VARIANT": self.variant, "MEMORY": self.memory}
        settings |= {"CPUS": self.cpus, "APPEND": "" if self.has_psi else "psi=0", "QEMU": self.qemu, "TIMEOUT": 3600}
        return os.environ | {f"LAB_{key}": str(value) for key, value in settings.items()}


def find_scenarios(*modules: str) -> tuple[str, ...]:
    """The test_* functions of these modules of scenarios/, in source order."""
    return tuple(
        f"{module}.{function}"
        for module in modules
        for function in re.findall(r"^def (test_\w+)", (LAB_DIRECTORY / f"scenarios/{module}.py").read_text(), re.M)
    )


CONDOR_25 = {"suite": "sid", "kernel": "6.12"}
NODE = find_scenarios("guard", "limits", "commands")
SERVICE = find_scenarios("service")
NODE_SHORTAGE = "holds.test_node_shortage_holds_job_furthest_over_request"
HOLD_ROUTES = (
    "holds.test_verdicts",
    "holds.test_schedd_holds_and_released_job_finishes",
    "holds.test_similar_jobs_share_autocluster",
)
# Scenarios that share a pool configuration are adjacent, since each change restarts HTCondor.
POOL_FAULTS = (
    "holds.test_job_cannot_evade_or_redirect_its_hold",
    "holds.test_job_selects_its_warning_signal",
    "holds.test_ssh_sessions_count_toward_their_job",
    "holds.test_peak_and_memory_usage_are_accurate",
    "holds.test_immediate_allocations_are_held_by_startd",
    "holds.test_startd_restart_hung_query_and_clock_steps_change_no_outcome",
    "holds.test_slot_types_and_limit_policies",
    "holds.test_checkpointing_and_parallel_jobs",
    "holds.test_jobs_of_unconfigured_startd_are_only_observed",
)
RHEL_9 = (
    "containers.test_docker_universe_verdicts",
    "containers.test_wrapper_container_counts_toward_job",
    "holds.test_verdicts_on_rhel9_layout_with_full_disk",
)
NO_PSI = ("guard.test_only_job_furthest_over_request_is_terminated", *SERVICE, NODE_SHORTAGE)
NO_PSI_SLOW = ("limits.test_only_thrashing_job_is_terminated", "overcommit.test_simultaneous_growth_completes")
RECOVERY = (
    UPGRADE_SCENARIO,
    "holds.test_hold_timeout_restores_original_limit",
    "holds.test_suspension_changes_while_daemon_is_stopped",
    "package.test_upgrade_and_removal_lose_no_job",
    *find_scenarios("faults", "kernel"),
)
SITES = find_scenarios("access_point", "site_config")

# Each list has its longest guests first, so that the two workers finish at about the same time.
STANDARD_GUESTS = [
    Guest("rhel9", RHEL_9, memory=4096, has_psi=False, has_delegate_subgroup=False),
    Guest("node-6.1", (*NODE, "soak.test_short")),
    Guest("pool-25", HOLD_ROUTES, memory=4096, **CONDOR_25),
    Guest("no-psi", NO_PSI, has_psi=False),
]
SLOW_GUESTS = [
    Guest("more-23", POOL_FAULTS + HOLD_ROUTES, memory=4096),
    Guest("more-25", find_scenarios("containers") + POOL_FAULTS, memory=4096, **CONDOR_25),
    Guest("node-6.12", (*RECOVERY, NODE_SHORTAGE, *NODE, *SERVICE), **CONDOR_25),
    Guest("faults", (*RECOVERY, "grid.test_only_leaking_payload_is_killed")),
    Guest("sites-25", SITES, memory=4096, **CONDOR_25),
    Guest("sites-23", SITES, memory=4096),
    Guest("grid-25", find_scenarios("grid", "overcommit"), **CONDOR_25),
    Guest("applications-25", find_scenarios("applications"), variant="applications", memory=4096, **CONDOR_25),
    Guest("applications-23", find_scenarios("applications"), variant="applications", memory=4096),
    Guest("no-psi-more", NO_PSI_SLOW, has_psi=False),
]
ALL_GUESTS = SLOW_GUESTS + STANDARD_GUESTS


def boot_guest(guest: Guest, commands: str, packages: dict[str, Path]) -> subprocess.Popen[str]:
    """Copies each of `packages` to /mnt under its key, installs memwarden.deb, and runs `commands` in scenarios/."""
    directory = OUTPUT_DIRECTORY / guest.name
    shutil.rmtree(directory, ignore_errors=True)
    for name in ("scenarios", "cases"):
        shutil.copytree(LAB_DIRECTORY / name, directory / name)
    for name, path in packages.items():
        shutil.copy(path, directory / name)
    if not guest.has_delegate_subgroup:
        drop_in = directory / "root/etc/systemd/system/condor.service.d/rhel9.conf"
        drop_in.parent.mkdir(parents=True)
        drop_in.write_text("[Service]\nDelegateSubgroup=\n")
    (directory / "script").write_text(f"dpkg -i memwarden.deb >/dev/null && cd scenarios && {commands}\n")
    command = [LAB_DIRECTORY / "lab", "run", directory, "script"]
    return subprocess.Popen(command, env=guest.make_environment(), stdout=subprocess.PIPE, text=True, errors="replace")


def run_guest(guest: Guest, packages: dict[str, Path]) -> int:
    """Returns the number of scenarios that passed."""
    seed = int(os.environ.get("SOAK_SEED", "1"))
    pass_count = 0
    with boot_guest(guest, f"SOAK_SEED={seed} python3 -B main.py {' '.join(guest.scenarios)}", packages) as process:
        for line in process.stdout or ():
            print(f"[{guest.name}] {line}", end="", flush=True)
            pass_count += line.startswith("PASS ")
    return pass_count


def select_guests(names: list[str], include_slow: bool) -> list[Guest]:
    """Each of `names` is a guest or a scenario. Scenarios replace those of the named guests, or of a default guest."""
    if not names:
        return ALL_GUESTS if include_slow else STANDARD_GUESTS
    guests = {guest.name: guest for guest in ALL_GUESTS}
    known_scenarios = find_scenarios(*(path.stem for path in LAB_DIRECTORY.glob("scenarios/*.py")))
    scenarios = tuple(name for name in names if name not in guests)
    if unknown := set(scenarios) - set(known_scenarios):
        sys.exit(f"{unknown.pop()} is neither a scenario nor a guest; the guests are {', '.join(guests)}")
    selected = [guests[name] for name in names if name in guests] or [Guest("selected")]
    return [replace(guest, scenarios=scenarios or guest.scenarios) for guest in selected]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("package", type=Path)
    parser.add_argument("names", nargs="*", metavar="NAME", help="a guest, or MODULE.FUNCTION from scenarios/")
    parser.add_argument("--all", action="store_true", help="also run the slow guests")
    parser.add_argument("--demo", action="store_true")
    parser.add_argument("--old-package", type=Path, help=f"the previous release's .deb, for {UPGRADE_SCENARIO}")
    options = parser.parse_intermixed_args()
    packages = {"memwarden.deb": options.package}
    if options.demo:
        with boot_guest(Guest("demo", memory=4096), "python3 -B demo.py", packages) as process:
            for line in process.stdout or ():
                print(line, end="", flush=True)
        return process.returncode
    guests = select_guests(options.names, options.all)
    if any(UPGRADE_SCENARIO in guest.scenarios for guest in guests):
        packages["memwarden-old.deb"] = options.old_package or parser.error(f"{UPGRADE_SCENARIO} needs --old-package")
    for guest in guests:
        if guest.variant:
            print(f"[{guest.name}] building the {guest.suite}-{guest.variant} image unless it is cached", flush=True)
            subprocess.run([LAB_DIRECTORY / "lab", "build"], env=guest.make_environment(), check=True)
    with ThreadPoolExecutor(max_workers=2) as executor:
        pass_count = sum(executor.map(lambda guest: run_guest(guest, packages), guests))
    failure_count = sum(len(guest.scenarios) for guest in guests) - pass_count
    print(f"{pass_count} passed, {failure_count} failed")
    return int(failure_count > 0)


if __name__ == "__main__":
    sys.exit(main())
