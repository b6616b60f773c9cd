"""Metrics, swap, throttling, warning signals and thrashing."""

import time

from node import (
    JOBS_CGROUP,
    Job,
    Log,
    get_job_status,
    get_oom_kill_count,
    make_script,
    read_counter,
    run_command,
    start_daemon,
    wait_for_outcomes,
    wait_until,
)

REWRITE_HEAP = """region = allocate_heap(290)
deadline = time.time() + 80
while time.time() < deadline:
    for offset in range(0, len(region), 4096): region[offset] = 2
"""
FREE_ON_SIGNAL = """regions = [allocate_heap(100)]
signal.signal(signal.SIGUSR1, lambda *_: regions.clear())
while regions: region = allocate_heap(2); regions and regions.append(region)
time.sleep(14)
"""


def test_each_metric_counts_its_memory_types():
    metrics = ("anon", "working-set", "total")
    rules = [f'[[rule]]\nname = "{name}"\nmatch = {{ id = "{name}*" }}\nmetric = "{name}"\n' for name in metrics]
    start_daemon('[default]\ngrace = "2s"\n' + "".join(rules))
    inactive_cache = make_script("write_file(f'scratch{os.getpid()}', 260); time.sleep(5)")
    expected = {
        Job("default-cache", inactive_cache): "finished",
        Job("anon-cache", inactive_cache): "finished",
        Job("anon-heap", "load heap 250 20"): "terminated",
        Job("working-set-cold", inactive_cache): "finished",
        Job("total-cache", inactive_cache): "terminated",
    }
    outcomes = {job.name: job.wait_for_outcome() for job in expected}
    assert outcomes == {job.name: outcome for job, outcome in expected.items()}, outcomes
    Log.wait_for_line("total-cache", "file cache", "rule 'total'")


def test_swap_takes_excess_and_counts_as_usage():
    run_command("swapon /dev/vdb")
    start_daemon('[default]\nswap = "50%"\ngrace = "5s"\n')
    oom_kill_count = get_oom_kill_count()
    fits, too_large = Job("fits", "load heap 270 14"), Job("too-large", "load heap 400 60")
    wait_until(lambda: fits.read_mib("memory.swap.current") > 65, 30, "the excess to be swapped out")
    assert fits.read_mib("memory.swap.max") == 100
    assert wait_for_outcomes(fits, too_large) == ["finished", "terminated"]
    assert get_oom_kill_count() == oom_kill_count
    Log.wait_for_line("ending too-large", "in swap")


def test_only_thrashing_job_is_terminated():
    run_command("swapon /dev/vdb")
    start_daemon('[default]\nswap = "100%"\n[node]\npressure_for = "8s"\n')
    thrasher, neighbor = Job("thrasher", make_script(REWRITE_HEAP)), Job("neighbor", "load heap 270 20")
    assert wait_for_outcomes(thrasher, neighbor) == ["terminated", "finished"]
    Log.wait_for_line("ending thrasher", "thrashing")


def test_throttled_job_is_terminated_or_unthrottled():
    start_daemon(
        '[default]\ngrace = "12s"\nhard = "400%"\nduring_grace = "throttle"\nwarn_signal = "SIGUSR1"\n'
        '[node]\npressure_for = "3s"\n'
        '[[rule]]\nname = "burst"\nmatch = { id = "unthrottled" }\nenforce = "when-node-short"\ngrace = "5s"\n'
    )
    leak = Job("leak", make_script("base = allocate_heap(170); leak_heap(10000, 0.5)"))
    freeing = Job("freeing", make_script(FREE_ON_SIGNAL))
    unthrottled = Job("unthrottled", "load heap 300 2")
    leak.wait_for_usage(200)
    crossing_time, peak = time.monotonic(), 0
    while leak.process.poll() is None:
        peak = max(peak, leak.read_mib())
        time.sleep(0.1)
    seconds_over_limit = time.monotonic() - crossing_time
    assert peak <= 260 and 11 <= seconds_over_limit <= 20, (peak, seconds_over_limit)
    assert wait_for_outcomes(leak, freeing, unthrottled) == ["terminated", "finished", "finished"]
    assert not Log.find_lines("thrashing")
    return f"the leak reached {peak:.0f} MiB"


def test_runtime_that_reads_memory_max_stays_within_request():
    start_daemon('[default]\ngrace = "1s"\n')
    source = """time.sleep(2); limit = int(open('{}/memory.max').read())
region = allocate_heap(limit * {} // 100 >> 20); time.sleep(3)
"""
    jobs = [
        Job(name, make_script(source.format(JOBS_CGROUP / name, percent)), request=request)
        for name, percent, request in (("jvm", 75, 200), ("go", 90, 400))
    ]
    assert wait_for_outcomes(*jobs) == ["finished", "finished"]
    assert not Log.find_lines("over its soft limit")


def test_spikes_between_samples_are_measured():
    start_daemon()
    spike = "time.sleep(4); allocate_heap(150).close(); time.sleep(60)"
    plain = Job("plain", make_script(spike))
    after_cache = Job("after-cache", make_script("write_file('scratch', 300)\n" + spike))
    write_and_remove = "time.sleep(4); write_file('scratch2', 150); os.remove('scratch2'); time.sleep(60)"
    temporary_file = Job("temporary-file", make_script(write_and_remove))
    events = after_cache.cgroup / "memory.events"
    wait_until(lambda: read_counter(events, "high") > 0, 60, "the page cache to reach memory.high")
    for name in (plain.name, after_cache.name):
        wait_until(lambda name=name: get_job_status(name)["peak_bytes"] > 143 << 20, 30, f"{name}'s peak", interval=3)
    peaks = [get_job_status(job.name)["peak_bytes"] >> 20 for job in (plain, after_cache, temporary_file)]
    assert max(peaks[:2]) <= 170 and peaks[2] <= 30, peaks
    return f"peaks of {peaks} MiB"
