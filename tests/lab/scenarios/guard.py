"""The node guard. These scenarios need a guest with 2 GiB."""

import time

from node import (
    MIB,
    Job,
    Log,
    get_available_mib,
    get_oom_kill_count,
    get_status,
    start_daemon,
    start_non_job_load,
    wait_for_outcomes,
    wait_until,
)


def test_only_job_furthest_over_request_is_terminated():
    start_daemon('[default]\nhard = "800%"\ngrace = "3s"\nenforce = "when-node-short"\n')
    oom_kill_count = get_oom_kill_count()
    assert Job("alone", "load heap 900 6").wait_for_outcome() == "finished"
    large, small = Job("large", "load heap 900 60"), Job("small", "load heap 220 25")
    large.wait_for_usage(900)
    small.wait_for_usage(220)
    neighbors = [Job(f"neighbor{index}", "load heap 330 10", request=350) for index in range(3)]
    assert wait_for_outcomes(large, small, *neighbors) == ["terminated"] + ["finished"] * 4
    assert get_oom_kill_count() == oom_kill_count
    Log.wait_for_line("ending large", "short of memory")
    assert len(Log.find_lines("PSI")) == (get_status()["node"]["pressure"] is None)


def test_non_job_usage_terminates_no_compliant_job():
    start_daemon()
    compliant = Job("compliant", "load heap 150 18")
    compliant.wait_for_usage(150)
    time.sleep(1)
    start_non_job_load(remaining_mib=70)
    assert compliant.wait_for_outcome() == "finished"
    Log.wait_for_line("belong to no job", "outside")


def test_last_resort_evicts_largest_job():
    start_daemon('[node]\nlast_resort = "evict"\n')
    large, small = Job("large", "load heap 190 60"), Job("small", "load heap 20 20")
    large.wait_for_usage(190)
    time.sleep(1)
    start_non_job_load(remaining_mib=40)
    assert wait_for_outcomes(large, small) == ["terminated", "finished"]
    Log.wait_for_line("large", "evicted")


def test_simultaneous_burst_on_full_node_causes_no_oom_kill():
    start_daemon()
    oom_kill_count = get_oom_kill_count()
    outcomes = wait_for_outcomes(
        *(Job(f"job{index}", "load heap 280 8") for index in range(get_available_mib() // 200))
    )
    assert get_oom_kill_count() == oom_kill_count
    assert outcomes.count("finished") >= len(outcomes) // 2, outcomes
    return f"{outcomes.count('finished')} of {len(outcomes)} finished"


def test_driver_memory_is_reported_as_unaccounted():
    def get_unaccounted_mib():
        return get_status()["node"]["unaccounted_bytes"] / MIB

    start_daemon()
    neighbor = Job("neighbor", "load heap 100 14")
    neighbor.wait_for_usage(100)
    baseline = get_unaccounted_mib()
    ring = Job("driver-user", "load ring 500 10")
    line = Log.wait_for_line("unaccounted")
    increase = get_unaccounted_mib() - baseline
    assert 450 <= increase <= 550, increase
    assert "driver-user" in line and "neighbor" not in line and "MiB/s" in line, line
    assert wait_for_outcomes(ring, neighbor) == ["finished", "finished"]
    assert len(Log.find_lines("unaccounted")) == 1
    wait_until(lambda: get_unaccounted_mib() < baseline + 100, 10, "the ring to be freed")
    return f"increased by {increase:.0f} MiB"
