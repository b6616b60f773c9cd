"""A startd whose MEMORY is three times its RAM. Needs a guest with 2 GiB."""

import os
import signal
import time

from node import MIB, get_daemon_pid, get_status, make_script, run_command, set_flag, wait_until
from pool import PoolJob, start_pool, submit_job

# With the interpreter, about 100 MiB and then 380.
GROW_ON_FLAG = "first = allocate_heap(96); wait_for_flag('grow'); second = allocate_heap(280); time.sleep(8)"


def get_global_oom_count():
    return run_command("dmesg").stdout.count("global_oom")


def run_simultaneous_growth(must_kill_daemon):
    def find_ten_running_ids():
        ids = [job["short_id"] for job in get_status()["jobs"] if job["short_id"] and job["need_bytes"] > 95 * MIB]
        ids = [job_id for job_id in ids if job_id.startswith(f"{cluster}.")]
        return ids if len(ids) >= 10 else None

    start_pool('[node]\nwarmup = "5s"\n', site_config="MEMORY = 6000\n")
    global_oom_count = get_global_oom_count()
    cluster = submit_job(make_script(GROW_ON_FLAG), request=400, count=14).cluster
    running_ids = wait_until(find_ten_running_ids, 240, "10 of 14 jobs to run at once", interval=2)
    jobs = [PoolJob(job_id) for job_id in running_ids[:10]]
    run_command(["condor_rm", *({f"{cluster}.{index}" for index in range(14)} - set(running_ids[:10]))])
    wait_until(lambda: len(get_status()["jobs"]) == 10, 60, "the other jobs to exit", interval=2)
    set_flag("grow")
    if must_kill_daemon:
        time.sleep(1)
        os.kill(get_daemon_pid(), signal.SIGKILL)
    ads = [job.assert_finished(timeout=300) for job in jobs]
    start_counts = [ad["NumJobStarts"] for ad in ads]
    assert max(start_counts) <= 2, f"a job was evicted twice: {start_counts}"
    assert not any(ad.get("NumHolds") for ad in ads)
    assert get_global_oom_count() == global_oom_count
    return f"{len(running_ids)} ran at once; {start_counts.count(2)} of 10 were evicted"


def test_simultaneous_growth_completes():
    return run_simultaneous_growth(must_kill_daemon=False)


def test_simultaneous_growth_completes_with_daemon_killed():
    return run_simultaneous_growth(must_kill_daemon=True)
