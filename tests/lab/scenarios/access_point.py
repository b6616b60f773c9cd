"""Automatic retry, the site's release rules, and the commands that read the queue and the history."""

import json
import time

from node import POLICY_PATH, STATE_DIRECTORY, make_script, parse_sizes_mib, run_as_user, run_command, wait_until
from pool import (
    CONFIG_DIRECTORY,
    HELD,
    SHORT_GRACE_POLICY,
    PoolJob,
    is_condor_23,
    query_ads,
    start_pool,
    submit_dag,
    submit_job,
)

RETRY_CAP = 1000
SITE_CONFIG = "PERIODIC_EXPR_INTERVAL = 3\n"
# It is read after access-point.conf, which must not depend on the order.
RETRY_CONFIG = f"MEMWARDEN_RETRY_MAX_MB = {RETRY_CAP}\n"
FORGE_HOLD_REQUEST = """chirp=/usr/libexec/condor/condor_chirp
$chirp set_job_attr ChirpMemwardenSuggestedMB {suggestion}
$chirp set_job_attr ChirpMemwardenHoldRun $($chirp get_job_attr NumShadowStarts)
sleep 100
"""


def start_pool_with_retry(**options):
    # HTCondor 23 sends the daemon's attributes to the collector only every UPDATE_INTERVAL.
    site_config = SITE_CONFIG + ("UPDATE_INTERVAL = 20\n" if is_condor_23() else "")
    start_pool(site_config=site_config, local_config=RETRY_CONFIG, **options)


def assert_stays_held(jobs):
    """Each job is held, and is not released within several PERIODIC_EXPR_INTERVALs."""
    start_counts = [job.wait_for_outcome()["NumShadowStarts"] for job in jobs]
    time.sleep(10)
    ads = [job.get_ad() for job in jobs]
    assert [(ad["JobStatus"], ad["NumShadowStarts"]) for ad in ads] == [(HELD, count) for count in start_counts]
    return ads


def wait_until_held_at_cap(job):
    job.wait_for_ad(lambda ad: ad["JobStatus"] == HELD and ad["MemoryProvisioned"] >= RETRY_CAP, 400, "reach the cap")


def test_retry_converges_up_to_cap():
    start_pool_with_retry()
    too_large = submit_job("load heap 1100 100")
    leaking = submit_job(make_script("regions = leak_heap(750, 0.1); time.sleep(15)"))
    steady = submit_job("load heap 300 20")
    dag = submit_dag("load heap 300 20")
    assert steady.assert_finished_after_release()["NumJobStarts"] == 2
    assert 300 < steady.evaluate_integer("RequestMemory") <= RETRY_CAP
    leak_run_count = leaking.assert_finished_after_release()["NumJobStarts"]
    assert leak_run_count <= 3, leak_run_count
    dag.assert_finished(timeout=300)
    wait_until_held_at_cap(too_large)
    (ad,) = assert_stays_held([too_large])
    assert too_large.evaluate_integer("RequestMemory") == RETRY_CAP
    assert parse_sizes_mib(ad["HoldReason"])[0] >= 1100, ad["HoldReason"]
    return f"the leak took {leak_run_count} runs; the 1100 MiB job ran {ad['NumJobStarts']} times"


def test_retry_respects_job_rules_and_bounds_forgery():
    start_pool_with_retry(policy=SHORT_GRACE_POLICY)
    forgers = [submit_job(FORGE_HOLD_REQUEST.format(suggestion=value), request=300) for value in (999999, 1)]
    never_held = submit_job("true", "+ChirpMemwardenSuggestedMB = 999999")
    opted_out = submit_job("load heap 300 60", "+MemwardenRetry = false")
    own_rule = submit_job("load heap 300 60", "periodic_release = HoldReasonSubCode == 102 && NumJobStarts < 2")
    other_hold = submit_job("sleep 60", "periodic_hold = JobStatus == 2", "periodic_hold_subcode = 102")
    unrelated_rule = submit_job("load heap 300 25", "periodic_release = HoldReasonCode == 13")
    # The transform runs for the cluster ad and again for the job.
    materialized = submit_job("load heap 300 25", "max_materialize = 1")
    native_retry = None if is_condor_23() else submit_job("load heap 300 25", "retry_request_memory = 450")

    assert never_held.assert_finished()["MemoryProvisioned"] < RETRY_CAP
    for job in (unrelated_rule, materialized):
        assert job.assert_finished_after_release()["NumJobStarts"] == 2
    if native_retry:
        assert native_retry.assert_finished_after_release()["RequestMemory"] == 450
    own_rule.wait_for_ad(lambda ad: (ad["JobStatus"], ad["NumJobStarts"]) == (HELD, 2), 150, "be held twice")
    for job in forgers:
        wait_until_held_at_cap(job)
    held_jobs = [opted_out, own_rule, other_hold, *forgers]
    run_counts = [ad["NumJobStarts"] for ad in assert_stays_held(held_jobs)]
    assert run_counts[:2] == [1, 2] and run_counts[2] <= 1 and max(run_counts) <= 3, run_counts
    requests = [job.evaluate_integer("RequestMemory") for job in held_jobs]
    assert requests == [200, 200, 200, RETRY_CAP, RETRY_CAP], requests


def test_site_release_rule_on_code_34():
    start_pool_with_retry(policy=SHORT_GRACE_POLICY)
    assert "MemwardenHoldCode" not in submit_job("true").get_ad()
    rule_path = CONFIG_DIRECTORY / "site-release.conf"
    rule_path.write_text(
        "SYSTEM_PERIODIC_RELEASE_NAMES = $(SYSTEM_PERIODIC_RELEASE_NAMES) Site\n"
        "SYSTEM_PERIODIC_RELEASE_Site = HoldReasonCode == 34 && NumJobStarts < 2 && MY.UsesSiteRule =?= true\n"
    )
    try:
        run_command("condor_reconfig -schedd; sleep 3")
        request = "ifThenElse(NumHolds > 0 =?= true, 400, 200)"
        by_site = submit_job("load heap 300 25", "+UsesSiteRule = true", "+MemwardenRetry = false", request=request)
        by_retry = submit_job("load heap 300 25")
        assert by_site.get_ad()["MemwardenHoldCode"] == 34
        for job in (by_retry, by_site):
            ad = job.assert_finished_after_release(timeout=150)
            assert (ad["NumJobStarts"], ad["LastHoldReasonCode"]) == (2, 34), ad["LastHoldReason"]
            assert 290 <= parse_sizes_mib(ad["ChirpMemwardenHoldReason"])[0] <= 320, ad["ChirpMemwardenHoldReason"]
    finally:
        rule_path.unlink()
        run_command("condor_reconfig -schedd")


def test_pool_commands_need_no_daemon_or_record():
    def run_as_alice(*arguments):
        return run_as_user("alice", "memwarden", *arguments).stdout

    def find_node(is_enforcing):
        nodes = json.loads(run_as_user("alice", "memwarden", "status", "--pool", "--json", check=False).stdout)["nodes"]
        assert len(nodes) == 1, nodes
        return nodes[0] if nodes[0]["enforcing"] == is_enforcing else None

    start_pool_with_retry(policy=SHORT_GRACE_POLICY)
    held = submit_job("load heap 300 60", "+MemwardenRetry = false")
    cluster = submit_job("load heap 150 12", request=600, count=4).cluster
    finished = [PoolJob(f"{cluster}.{index}") for index in range(4)]
    node = wait_until(lambda: find_node(True), 60, "status --pool to show enforcement", interval=3)
    assert node["name"] and node["policy_hash"] and node["version"] in run_as_alice("--version"), node
    held.assert_held((290, 320))
    for job in finished:
        job.assert_finished(peak_range=(150, 165))
    wait_until(lambda: not query_ads("condor_q", "-all", cluster), 30, "the jobs to reach the history", interval=2)
    run_command(f"systemctl stop memwarden; rm -rf {STATE_DIRECTORY}/*")
    wait_until(lambda: find_node(False), 60, "status --pool to show the stopped daemon", interval=3)

    for job, low, high in ((held, 290, 320), (finished[0], 150, 165)):
        explanation = run_as_alice("explain", job.id)
        assert any(low <= size <= high for size in parse_sizes_mib(explanation)), explanation
    advice = json.loads(run_as_alice("advise", cluster, "--json"))
    assert 150 <= advice["request_mb"] <= 256, advice

    selection = ("--pool", "--constraint", f"ClusterId >= {held.cluster}")
    stricter_path = "/tmp/stricter.toml"
    with open(stricter_path, "w") as file:
        file.write('[default]\nsoft = "10%"\ngrace = "1s"\nhard = "20%"\n')
    for policy_path, expected in ((str(POLICY_PATH), "pass"), (stricter_path, "hold")):
        jobs = json.loads(run_as_alice("replay", *selection, "--policy", policy_path, "--json"))["jobs"]
        verdicts = {job["short_id"]: job["verdict"] for job in jobs}
        assert verdicts == {held.id: "hold"} | {job.id: expected for job in finished}, verdicts
    page = run_as_alice("report", *selection)
    assert "<html" in page and held.id in page
    assert "alice" in json.dumps(json.loads(run_as_alice("report", *selection, "--json")))
