"""Submit files and site configuration that were written without memwarden in mind."""

import re

from node import make_script, parse_sizes_mib
from pool import COMPLETED, HELD, SHORT_GRACE_POLICY, run_doctor, start_pool, submit_job

# The access point has none of memwarden's files.
EXECUTE_POINT_ONLY = {"site_config": "PERIODIC_EXPR_INTERVAL = 3\n", "roles": ("execute-point",)}
RELEASE_ON_CODE_34 = "periodic_release = HoldReasonCode =?= 34 && NumJobStarts < 3"
REQUEST_AFTER_CODE_34 = "ifThenElse(LastHoldReasonCode =?= 34, 400, 200)"


def test_memory_usage_is_true_peak():
    start_pool(**EXECUTE_POINT_ONLY)
    spike = "time.sleep(2); region = allocate_heap(145); time.sleep(1); region.close(); time.sleep(2)"
    # The interpreter adds about 5 MiB to each heap.
    expected_ranges = {
        submit_job(make_script(spike)): (145, 160),
        submit_job("load heap 126 14"): (127, 137),
        submit_job("load heap 900 60"): (390, 480),
    }
    usages = []
    for job, (low, high) in expected_ranges.items():
        job.wait_for_outcome()
        usages.append(job.evaluate_integer("MemoryUsage"))
        assert low <= usages[-1] <= high, f"{job.id}: MemoryUsage is {usages[-1]}, expected {low} to {high}"
    return f"MemoryUsage of {usages}"


def test_job_release_rule_on_code_34():
    start_pool(SHORT_GRACE_POLICY, **EXECUTE_POINT_ONLY)
    job = submit_job("load heap 300 15", RELEASE_ON_CODE_34, request=REQUEST_AFTER_CODE_34)
    ad = job.assert_finished_after_release(timeout=150)
    assert (ad["LastHoldReasonCode"], ad["NumJobStarts"]) == (34, 2), ad["LastHoldReason"]


def test_later_config_file_keeps_memory_hold():
    local_config = 'START = TARGET.RequestCpus <= 8\nWANT_HOLD_REASON = "wall time exceeded"\nWANT_HOLD_SUBCODE = 77\n'
    # The daemon may report this configuration instead of accepting it.
    start_pool(SHORT_GRACE_POLICY, local_config=local_config, wait_for_enforcement=False)
    ad = submit_job("load heap 300 100").wait_for_outcome()
    codes = (ad.get("HoldReasonCode"), ad.get("HoldReasonSubCode"))
    assert ad["JobStatus"] == HELD and codes in ((21, 102), (26, 102), (34, 102), (34, 0)), codes
    assert parse_sizes_mib(ad["HoldReason"]) or re.search("FAULT.*WANT_HOLD_REASON", run_doctor()), run_doctor()


def test_site_memory_rule_allows_grace_or_is_reported():
    start_pool("[default]\n", site_config="use POLICY : Hold_If_Memory_Exceeded\n", wait_for_enforcement=False)
    ad = submit_job("load heap 260 25").wait_for_outcome()
    has_finished = (ad["JobStatus"], ad.get("ExitCode")) == (COMPLETED, 0)
    assert has_finished or re.search("FAULT.*(MemoryUsage|MEMORY_EXCEEDED)", run_doctor()), run_doctor()
