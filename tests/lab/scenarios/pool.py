"""Helpers for scenarios that use the guest's HTCondor pool."""

import json
import shutil
import time
from pathlib import Path

from node import (
    CGROUP_MOUNT,
    Log,
    find_job_status,
    find_pids,
    is_unit_active,
    parse_sizes_mib,
    run_as_user,
    run_command,
    wait_until,
    write_policy,
)

CONFIG_DIRECTORY = Path("/etc/condor/config.d")
SITE_POLICY = Path("/mnt/cases/site.toml").read_text()
SHORT_GRACE_POLICY = SITE_POLICY.replace('"10s"', '"3s"')
# A hold must not wait for the retirement time.
DEFAULT_SITE_CONFIG = "MAXJOBRETIREMENTTIME = 3600\n"
ROLES = ("execute-point", "access-point")
# With and without DelegateSubgroup= in condor.service.
BASE_CGROUPS = (CGROUP_MOUNT / "system.slice/condor.service/htcondor", CGROUP_MOUNT / "system.slice/htcondor")
COMPLETED, HELD, SUSPENDED = 4, 5, 7


def configure_pool(site_config=DEFAULT_SITE_CONFIG, roles=ROLES, local_config=""):
    """Empties the queue, and restarts HTCondor if the configuration differs.

    `site_config` is read before memwarden's files for `roles`, and `local_config` after them.
    """
    files = {CONFIG_DIRECTORY / "20-site.conf": site_config, Path("/etc/condor/condor_config.local"): local_config}
    for role in ROLES:
        packaged = Path(f"/usr/share/memwarden/condor/{role}.conf")
        files[CONFIG_DIRECTORY / packaged.name] = packaged.read_text() if role in roles else ""
    if is_unit_active("condor"):
        run_command("condor_rm -all", check=False)
        # The next scenario must not see these jobs, and a startd with a job takes 30 s to stop.
        run_command("timeout 40 pidwait -x condor_starter", check=False)
        if all(path.exists() and path.read_text() == text for path, text in files.items()):
            return
    run_command("systemctl stop condor; rm -rf /var/spool/condor/* /var/lib/condor/spool/*")
    for path, text in files.items():
        path.write_text(text)
    run_command("pool-start")


def start_pool(policy=SITE_POLICY, wait_for_enforcement=True, **configuration):
    """Starts HTCondor, as configure_pool(**configuration) does, and then the service."""
    configure_pool(**configuration)
    write_policy(policy)
    run_command("systemctl start memwarden")
    if wait_for_enforcement:
        Log.wait_for_line("the startd has our configuration", timeout=60)
    else:
        # Time for the daemon's first query of the startd, whatever its result.
        time.sleep(10)


def is_condor_23():
    return "$CondorVersion: 23." in run_command("condor_version").stdout


def query_ads(*command):
    return json.loads(run_command([*command, "-json"], check=False).stdout or "[]")


def run_doctor():
    return run_command("memwarden doctor", check=False).stdout


def find_job_cgroups():
    return [path for base in BASE_CGROUPS for path in base.glob("*slot*") if path.is_dir()]


def find_publisher_pids():
    """`memwarden publish` is the startd's only child with that executable."""
    (startd_pid,) = find_pids("-x", "condor_startd")
    return find_pids("-x", "-P", str(startd_pid), "memwarden")


def install_script(command):
    """Installs a make_script() command or bash source as an executable, and returns its path."""
    directory = Path("/usr/local/bin")
    path = directory / f"job{len(list(directory.glob('job*')))}"
    path.write_text(f"#!{command[0]} -S\n{command[-1]}" if isinstance(command, list) else f"#!/bin/bash\n{command}")
    path.chmod(0o755)
    return str(path)


def format_submit_file(command, *submit_lines, request=200, count=1):
    """A `command` that is a list, or contains a newline, is installed as a script."""
    if isinstance(command, list) or "\n" in command:
        command = install_script(command)
    program, _, arguments = command.partition(" ")
    lines = [
        f"executable = {shutil.which(program)}",
        f"arguments = {arguments}",
        "transfer_executable = false",
        "should_transfer_files = yes",
        'transfer_output_files = ""',
        f"request_memory = {request}",
        *submit_lines,
        f"queue {count}\n",
    ]
    return "\n".join(lines)


def submit_job(command, *submit_lines, user="alice", **options):
    """Returns the cluster's first job. The arguments are those of format_submit_file."""
    description = format_submit_file(command, *submit_lines, **options)
    return PoolJob(run_as_user(user, "condor_submit", "-terse", input=description).stdout.split()[0])


def submit_dag(command, *submit_lines, **options):
    """Submits a DAG in which `command` is the parent of a trivial node, and returns DAGMan's job."""
    directory = Path("/home/alice")
    name = f"dag{len(list(directory.glob('*.dag')))}"
    (directory / f"{name}-parent.sub").write_text(format_submit_file(command, *submit_lines, **options))
    (directory / "child.sub").write_text(format_submit_file("true"))
    nodes = f"JOB first {name}-parent.sub\nJOB second child.sub\nPARENT first CHILD second\n"
    (directory / f"{name}.dag").write_text(nodes)
    run_as_user("alice", "condor_submit_dag", "-no_submit", f"{name}.dag")
    return PoolJob(run_as_user("alice", "condor_submit", "-terse", f"{name}.dag.condor.sub").stdout.split()[0])


class PoolJob:
    """A job in the queue or the history."""

    def __init__(self, job_id):
        self.id, self.cluster = job_id, job_id.split(".")[0]

    def get_ad(self):
        ads = query_ads("condor_q", "-all", self.id) or query_ads("condor_history", "-limit", "1", self.id)
        return ads[0] if ads else {}

    def evaluate_integer(self, attribute):
        """For an attribute that may be an expression, which get_ad() does not evaluate."""
        in_queue = run_command(["condor_q", "-all", self.id, "-af", attribute]).stdout
        return int(in_queue or run_command(["condor_history", "-limit", "1", self.id, "-af", attribute]).stdout)

    def wait_until_running(self):
        """Returns its entry in `memwarden status`."""
        return wait_until(lambda: find_job_status(self.id), 90, f"{self.id} to run", interval=1)

    def wait_for_state(self, state):
        wait_until(lambda: self.wait_until_running()["state"] == state, 90, f"{self.id} to be in {state}", interval=1)

    def wait_for_ad(self, predicate, timeout, description):
        def get_matching_ad():
            ad = self.get_ad()
            return ad if ad and predicate(ad) else None

        return wait_until(get_matching_ad, timeout, f"{self.id} to {description}", interval=3)

    def wait_for_outcome(self, timeout=150):
        return self.wait_for_ad(lambda ad: ad["JobStatus"] in (COMPLETED, HELD), timeout, "complete or be held")

    def assert_finished(self, peak_range=None, timeout=150):
        ad = self.wait_for_outcome(timeout)
        cause = ad.get("HoldReason", f"exit code {ad.get('ExitCode')}, signal {ad.get('ExitSignal')}")
        assert (ad["JobStatus"], ad.get("ExitCode")) == (COMPLETED, 0), f"{self.id} did not finish: {cause}"
        if peak_range:
            peak = ad.get("ChirpMemwardenPeakMB", -1)
            assert peak_range[0] <= peak <= peak_range[1], f"{self.id}: peak is {peak} MiB, expected {peak_range}"
        return ad

    def assert_finished_after_release(self, timeout=300):
        """As assert_finished, for a job that may be held and released first."""
        self.wait_for_ad(lambda ad: ad["JobStatus"] == COMPLETED, timeout, "complete")
        return self.assert_finished()

    def assert_held(self, size_range, *phrases, code=21):
        """The hold reason contains `phrases`, and its first size is in `size_range` MiB."""
        ad = self.wait_for_outcome()
        assert ad["JobStatus"] == HELD, f"{self.id} was not held; exit code {ad.get('ExitCode')}"
        reason = ad["HoldReason"]
        assert ad["HoldReasonCode"] == code, f"HoldReasonCode is {ad['HoldReasonCode']}, expected {code}: {reason}"
        assert size_range[0] <= parse_sizes_mib(reason)[0] <= size_range[1], f"expected {size_range} MiB: {reason}"
        assert all(phrase in reason for phrase in phrases), f"expected {phrases}: {reason}"
        return ad
