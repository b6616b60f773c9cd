"""Jobs that resist termination, cgroup churn, and resource exhaustion in the daemon."""

import os
import resource
import signal
import subprocess
import time
from pathlib import Path

from node import (
    CGROUP_MOUNT,
    JOBS_CGROUP,
    Job,
    Log,
    get_daemon_pid,
    get_oom_kill_count,
    get_status,
    make_script,
    read_counter,
    run_command,
    set_flag,
    start_daemon,
)

SHORT_GRACE_POLICY = '[default]\ngrace = "2s"\n'


def test_oom_score_adj_does_not_prevent_termination():
    start_daemon(SHORT_GRACE_POLICY)
    source = """open('/proc/self/oom_score_adj', 'w').write('-1000'); signal.signal(signal.SIGTERM, signal.SIG_IGN)
region = allocate_heap(600); time.sleep(60)
"""
    assert Job("oom-exempt", make_script(source)).wait_for_outcome() == "terminated"
    Log.wait_for_line("ending oom-exempt")


def test_immediate_gibibyte_allocation_gets_reason():
    start_daemon(SHORT_GRACE_POLICY)
    oom_kill_count = get_oom_kill_count()
    for index in range(50):
        job = Job(f"runaway{index}", "dd if=/dev/zero of=/dev/null bs=1G count=1")
        assert job.wait_for_outcome() == "terminated"
        job.remove_cgroup()
    assert get_oom_kill_count() == oom_kill_count
    assert len(Log.find_lines("ending runaway", "Used at least")) == 50


def test_unkillable_job_is_logged_once():
    start_daemon(SHORT_GRACE_POLICY)
    # No signal reaches a process that the cgroup v1 freezer has frozen.
    run_command("mkdir -p /media/freezer; mount -t cgroup -o freezer none /media/freezer; mkdir /media/freezer/stuck")
    freezer_state = Path("/media/freezer/stuck/freezer.state")
    source = "region = allocate_heap(250); open('/media/freezer/stuck/tasks', 'wb', 0).write(b'0'); time.sleep(99)"
    try:
        freezer_state.write_text("FROZEN")
        Job("stuck", make_script(source))
        Log.wait_for_line("stuck survives SIGKILL", timeout=40)
        assert Job("next", "load heap 250 30").wait_for_outcome() == "terminated"
        assert len(Log.find_lines("survives SIGKILL")) == 1
    finally:
        freezer_state.write_text("THAWED")
        run_command("sleep 1; rmdir /media/freezer/stuck; umount /media/freezer")


def create_and_remove_cgroups(count):
    for index in range(count):
        (JOBS_CGROUP / f"churn{index}").mkdir()
        (JOBS_CGROUP / f"churn{index}").rmdir()


def test_job_is_found_after_inotify_overflow():
    Path("/proc/sys/fs/inotify/max_queued_events").write_text("64")
    start_daemon(SHORT_GRACE_POLICY)
    Path("/proc/sys/fs/inotify/max_queued_events").write_text("16384")
    os.kill(get_daemon_pid(), signal.SIGSTOP)
    create_and_remove_cgroups(100)
    job = Job("over", make_script("time.sleep(2); region = allocate_heap(250); time.sleep(60)"))
    os.kill(get_daemon_pid(), signal.SIGCONT)
    while job.process.poll() is None and time.monotonic() - job.start_time < 20:
        create_and_remove_cgroups(20)
    assert job.wait_for_outcome(timeout=0) == "terminated"
    Log.wait_for_line("ending over")
    assert not Log.find_lines("cannot")


def test_job_that_starts_during_emfile_gets_grace():
    start_daemon('[default]\ngrace = "60s"\nhard = "150%"\n')
    pid = get_daemon_pid()
    soft_limit, hard_limit = resource.prlimit(pid, resource.RLIMIT_NOFILE)
    resource.prlimit(pid, resource.RLIMIT_NOFILE, (3, hard_limit))
    source = "first = allocate_heap(100); wait_for_flag('grow'); second = allocate_heap(160); time.sleep(3)"
    job = Job("burst", make_script(source))
    time.sleep(10)
    resource.prlimit(pid, resource.RLIMIT_NOFILE, (soft_limit, hard_limit))
    time.sleep(10)
    set_flag("grow")
    assert job.wait_for_outcome() == "finished"


def test_short_jobs_leak_no_descriptors_or_memory():
    start_daemon()
    daemon_directory = Path(f"/proc/{get_daemon_pid()}")
    # The same processes move into each new cgroup, since starting a process is slow under emulation.
    processes = [subprocess.Popen(["sleep", "300"], stdout=subprocess.DEVNULL) for _ in range(20)]

    def measure_after_jobs(job_count):
        for batch_index in range(job_count // len(processes)):
            cgroups = {JOBS_CGROUP / f"short{batch_index}-{process.pid}": str(process.pid) for process in processes}
            for cgroup, pid in cgroups.items():
                cgroup.mkdir()
                (cgroup / "memory.max").write_text("100M")
                (cgroup / "cgroup.procs").write_text(pid)
            time.sleep(0.1)
            for cgroup, pid in cgroups.items():
                (CGROUP_MOUNT / "cgroup.procs").write_text(pid)
                cgroup.rmdir()
        time.sleep(2)
        return len(os.listdir(daemon_directory / "fd")), read_counter(daemon_directory / "status", "RssAnon:")

    (first_fd_count, first_kib), (fd_count, kib) = measure_after_jobs(400), measure_after_jobs(2000)
    for process in processes:
        process.kill()
    summary = f"{first_fd_count} then {fd_count} descriptors; {first_kib} then {kib} KiB"
    assert len(Log.find_lines("has exited")) > 2000
    assert fd_count == first_fd_count and kib <= first_kib + 512, summary
    assert not get_status()["jobs"] and not os.listdir("/run/memwarden/jobs")
    return summary
