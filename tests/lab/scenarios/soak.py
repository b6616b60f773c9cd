"""Mixed jobs while the daemon is killed, stopped and reloaded at random."""

import os
import random
import time

from node import Job, Log, read_counter, read_limits, run_command, start_daemon

POLICY = '[default]\ngrace = "4s"\nhard = "300%"\n'
REQUEST_MIB = 40
# The expected outcome and the command of each kind of job.
JOB_KINDS = {
    "idle": ("finished", "sleep 2"),
    "within": ("finished", "stress -q --vm 1 --vm-bytes 30M --vm-hang 0 -t 3"),
    "cache": ("finished", "dd if=/dev/zero of=scratch-{name} bs=1M count=60 status=none"),
    "brief": ("finished", "stress -q --vm 1 --vm-bytes 60M --vm-hang 0 -t 2"),
    "steady": ("terminated", "stress -q --vm 1 --vm-bytes 70M --vm-hang 0 -t 90"),
    "runaway": ("terminated", "stress -q --vm 1 --vm-bytes 400M --vm-hang 0 -t 90"),
}
KINDS_OVER_REQUEST = ("brief", "steady", "runaway")
FAULT_COMMANDS = (
    "systemctl kill --kill-whom=main -s KILL memwarden",
    "systemctl kill --kill-whom=main -s USR2 memwarden",
    "systemctl reload memwarden",
    "systemctl stop memwarden",
)


def run_soak(job_count):
    """A job passes its request only while a daemon runs. After that, any fault can be injected."""
    generator = random.Random(int(os.environ.get("SOAK_SEED", "1")))
    start_daemon(POLICY)
    pending = [(f"{kind}{index}", kind) for index, kind in enumerate(generator.choices(list(JOB_KINDS), k=job_count))]
    running, wrong_outcomes, fault_count, next_fault_time = {}, [], 0, time.monotonic() + 3
    jobs_with_downtime, oom_killed_runaways = set(), []
    while pending or running:
        for job in [job for job in running if job.process.poll() is not None]:
            kind = running.pop(job)
            if read_counter(job.cgroup / "memory.events", "oom_kill") > 0:
                # While the daemon is down, only memory.max can stop a job that has passed its hard limit.
                is_expected = kind == "runaway" and job in jobs_with_downtime
                (oom_killed_runaways if is_expected else wrong_outcomes).append(job.name)
                Log.wait_for_line(f"OOM killer killed {job.name}")
            elif job.wait_for_outcome() != JOB_KINDS[kind][0]:
                wrong_outcomes.append(job.name)
            job.remove_cgroup()
            run_command(f"rm -f /var/tmp/scratch-{job.name}")
        is_any_about_to_cross = any(
            kind in KINDS_OVER_REQUEST and job.read_mib("memory.peak") <= REQUEST_MIB + 4
            for job, kind in running.items()
        )
        if time.monotonic() < next_fault_time:
            if pending and len(running) < 8:
                name, kind = pending.pop()
                running[Job(name, JOB_KINDS[kind][1].format(name=name), request=REQUEST_MIB)] = kind
        elif not is_any_about_to_cross:
            command = generator.choice(FAULT_COMMANDS)
            if "reload" not in command:
                jobs_with_downtime.update(running)
            inject_fault(command, running)
            fault_count += 1
            next_fault_time = time.monotonic() + generator.uniform(1, 5)
        time.sleep(0.05)
    assert not wrong_outcomes, f"jobs with the wrong outcome: {wrong_outcomes}"
    assert not Log.find_lines("cannot")
    return f"{job_count} jobs, {fault_count} faults, {len(oom_killed_runaways)} runaways killed at memory.max"


def inject_fault(command, running):
    run_command(command)
    if "stop" in command:
        for job, kind in running.items():
            limits = read_limits(job.cgroup)
            # A job over its request keeps a raised memory.max, which is the first limit.
            first_index = 1 if kind in KINDS_OVER_REQUEST else 0
            assert limits[first_index:] == job.original_limits[first_index:], f"{job.name} was left with {limits}"
    else:
        time.sleep(0.5)
    run_command("systemctl start memwarden")


def test_short():
    return run_soak(60)


def test_full():
    return run_soak(1000)
