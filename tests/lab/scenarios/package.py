"""Upgrading and removing the .deb while jobs run."""

import time
from pathlib import Path

from node import (
    MIB,
    POLICY_PATH,
    STATE_DIRECTORY,
    Log,
    get_daemon_pid,
    get_job_status,
    is_unit_active,
    make_script,
    parse_sizes_mib,
    read_limits,
    replay_record,
    run_command,
    set_flag,
    wait_until,
)
from pool import find_job_cgroups, is_condor_23, start_pool, submit_job

INSTALL_CURRENT = "dpkg -i /mnt/memwarden.deb"
OLD_PACKAGE = Path("/mnt/memwarden-old.deb")


def upgrade_package():
    old_pid = get_daemon_pid()
    run_command(INSTALL_CURRENT)
    wait_until(lambda: get_daemon_pid() not in (0, old_pid) and is_unit_active("memwarden"), 20, "the new daemon")


def test_upgrade_and_removal_lose_no_job():
    start_pool("[default]\n")
    job = submit_job("load heap 250 25")
    job.wait_for_state("grace")
    try:
        upgrade_package()
        run_command("dpkg --purge memwarden")
        job.assert_finished()
        assert POLICY_PATH.exists() and (STATE_DIRECTORY / "record.db").exists()
        submit_job("load heap 100 1").assert_finished()
    finally:
        run_command(INSTALL_CURRENT)


def test_upgrade_from_previous_release():
    """The startd keeps the previous release's execute-point.conf."""
    assert OLD_PACKAGE.exists(), "this scenario needs run.py --old-package"
    run_command(f"systemctl stop condor; dpkg -i {OLD_PACKAGE}")
    try:
        start_pool('[default]\ngrace = "10m"\nhard = "200%"\n')
        source = "region = allocate_heap(260); wait_for_flag('free'); region.close(); wait_for_flag('exit')"
        job, earlier = submit_job(make_script(source)), submit_job("load heap 100 15")
        job.wait_for_state("grace")
        earlier.assert_finished()
        wait_until(lambda: get_job_status(job.id)["grace_left_seconds"] < 570, 60, "30 s of grace", interval=2)
        before, before_time = get_job_status(job.id), time.monotonic()
        Log.start_time = time.time()
        upgrade_package()
        Log.wait_for_line("execute-point.conf", timeout=90)

        after = job.wait_until_running()
        grace_used = before["grace_left_seconds"] - after["grace_left_seconds"]
        assert -5 <= grace_used <= time.monotonic() - before_time + 5, (before, after)
        assert after["limits"] == before["limits"] and after["peak_bytes"] >= 260 * MIB, (before, after)
        submit_job("load heap 100 3").assert_finished()

        set_flag("free")
        wait_until(lambda: get_job_status(job.id)["need_bytes"] < 50 * MIB, 60, "the job to free its heap", interval=1)
        run_command("systemctl stop memwarden")
        original_limits = [str(200 * MIB), "max", "max" if is_condor_23() else "0", "0"]
        wait_until(lambda: len(find_job_cgroups()) == 1, 30, "the finished jobs' cgroups to be removed")
        assert read_limits(find_job_cgroups()[0]) == original_limits, read_limits(find_job_cgroups()[0])
        set_flag("exit")
        assert job.assert_finished()["NumShadowStarts"] == 1

        recorded = [(run["short_id"], run["peak_bytes"] // MIB) for run in replay_record()]
        for job_id, low, high in ((earlier.id, 100, 115), (job.id, 260, 275)):
            assert [low <= peak <= high for run_id, peak in recorded if run_id == job_id] == [True], recorded
        explanation = run_command(["memwarden", "explain", earlier.id]).stdout
        assert any(100 <= size <= 115 for size in parse_sizes_mib(explanation)), explanation
    finally:
        run_command(INSTALL_CURRENT)
