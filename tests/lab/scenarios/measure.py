"""measure.py FUNCTION [ARGUMENT]: the benchmarks that need a guest. Each prints lines of JSON."""

import json
import os
import resource
import runpy
import statistics
import subprocess
import sys
import time
from pathlib import Path

from node import (
    CGROUP_MOUNT,
    JOBS_CGROUP,
    Job,
    get_daemon_pid,
    get_status,
    make_script,
    read_counter,
    reset_node,
    run_command,
    start_daemon,
    wait_until,
)
from pool import find_job_cgroups, find_publisher_pids, start_pool, submit_job

OOMD_RULES_PATH = Path("/tmp/oomd.json")
RANDOM_WALK = """import random
regions = [allocate_heap(20)]
while True:
    must_grow = len(regions) < 2 or (len(regions) < 20 and random.random() < 0.55)
    regions.append(allocate_heap(2)) if must_grow else regions.pop()
    time.sleep(1)
"""
# Reading a sparse file fills the page cache without disk I/O.
CREATE_SPARSE_FILE = "path = str(os.getpid()); open(path, 'w').truncate({mib} << 20)\n"
SHORT_JOB_LOOP = f"""for index in $(seq 100000); do
  cgroup={JOBS_CGROUP}/short$$-$index; mkdir $cgroup; echo 200M >$cgroup/memory.max
  sh -c "echo 0 >$cgroup/cgroup.procs; exec sleep 0.2"; rmdir $cgroup
done"""
CROSS_HARD_LIMIT = """first = allocate_heap(288); time.sleep(5); print(time.time(), flush=True)
second = allocate_heap(100); time.sleep(99)
"""


def print_result(**members):
    print(json.dumps(members), flush=True)


def read_cpu_ms(pid):
    return sum(int(path.read_text().split()[0]) for path in Path(f"/proc/{pid}/task").glob("*/schedstat")) / 1e6


def measure_seconds(action):
    start_time = time.monotonic()
    action()
    return time.monotonic() - start_time


def compare_daemons(workload):
    """Both daemons monitor the same jobs at the same time."""
    oomd = subprocess.Popen(["oomd", "--interval", "1", "--config", OOMD_RULES_PATH], stderr=subprocess.DEVNULL)
    time.sleep(10)
    pids = {"oomd": oomd.pid, "memwarden": get_daemon_pid()}
    start_ms = {name: read_cpu_ms(pid) for name, pid in pids.items()}
    seconds = measure_seconds(lambda: time.sleep(30))
    rates = {name: (read_cpu_ms(pid) - start_ms[name]) / seconds for name, pid in pids.items()}
    print_result(workload=workload, **rates)
    oomd.kill()


def measure_busy_node():
    start_idle_jobs(256)
    for cgroup in (CGROUP_MOUNT, JOBS_CGROUP):
        (cgroup / "cgroup.subtree_control").write_text("+io")
    OOMD_RULES_PATH.write_text(json.dumps(runpy.run_path("/usr/local/bin/race")["OOMD_RULES"]))
    start_daemon()
    reread_file = CREATE_SPARSE_FILE.format(mib=400) + "while True: read_file(path)"
    workloads = {
        "32 jobs whose usage keeps changing": (32, make_script(RANDOM_WALK)),
        "4 jobs that churn the page cache": (4, make_script(reread_file)),
    }
    for name, (job_count, command) in workloads.items():
        jobs = [Job(f"busy{index}", command) for index in range(job_count)]
        time.sleep(20)
        compare_daemons(name)
        for job in jobs:
            job.remove_cgroup()
    short_job_loop = subprocess.Popen(["bash", "-c", SHORT_JOB_LOOP], stderr=subprocess.DEVNULL)
    compare_daemons("4 short jobs a second")
    short_job_loop.kill()
    run_command("systemctl stop memwarden")


def start_idle_jobs(total_count):
    """Adds idle jobs until there are `total_count`."""
    if not JOBS_CGROUP.exists():
        reset_node()
    close_output = [(os.POSIX_SPAWN_CLOSE, 1), (os.POSIX_SPAWN_CLOSE, 2)]
    for index in range(len(list(JOBS_CGROUP.glob("idle*"))), int(total_count)):
        cgroup = JOBS_CGROUP / f"idle{index}"
        cgroup.mkdir()
        (cgroup / "memory.max").write_text("200M")
        pid = os.posix_spawn("/usr/bin/sleep", ["sleep", "infinity"], {}, file_actions=close_output)
        (cgroup / "cgroup.procs").write_text(str(pid))


def time_command(command, name=None, delay=0):
    durations = [time.sleep(delay) or measure_seconds(lambda: run_command(command.split())) for _ in range(5)]
    print_result(command=name or command, seconds=statistics.median(durations))


def measure_exec():
    for command in ("true", "load heap 500 0"):
        time_command(command)
        time_command(f"memwarden exec -- {command}")


def measure_status():
    start_daemon()
    time_command("memwarden status", f"memwarden status, {len(get_status()['jobs'])} jobs", delay=5)
    run_command("systemctl stop memwarden")


def measure_slowdown():
    def time_job(command):
        job = Job("timed", command)
        seconds = measure_seconds(job.process.wait)
        assert job.wait_for_outcome() == "finished"
        job.remove_cgroup()
        time.sleep(3)
        return seconds

    reset_node()
    stream_file = CREATE_SPARSE_FILE.format(mib=2000) + "read_file(path); os.remove(path)"
    workloads = {
        "a heap that is allocated and freed": make_script("for _ in range(20): allocate_heap(150).close()"),
        "files streamed through the cache": make_script(stream_file),
    }
    for name, command in workloads.items():
        time_job(command)
        baseline = statistics.median(time_job(command) for _ in range(3))
        start_daemon()
        time.sleep(5)
        monitored = statistics.median(time_job(command) for _ in range(3))
        run_command("systemctl stop memwarden")
        print_result(workload=name, baseline=baseline, monitored=monitored)


def measure_pool():
    def read_total_cpu_ms():
        """The service's cgroup includes the HTCondor tools that it starts. The helper is the startd's child."""
        service_ms = read_counter(CGROUP_MOUNT / "memwarden.slice/memwarden.service/cpu.stat", "usage_usec") / 1000
        return service_ms + sum(map(read_cpu_ms, find_publisher_pids()))

    def read_children_cpu_ms():
        return 1000 * sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    def print_row(name, value, unit):
        print_result(name=name, value=value, unit=unit)

    start_pool("[default]\n")
    start_ms = read_total_cpu_ms()
    submit_job("sleep 1000", request=100, count=12)
    wait_until(lambda: len(find_job_cgroups()) == 12, 120, "12 jobs", interval=2)
    time.sleep(10)
    print_row("CPU for each job's start, tools included", (read_total_cpu_ms() - start_ms) / 12, "ms")
    start_ms = read_total_cpu_ms()
    seconds = measure_seconds(lambda: time.sleep(30))
    print_row("CPU with 12 idle jobs, tools included", (read_total_cpu_ms() - start_ms) / seconds, "ms/s")

    start_ms, freeze_latencies, hold_latencies = read_total_cpu_ms(), [], []
    for _ in range(3):
        job = submit_job(make_script(CROSS_HARD_LIMIT), "output = crossing-time", "stream_output = true")
        ad = job.wait_for_outcome()
        crossing_time = float(Path("/home/alice/crossing-time").read_text())
        entry = run_command(f"journalctl -q -u memwarden -o short-unix -g 'holding .*#{job.id}#'").stdout
        freeze_latencies.append(float(entry.split()[0]) - crossing_time)
        hold_latencies.append(ad["EnteredCurrentStatus"] + 0.5 - crossing_time)
    print_row("From passing the hard limit to being frozen", statistics.median(freeze_latencies), "s")
    print_row("From passing the hard limit to held in the queue", statistics.median(hold_latencies), "s")
    print_row("CPU for each held job, tools included", (read_total_cpu_ms() - start_ms) / 3, "ms")

    address = Path(run_command("condor_config_val STARTD_ADDRESS_FILE").stdout.strip()).read_text().split()[0]
    for tool in (["condor_config_val", "BASE_CGROUP"], ["condor_status", "-direct", address]):
        start_ms = read_children_cpu_ms()
        run_command(tool)
        print_row(f"CPU of one {tool[0]}", read_children_cpu_ms() - start_ms, "ms")


globals()[sys.argv[1]](*sys.argv[2:])
