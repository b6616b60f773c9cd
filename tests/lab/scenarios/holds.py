"""Holds in a real pool."""

import contextlib
import os
import shutil
import signal
import time
from pathlib import Path

from node import (
    FLAG_DIRECTORY,
    STATE_DIRECTORY,
    Log,
    find_pids,
    get_oom_kill_count,
    get_status,
    make_script,
    read_limits,
    run_as_user,
    run_command,
    set_flag,
    start_dry_run,
    stop_dry_run,
    wait_until,
    write_policy,
)
from pool import (
    BASE_CGROUPS,
    HELD,
    SHORT_GRACE_POLICY,
    SITE_POLICY,
    SUSPENDED,
    configure_pool,
    find_job_cgroups,
    find_publisher_pids,
    query_ads,
    run_doctor,
    start_pool,
    submit_job,
)

HANG_ONCE_WRAPPER = """#!/bin/sh
mkdir /tmp/hung-once 2>/dev/null && sleep 600
exec {tool} "$@"
"""
REPLACE_SANDBOX_FILES = """trap '' TERM
sleep {delay}
for file in .job.ad .machine.ad .update.ad .chirp.config ../user/.chirp.config; do
  rm -f $file && {replacement} $file
done 2>/dev/null
# HTCondor 23's starter hangs if .update.ad is not a regular file.
[ -f .update.ad ] || rm -f .update.ad
exec load heap 300 200
"""


@contextlib.contextmanager
def stop_processes(pids):
    """Keeps `pids` stopped by SIGSTOP for the duration of the block."""
    assert pids, "no process to stop"
    for pid in pids:
        os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        for pid in pids:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGCONT)


def run_verdicts(*arguments):
    output = run_command(["verdicts", *arguments]).stdout
    assert not Log.find_lines("cannot") or STATE_DIRECTORY.is_mount()
    return output.splitlines()[-1]


def test_verdicts():
    start_pool()
    summary = run_verdicts("/mnt/cases/verdicts.txt")
    assert "held" in run_command("condor_q -all -print-format /usr/share/memwarden/condor/memwarden.cpf").stdout
    # MEMWARDEN_RETRY_MAX_MB is unset, so the requests are still literals.
    assert {ad["RequestMemory"] for ad in query_ads("condor_q", "-all")} == {200}
    return summary


def test_verdicts_on_rhel9_layout_with_full_disk():
    """Needs a guest with RHEL 9's layout."""
    STATE_DIRECTORY.mkdir(exist_ok=True)
    run_command(f"mount -t tmpfs -o size=64k full {STATE_DIRECTORY}")
    run_command(f"cat /dev/zero >{STATE_DIRECTORY}/filler", check=False)
    summary = test_verdicts()
    assert [base.exists() for base in BASE_CGROUPS] == [False, True]
    assert get_status()["node"]["pressure"] is None
    return summary


def test_schedd_holds_and_released_job_finishes():
    start_pool(SHORT_GRACE_POLICY + '[htcondor]\nhold_by = "schedd"\n')
    job = submit_job("load heap 300 8")
    no_chirp = submit_job(REPLACE_SANDBOX_FILES.format(delay=0, replacement="mkfifo"), "+WantRemoteUpdates = false")
    ad = job.assert_held((290, 320), "Request at least", code=26)
    assert ad["ChirpMemwardenPeakMB"] < ad["ChirpMemwardenSuggestedMB"] <= 1.5 * ad["ChirpMemwardenPeakMB"]
    run_command(f"condor_qedit {job.id} RequestMemory {ad['ChirpMemwardenSuggestedMB']}; condor_release {job.id}")
    job.assert_finished(peak_range=(290, 320))
    assert "ChirpMemwardenHoldRun" not in no_chirp.assert_held((290, 320))


def test_job_cannot_evade_or_redirect_its_hold():
    start_pool(SITE_POLICY + '[[rule]]\nname = "cms"\nmatch = { group = "cms*" }\nhard = "130%"\n')
    compliant = submit_job("load heap 100 20", user="bob")
    forge_id = f"echo 'GlobalJobId = \"{compliant.get_ad()['GlobalJobId']}\"' >"
    tampering_jobs = [
        submit_job(REPLACE_SANDBOX_FILES.format(delay=delay, replacement=replacement))
        for delay, replacement in ((0, "ln -s /dev/zero"), (2, forge_id), (1, "mkfifo"))
    ]
    cgroup = "/sys/fs/cgroup$(cut -d: -f3 /proc/self/cgroup)"
    pilot = submit_job(f"mkdir {cgroup}/payload; echo $$ >{cgroup}/payload/cgroup.procs\nexec load heap 300 60")
    matched = submit_job("load heap 300 60", "accounting_group = cms.prod")
    shared_memory = submit_job("load shm 300 60")
    for job in (*tampering_jobs, pilot):
        job.assert_held((290, 320))
    # Until the startd reports its group, it can grow toward the default hard limit.
    matched.assert_held((255, 320), "260 MiB hard limit", "rule 'cms'")
    shared_memory.assert_held((290, 320), "shared memory")
    compliant.assert_finished(peak_range=(100, 115))


def test_job_selects_its_warning_signal():
    start_pool()
    source = """regions = [allocate_heap(150)]
signal.signal(signal.SIGUSR2, lambda *_: regions.clear())
regions.append(allocate_heap(100)); time.sleep(15)
"""
    with_handler = submit_job(make_script(source), '+MemwardenWarnSignal = "SIGUSR2"')
    without_handler = submit_job("load spike 250 3", '+MemwardenWarnSignal = "SIGUSR2"')
    with_handler.assert_finished()
    without_handler.assert_finished()


def test_peak_and_memory_usage_are_accurate():
    start_pool()
    cpus = "request_cpus = 4"
    jobs = [submit_job(f"stress --vm 1 --vm-bytes 150M -t {4 + index * 12 // 19}", cpus) for index in range(20)]
    spike = submit_job(make_script("time.sleep(5); allocate_heap(145).close(); time.sleep(1)"), cpus)
    small = submit_job("sleep 3", cpus)
    peaks = [job.assert_finished(peak_range=(143, 160))["ChirpMemwardenPeakMB"] for job in (*jobs, spike)]
    small.assert_finished(peak_range=(0, 10))
    usages = [job.evaluate_integer("MemoryUsage") for job in jobs]
    assert all(abs(usage - 150) <= 0.05 * 150 for usage in usages), usages
    return f"peaks of {min(peaks)} to {max(peaks)} MiB; MemoryUsage of {min(usages)} to {max(usages)}"


def test_node_shortage_holds_job_furthest_over_request():
    """Needs a guest with 2 GiB."""

    def get_total_usage_mib():
        return sum(job["need_bytes"] for job in get_status()["jobs"]) >> 20

    start_pool('[default]\nhard = "800%"\ngrace = "3s"\nenforce = "when-node-short"\n')
    oom_kill_count = get_oom_kill_count()
    large, small = submit_job("load heap 900 200"), submit_job("load heap 220 45")
    wait_until(lambda: get_total_usage_mib() > 1115, 90, "both jobs to allocate", interval=2)
    neighbors = [submit_job("load heap 330 15", request=350) for _ in range(3)]
    wait_until(lambda: "false" in run_command("condor_status -af Start").stdout, 90, "START to be false", interval=1)
    large.assert_held((900, 920), "node was short")
    for job in (small, *neighbors):
        job.assert_finished()
    assert get_oom_kill_count() == oom_kill_count
    submit_job("sleep 1").assert_finished()


def test_jobs_of_unconfigured_startd_are_only_observed():
    configure_pool("CGROUP_MEMORY_LIMIT_POLICY = none\n", roles=())
    write_policy(SHORT_GRACE_POLICY)
    run_command("systemctl start memwarden")
    job = submit_job("load heap 450 12")
    Log.wait_for_line("only observing", "execute-point.conf")
    job.wait_until_running()
    assert [read_limits(cgroup)[:2] for cgroup in find_job_cgroups()] == [["max", "max"]]
    assert "execute-point.conf" in run_doctor()
    run_command("systemctl stop memwarden")
    start_dry_run()
    job.assert_finished()
    assert f"would hold {job.get_ad()['GlobalJobId']}" in stop_dry_run()


def test_similar_jobs_share_autocluster():
    start_pool(site_config="PREEMPT = TARGET.Unwanted =?= true\nMEMWARDEN_RETRY_MAX_MB = 100000\n")
    submit_job("sleep 300").wait_until_running()
    too_large = [submit_job("sleep 1", f"+Unwanted = {index}", request=90000) for index in range(2)]
    too_large[0].wait_for_ad(lambda ad: "LastRejMatchTime" in ad, 60, "be negotiated")

    def get_autocluster_sizes():
        autoclusters = query_ads("condor_q", "-all", "-autocluster", "-constraint", "RequestMemory == 90000")
        sizes = [autocluster["JobCount"] for autocluster in autoclusters]
        return sizes if sum(sizes) == 2 else None

    assert wait_until(get_autocluster_sizes, 90, "both jobs to get an autocluster", interval=3) == [2]


def test_slot_types_and_limit_policies():
    static_slots = "NUM_SLOTS_TYPE_1 = 4\nSLOT_TYPE_1 = cpus=1, memory=200\nSLOT_TYPE_1_PARTITIONABLE = false\n"
    site_hold = 'PREEMPT = TARGET.Unwanted =?= true\nWANT_HOLD = $(PREEMPT)\nWANT_HOLD_REASON = "Unwanted at 1 MiB"\n'
    custom_limit = "CGROUP_MEMORY_LIMIT_POLICY = custom\nCGROUP_HARD_MEMORY_LIMIT_EXPR = 2 * MY.Memory\n"
    for site_config in (
        static_slots + "CGROUP_MEMORY_LIMIT_POLICY = none\n",
        custom_limit + "BASE_CGROUP = batch\n",
        "CGROUP_MEMORY_LIMIT_POLICY = soft\n",
    ):
        configure_pool(site_config + site_hold)
        write_policy(SHORT_GRACE_POLICY)
        run_command("systemctl restart memwarden")
        over, within = submit_job("load heap 300 60"), submit_job("load heap 150 5")
        unwanted = submit_job("sleep 60", "+Unwanted = true")
        over.assert_held((290, 320), "200 MiB request")
        within.assert_finished(peak_range=(150, 165))
        unwanted.assert_held((1, 1), "Unwanted")


def test_startd_restart_hung_query_and_clock_steps_change_no_outcome():
    start_pool()
    (startd_pid,) = find_pids("-x", "condor_startd")
    os.kill(startd_pid, signal.SIGTERM)
    wait_until(
        lambda: len(Log.find_lines("has our configuration")) > 1 or find_pids("-x", "condor_startd"), 60, "a startd"
    )
    wrapper = Path("/usr/local/sbin/condor_status")
    wrapper.write_text(HANG_ONCE_WRAPPER.format(tool=shutil.which(wrapper.name)))
    try:
        wrapper.chmod(0o755)
        over, brief = submit_job("load heap 300 200"), submit_job("load spike 260 25")
        over.wait_until_running()
        for clock_step in ("+70 seconds", "-70 seconds"):
            run_command(["date", "-s", clock_step])
            time.sleep(1)
        over.assert_held((290, 320))
        brief.assert_finished()
    finally:
        wrapper.unlink()


def test_hold_timeout_restores_original_limit():
    start_pool(SHORT_GRACE_POLICY)
    job = submit_job(make_script("wait_for_flag('grow'); region = allocate_heap(300); time.sleep(200)"))
    job.wait_until_running()
    with stop_processes(find_publisher_pids()):
        set_flag("grow")
        Log.wait_for_line("own memory limit back", timeout=120)
        assert job.wait_for_outcome()["HoldReasonCode"] == 34


def test_immediate_allocations_are_held_by_startd():
    start_pool()
    cluster = submit_job("dd if=/dev/zero of=/dev/null bs=1G count=1", "request_cpus = 2", count=50).cluster

    def are_all_held():
        return all(ad["JobStatus"] == HELD for ad in query_ads("condor_q", "-all", cluster))

    wait_until(are_all_held, 600, "50 holds", interval=10)
    codes = [ad["HoldReasonCode"] for ad in query_ads("condor_q", "-all", cluster)]
    assert codes == [21] * 50, codes


def test_ssh_sessions_count_toward_their_job():
    def run_in_session(job, command):
        job.wait_until_running()
        ssh = f"condor_ssh_to_job -auto-retry {job.id} '{command}'"
        # condor_ssh_to_job fails if the schedd is busy.
        run_as_user("alice", "sh", "-c", f"{ssh} || {ssh} || {ssh}", check=False, input="")

    start_pool()
    within = submit_job("\nload heap 50 300 &\nuntil [ -e seen ]; do sleep 1; done; sleep 5; kill $!")
    run_in_session(within, "load heap 100 4; touch seen")
    within.assert_finished(peak_range=(150, 185))
    run_command("systemctl restart memwarden")
    over = submit_job("load heap 50 300")
    run_in_session(over, "load heap 250 100")
    over.assert_held((300, 345))
    submit_job("sleep 3").assert_finished(peak_range=(0, 10))
    assert len(Log.find_lines("has exited")) == 3


def test_checkpointing_and_parallel_jobs():
    dedicated = 'DedicatedScheduler = "DedicatedScheduler@node"\nSTARTD_ATTRS = $(STARTD_ATTRS) DedicatedScheduler\n'
    start_pool(site_config=dedicated)
    restart_once = "if [ -e saved ]; then exec load heap 30 5; fi\n{}; touch saved; exit 85"
    checkpointing_jobs = [
        submit_job(restart_once.format(first_run), "checkpoint_exit_code = 85", "transfer_checkpoint_files = saved")
        for first_run in ("load heap 150 3", "dd if=/dev/zero of=/dev/null bs=152M count=1")
    ]
    parallel = ("universe = parallel", "machine_count = 2")
    within, over = submit_job("load heap 120 8", *parallel), submit_job("load heap 300 100", *parallel)
    for job in checkpointing_jobs:
        job.assert_finished(peak_range=(150, 170))
    within.assert_finished(peak_range=(120, 135))
    assert over.assert_held((290, 320), code=26)["NumShadowStarts"] == 1
    run_command(f"condor_qedit {over.id} RequestMemory 384; condor_qedit {over.id} Arguments '\"heap 300 3\"'")
    run_command(f"condor_release {over.id}")
    over.assert_finished()


def test_suspension_changes_while_daemon_is_stopped():
    start_pool('[default]\ngrace = "10m"\n')
    source = "region = allocate_heap(120); wait_for_flag('exit'); set_flag('{}')"
    continued, suspended = (submit_job(make_script(source.format(name)), request=100) for name in ("continued", "ran"))
    for job in (continued, suspended):
        job.wait_for_state("grace")
    run_command(f"condor_suspend {continued.id}")
    continued.wait_for_ad(lambda ad: ad["JobStatus"] == SUSPENDED, 30, "be suspended")
    run_command(f"sleep 2; systemctl stop memwarden; condor_continue {continued.id}; condor_suspend {suspended.id}")
    run_command("sleep 5; systemctl start memwarden; sleep 10")
    set_flag("exit")
    continued.assert_finished(timeout=30)
    assert not (FLAG_DIRECTORY / "ran").exists(), "the suspended job ran"
    run_command(f"condor_continue {suspended.id}")
    suspended.assert_finished(timeout=60)
