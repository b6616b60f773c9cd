"""The daemon as a service: dry runs, reloads, stops and the watchdog."""

import os
import signal
import time
from pathlib import Path

from node import (
    CGROUP_SOURCE,
    POLICY_PATH,
    Job,
    Log,
    get_daemon_pid,
    get_job_status,
    read_limits,
    run_command,
    start_daemon,
    start_dry_run,
    stop_dry_run,
    wait_for_outcomes,
    wait_until,
    write_policy,
)


def test_dry_run_changes_no_limit():
    write_policy(CGROUP_SOURCE + '[default]\nsoft = "50%"\ngrace = "1s"\n')
    start_dry_run()
    job = Job("over", "load heap 140 5")
    while job.process.poll() is None:
        assert read_limits(job.cgroup) == job.original_limits
        time.sleep(0.1)
    log = stop_dry_run()
    assert job.wait_for_outcome() == "finished"
    assert log.count("would hold over") == 1, log
    assert "would have" in run_command("memwarden explain over").stdout


def test_only_one_daemon_enforces():
    start_daemon('[default]\ngrace = "4s"\n')
    second = run_command("memwarden run", check=False, timeout=30)
    assert second.returncode == 1 and "already enforcing" in second.stderr, second.stderr
    Path("/tmp/stricter.toml").write_text(CGROUP_SOURCE + '[default]\ngrace = "1s"\n')
    start_dry_run("--policy", "/tmp/stricter.toml")
    time.sleep(1)
    assert Job("brief", "load heap 230 2").wait_for_outcome() == "finished"
    log = stop_dry_run()
    assert "would hold brief" in log and "200 MiB request" in log, log


def test_stop_kills_no_job():
    start_daemon(
        '[default]\nhard = "200%"\n[[rule]]\nname = "slow"\nmatch = { id = "throttled" }\nduring_grace = "throttle"\n'
    )
    jobs = [
        Job("steady", "load heap 300 10"),
        Job("sawtooth", "stress --vm 1 --vm-bytes 300M -t 12"),
        Job("throttled", "load heap 300 3"),
    ]
    jobs[0].wait_for_usage(300)
    run_command("systemctl stop memwarden")
    assert [job.read_file("memory.high") for job in jobs] == ["max"] * 3
    time.sleep(3)
    run_command("systemctl start memwarden")
    assert get_job_status("steady")["limits"]["request_bytes"] >> 20 == 200
    assert wait_for_outcomes(*jobs) == ["finished"] * 3


def test_reload_applies_valid_policy_and_rejects_invalid():
    start_daemon('[default]\ngrace = "10m"\n')
    job = Job("over", "load heap 250 60")
    job.wait_for_usage(250)
    write_policy(CGROUP_SOURCE + '[default]\ngrase = "1s"\n')
    assert run_command("systemctl reload memwarden", check=False).returncode != 0
    Log.wait_for_line("keeping the old policy", f"{POLICY_PATH}:5:1", "grace")
    assert get_job_status("over")["grace_left_seconds"] > 500
    write_policy(CGROUP_SOURCE + '[default]\ngrace = "1s"\n')
    run_command("systemctl reload memwarden")
    assert job.wait_for_outcome(timeout=10) == "terminated"


def test_invalid_policy_prevents_start():
    write_policy('[default]\nsoft = "200"\n')
    assert run_command("systemctl start memwarden", check=False).returncode != 0
    Log.wait_for_line(f"{POLICY_PATH}:2:8")


def test_watchdog_restarts_hung_daemon():
    start_daemon()
    hung_pid = get_daemon_pid()
    thread_statuses = [path.read_text() for path in Path(f"/proc/{hung_pid}/task").glob("*/status")]
    assert "Seccomp_filters:\t0" not in "".join(thread_statuses)
    os.kill(hung_pid, signal.SIGSTOP)
    wait_until(lambda: get_daemon_pid() not in (0, hung_pid), 60, "a new daemon", interval=2)
    return run_command("systemd-analyze security memwarden | tail -n 1").stdout.strip()
