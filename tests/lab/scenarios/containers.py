"""Docker: the docker universe, and containers that a job's wrapper script starts."""

import time

from holds import run_verdicts, stop_processes
from node import CGROUP_MOUNT, Log, find_pids, is_unit_active, read_limits, run_command, wait_until
from pool import SHORT_GRACE_POLICY, SITE_POLICY, configure_pool, start_pool, submit_job

DOCKER_UNIVERSE = ("universe=docker", "docker_image=lab")


def format_stress_arguments(mib, seconds):
    return f"lab /usr/bin/stress --vm 1 --vm-bytes {mib}M --vm-keep -t {seconds} --vm-hang 0"


def has_docker():
    return "true" in run_command("condor_status -af HasDocker").stdout


def start_pool_with_docker(policy=SITE_POLICY):
    if not is_unit_active("docker"):
        run_command("docker-start; usermod --append --groups docker alice; systemctl stop condor")
    configure_pool()
    # The startd tests Docker only at startup, and on a busy host that test can time out.
    if not has_docker():
        run_command("systemctl stop condor; pool-start")
    assert has_docker()
    start_pool(policy)


def test_docker_universe_verdicts():
    start_pool_with_docker()
    summary = run_verdicts("/mnt/cases/docker.txt", *DOCKER_UNIVERSE)
    assert not Log.find_lines("OOM")
    return summary


def test_systemd_reload_kills_no_container():
    start_pool_with_docker("[default]\n")
    job = submit_job("stress --vm 1 --vm-bytes 260M --vm-hang 0 -t 20", *DOCKER_UNIVERSE)
    Log.wait_for_line("over its soft limit", timeout=90)
    run_command("sleep 2; systemctl daemon-reload")
    job.assert_finished(peak_range=(250, 275))


def test_stalled_starter_receives_peak():
    start_pool_with_docker()
    job = submit_job("stress --vm 1 --vm-bytes 150M --vm-hang 0 --backoff 10000000 -t 20", *DOCKER_UNIVERSE)
    job.wait_until_running()
    with stop_processes(find_pids("-x", "condor_starter")):
        Log.wait_for_line("has exited", timeout=90)
        time.sleep(3)
    job.assert_finished(peak_range=(143, 165))


def test_wrapper_container_counts_toward_job():
    def list_containers():
        return run_command("docker ps -q --no-trunc").stdout.split()

    start_pool_with_docker(SHORT_GRACE_POLICY)
    unrelated_id = run_command(f"docker run --rm -d {format_stress_arguments(50, 200)}").stdout.strip()
    compliant = submit_job("load heap 50 45", user="bob")
    compliant.wait_until_running()
    sandbox = run_command("ls -d /var/lib/condor/execute/dir_*").stdout.split()[0]
    mounted = submit_job(f"\ndocker run --rm -v $PWD:/work {format_stress_arguments(300, 90)}")
    detached = submit_job(f"\ndocker wait $(docker run --rm -d -v $PWD:/work {format_stress_arguments(300, 90)})")
    run_with_label = "\ndocker run --rm --label memwarden.sandbox="
    labeled = submit_job(f"{run_with_label}$_CONDOR_SCRATCH_DIR {format_stress_arguments(100, 8)}")
    forged_label = submit_job(f"{run_with_label}{sandbox} {format_stress_arguments(300, 12)}")
    for job in (mounted, detached):
        job.assert_held((300, 340))
    labeled.assert_finished(peak_range=(100, 140))
    forged_label.wait_for_outcome()
    compliant.assert_finished(peak_range=(50, 70))
    assert read_limits(CGROUP_MOUNT / f"system.slice/docker-{unrelated_id}.scope") == ["max", "max", "max", "0"]
    wait_until(lambda: list_containers() == [unrelated_id], 60, "the held jobs' containers to exit", interval=2)
    run_command(f"docker kill {unrelated_id}")
