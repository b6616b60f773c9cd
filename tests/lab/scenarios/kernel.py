"""Memory accounting, signals and cgroup limits whose behavior only a real kernel shows. Needs a guest with 2 GiB."""

import time
from pathlib import Path

from node import (
    JOBS_CGROUP,
    MIB,
    Job,
    get_available_mib,
    make_script,
    read_counter,
    replay_record,
    run_command,
    set_flag,
    start_daemon,
    wait_for_flag,
    wait_for_outcomes,
)

# Uses 280 MiB of huge pages for 2 s, then releases 97% of each page, as allocators do. Its RSS is then 12 MiB.
PURGE_HUGE_PAGES = """import ctypes, mmap
HUGE_PAGE, SIZE = 2 * MIB, 280 * MIB
time.sleep(2)
region = mmap.mmap(-1, SIZE + HUGE_PAGE, flags=mmap.MAP_PRIVATE)
region.madvise(mmap.MADV_HUGEPAGE)
start = -ctypes.addressof(ctypes.c_char.from_buffer(region)) % HUGE_PAGE
region[start:start + SIZE:4096] = b'x' * (SIZE // 4096)
time.sleep(2)
for offset in range(start, start + SIZE, HUGE_PAGE):
    region.madvise(mmap.MADV_DONTNEED, offset + 65536, HUGE_PAGE - 65536)
time.sleep(25)
"""
# Pages that are written after MADV_FREE stay on the inactive file list, although reclaim cannot free them.
REWRITE_LAZY_FREE_PAGES = """time.sleep(2)
regions = []
for _ in range(4):
    regions.append(allocate_heap(100))
    regions[-1].madvise(mmap.MADV_FREE)
    regions[-1][::4096] = b'y' * 25600
time.sleep(15)
"""
WRITE_COMPRESSIBLE_HEAP = """time.sleep(2)
block = b''.join(os.urandom(1360) + bytes(2736) for _ in range(256))
region = mmap.mmap(-1, 270 * MIB, flags=mmap.MAP_PRIVATE)
for _ in range(270):
    region.write(block)
time.sleep(16)
"""


def test_released_huge_pages_and_rewritten_lazy_free_pages():
    # khugepaged would collapse the released pages again.
    scan_interval = Path("/sys/kernel/mm/transparent_hugepage/khugepaged/scan_sleep_millisecs")
    original_interval = scan_interval.read_text()
    scan_interval.write_text("600000")
    try:
        start_daemon('[default]\ngrace = "15s"\nhard = "200%"\n')
        purge = Job("purge", make_script(PURGE_HUGE_PAGES))
        rewrite = Job("rewrite", make_script(REWRITE_LAZY_FREE_PAGES), request=1000)
        assert wait_for_outcomes(purge, rewrite) == ["finished", "finished"]
    finally:
        scan_interval.write_text(original_interval)
    run_command("systemctl stop memwarden")
    (peak,) = (job["peak_bytes"] // MIB for job in replay_record() if job["id"] == rewrite.name)
    assert 390 <= peak <= 430, peak
    return f"peak of {peak} MiB"


def test_zswap_is_counted_once():
    zswap_enabled = Path("/sys/module/zswap/parameters/enabled")
    run_command("swapon /dev/vdb")
    zswap_enabled.write_text("1")
    try:
        start_daemon('[default]\ngrace = "10s"\nhard = "300%"\nswap = "50%"\n')
        assert Job("compressible", make_script(WRITE_COMPRESSIBLE_HEAP)).wait_for_outcome() == "finished"
    finally:
        zswap_enabled.write_text("0")


def test_warning_signal_does_not_kill_bash_with_exit_trap():
    start_daemon('[default]\ngrace = "60s"\nwarn_signal = "SIGUSR1"\n')
    # The trap makes bash show every signal as caught, although SIGUSR1 still terminates it.
    wrapper = Job("wrapper", ["bash", "-c", "trap 'echo cleanup' EXIT; sleep 2; load heap 230 6; true"])
    assert wrapper.wait_for_outcome() == "finished"


def test_burst_under_parent_limit_kills_no_compliant_job():
    start_daemon()
    (JOBS_CGROUP / "memory.max").write_text("700M")
    compliant = Job("compliant", "load heap 470 25", request=500)
    compliant.wait_for_usage(470)
    time.sleep(5)
    Job("over", make_script("time.sleep(2); region = allocate_heap(280); time.sleep(12)"))
    assert compliant.wait_for_outcome() == "finished"


def test_limits_left_by_stop_do_not_overcommit():
    """Four jobs are at 105% of their request when the service stops, and then grow to 175%."""
    start_daemon('[default]\ngrace = "10m"\n')
    request = (get_available_mib() - 250) // 7
    source = f"region = allocate_heap({request * 28 // 10}); set_flag('compliant'); wait_for_flag('exit')"
    compliant = Job("compliant", make_script(source), request=3 * request)
    source = f"""time.sleep(2); first = allocate_heap({request * 105 // 100}); set_flag(sys.argv[1])
wait_for_flag('grow'); second = allocate_heap({request * 70 // 100}); time.sleep(4)
"""
    over = [Job(f"over{index}", [*make_script(source), f"over{index}"], request=request) for index in range(4)]
    for job in (compliant, *over):
        wait_for_flag(job.name, timeout=40)
    time.sleep(3)
    run_command("systemctl stop memwarden")
    limit_sum = sum(job.read_mib("memory.max") for job in (compliant, *over))
    total = read_counter("/proc/meminfo", "MemTotal:") // 1024
    assert limit_sum <= total, f"the limits add up to {limit_sum} MiB, and the node has {total} MiB"
    set_flag("grow")
    wait_for_outcomes(*over)
    set_flag("exit")
    assert compliant.wait_for_outcome() == "finished"
    return f"limits of {limit_sum:.0f} MiB on a node of {total} MiB"
