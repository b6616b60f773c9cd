"""Helpers for scenarios: the service, its log, and jobs that are plain cgroups."""

import json
import os
import re
import subprocess
import time
from pathlib import Path

MIB = 1 << 20
CGROUP_MOUNT = Path("/sys/fs/cgroup")
JOBS_CGROUP = CGROUP_MOUNT / "jobs"
POLICY_PATH = Path("/etc/memwarden/policy.toml")
STATE_DIRECTORY = Path("/var/lib/memwarden")
FLAG_DIRECTORY = Path("/var/lib/lab-flags")
LIMIT_FILES = ("memory.max", "memory.high", "memory.swap.max", "cgroup.freeze")
CGROUP_SOURCE = f'[jobs]\nsource = "cgroups"\nroot = "{JOBS_CGROUP}"\n'

dry_run_processes = []


def run_command(command, check=True, **options):
    result = subprocess.run(
        command, shell=isinstance(command, str), capture_output=True, text=True, check=False, **options
    )
    assert not check or result.returncode == 0, f"{command}: status {result.returncode}\n{result.stdout}{result.stderr}"
    return result


def run_as_user(user, *arguments, **options):
    return run_command(["runuser", "-u", user, "--", *arguments], cwd=f"/home/{user}", **options)


def wait_until(condition, timeout, description, interval=0.2):
    """Polls `condition` every `interval` seconds, and returns its first true result."""
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, f"timeout after {timeout} s waiting for {description}"
        time.sleep(interval)
    return result


def set_flag(name):
    """Resumes the jobs that are in wait_for_flag(name)."""
    (FLAG_DIRECTORY / name).touch()


def wait_for_flag(name, timeout=90):
    wait_until((FLAG_DIRECTORY / name).exists, timeout, f"a job to set the flag {name}")


def read_counter(path, key):
    return next(int(line.split()[1]) for line in Path(path).read_text().splitlines() if line.split()[0] == key)


def read_limits(cgroup):
    return [(cgroup / name).read_text().strip() for name in LIMIT_FILES]


def parse_sizes_mib(text):
    return [int(size) for size in re.findall(r"(\d+) MiB", text)]


def get_oom_kill_count():
    return read_counter("/proc/vmstat", "oom_kill")


def get_available_mib():
    return read_counter("/proc/meminfo", "MemAvailable:") // 1024


def is_unit_active(unit):
    return run_command(["systemctl", "is-active", unit], check=False).returncode == 0


def find_pids(*pgrep_arguments):
    return [int(pid) for pid in run_command(["pgrep", *pgrep_arguments], check=False).stdout.split()]


def write_policy(text):
    POLICY_PATH.parent.mkdir(exist_ok=True)
    POLICY_PATH.write_text(text)


def start_daemon(policy=""):
    """Starts the service with the children of JOBS_CGROUP as its jobs."""
    write_policy(CGROUP_SOURCE + policy)
    run_command("systemctl start memwarden")


def start_dry_run(*arguments):
    command = ["memwarden", "run", "--dry-run", *arguments]
    dry_run_processes.append(subprocess.Popen(command, stderr=subprocess.PIPE, text=True))


def stop_dry_run():
    """Returns its log."""
    process = dry_run_processes.pop()
    process.terminate()
    return process.communicate(timeout=60)[1]


def get_daemon_pid():
    return int(run_command("systemctl show --value -p MainPID memwarden").stdout)


def get_status():
    return json.loads(run_command("memwarden status --json").stdout)


def find_job_status(name):
    return next((job for job in get_status()["jobs"] if name in (job["id"], job["short_id"])), None)


def get_job_status(name):
    job_status = find_job_status(name)
    assert job_status, f"memwarden status does not list job {name}"
    return job_status


def replay_record(policy_path=POLICY_PATH):
    """The jobs of `memwarden replay --json`."""
    return json.loads(run_command(f"memwarden replay --policy {policy_path} --json").stdout)["jobs"]


class Log:
    """The service's journal since start_time, which is reset for each scenario."""

    start_time = 0.0

    @classmethod
    def read_text(cls):
        query = f"journalctl -q -u memwarden -o short-monotonic --since @{cls.start_time:.6f}"
        return run_command(f"journalctl --sync; {query}").stdout

    @classmethod
    def find_lines(cls, *phrases):
        return [line for line in cls.read_text().splitlines() if all(phrase in line for phrase in phrases)]

    @classmethod
    def wait_for_line(cls, *phrases, timeout=15):
        return wait_until(lambda: cls.find_lines(*phrases), timeout, f"a log line with {phrases}", interval=1)[0]


class Job:
    """A command in a new child cgroup of `parent`, with memory.max set to `request` MiB."""

    def __init__(self, name, command, request=200, parent=JOBS_CGROUP):
        self.name, self.cgroup = name, parent / name
        self.cgroup.mkdir()
        if request:
            (self.cgroup / "memory.max").write_text(str(request * MIB))
        self.original_limits = [str(request * MIB) if request else "max", "max", "max", "0"]
        wrapper = f'echo $$ >{self.cgroup}/cgroup.procs; cd /var/tmp; exec "$@"'
        arguments = command.split() if isinstance(command, str) else command
        self.process = subprocess.Popen(["sh", "-c", wrapper, "sh", *arguments], stdout=subprocess.DEVNULL)
        self.start_time = time.monotonic()

    def read_file(self, name):
        return (self.cgroup / name).read_text().strip()

    def read_mib(self, name="memory.current"):
        return int(self.read_file(name)) / MIB

    def wait_for_usage(self, mib):
        wait_until(lambda: self.read_mib() >= mib, 60, f"{self.name} to use {mib} MiB", interval=0.05)

    def wait_for_outcome(self, timeout=90):
        """'finished' for exit status 0, 'terminated' for a signal, and otherwise 'failed'."""
        status = self.process.wait(timeout)
        return "finished" if status == 0 else "terminated" if status < 0 else "failed"

    def remove_cgroup(self):
        remove_cgroup(self.cgroup)


def wait_for_outcomes(*jobs):
    return [job.wait_for_outcome() for job in jobs]


def start_non_job_load(remaining_mib):
    """Uses all but `remaining_mib` of the available memory, in a cgroup that is no job."""
    return Job("outside", f"load heap {get_available_mib() - remaining_mib} 60", request=None, parent=CGROUP_MOUNT)


def remove_cgroup(cgroup):
    (cgroup / "cgroup.kill").write_text("1")
    events = cgroup / "cgroup.events"
    wait_until(lambda: read_counter(events, "populated") == 0, 30, f"{cgroup} to be empty", interval=0.01)
    for directory, _, _ in os.walk(cgroup, topdown=False):
        os.rmdir(directory)


def make_script(source):
    """A command that runs Python `source` with the functions of `load` in scope."""
    prelude = "import os, runpy, signal, sys, time; globals().update(runpy.run_path('/usr/local/bin/load'))\n"
    return ["/usr/bin/python3", "-S", "-c", prelude + source]


def reset_node():
    """Stops the service, and removes the previous scenario's cgroups, flags and record."""
    while dry_run_processes:
        stop_dry_run()
    run_command("systemctl stop memwarden; systemctl reset-failed; swapoff -a", check=False)
    (CGROUP_MOUNT / "cgroup.subtree_control").write_text("+memory")
    for cgroup in (JOBS_CGROUP, CGROUP_MOUNT / "outside"):
        if cgroup.exists():
            remove_cgroup(cgroup)
    JOBS_CGROUP.mkdir()
    (JOBS_CGROUP / "cgroup.subtree_control").write_text("+memory")
    leftovers = f"{STATE_DIRECTORY}/* /run/memwarden/* /etc/memwarden/policy.d /dev/shm/load-* /var/tmp/scratch*"
    run_command(
        f"umount -q {STATE_DIRECTORY}; rm -rf {leftovers} {FLAG_DIRECTORY} /home/*/*.err; mkdir -m 777 {FLAG_DIRECTORY}"
    )
    Log.start_time = time.time()
