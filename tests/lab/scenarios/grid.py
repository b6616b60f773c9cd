"""Pilots with payloads, rule matches and overrides. The pilot scenarios need a guest with 2 GiB."""

import os
import signal
import time

from node import (
    POLICY_PATH,
    Log,
    get_daemon_pid,
    get_job_status,
    make_script,
    replay_record,
    run_as_user,
    run_command,
    set_flag,
    start_non_job_load,
    wait_for_flag,
    wait_until,
)
from pool import SHORT_GRACE_POLICY, is_condor_23, run_doctor, start_pool, submit_job

SITE_CONFIG = "STARTD_JOB_ATTRS = $(STARTD_JOB_ATTRS) Experiment\nMACHINE_RESOURCE_GPUs = 2\n"
PAYLOAD_POLICY = SHORT_GRACE_POLICY + 'victim = "payload"\n'
LONG_GRACE = 'grace = "10m"'
# The match and the setting of each rule. Without a rule, each job of the scenario is held.
RULES = {
    "owner": ('owner = ["osg*", "bob"]', LONG_GRACE),
    "request": ('request = "< 90 MiB"', LONG_GRACE),
    "cpus": ('cpus = ">= 2"', LONG_GRACE),
    "gpus": ('gpus = "> 0"', LONG_GRACE),
    "attribute": ('attributes = { Experiment = "atlas" }', LONG_GRACE),
    "margin": ('attributes = { Experiment = "cms" }', 'soft = "100% + 64 MiB"'),
    "unpublished": ('attributes = { UnpublishedAttribute = "x" }', LONG_GRACE),
}


def get_pilot_layouts():
    return ["below"] if is_condor_23() else ["beside", "scope"]


def submit_pilot(layout):
    return submit_job(f"pilot {layout}", f"error = pilot-{layout}.err", request=400)


def assert_only_payload_was_killed(pilot):
    ad = pilot.assert_finished()
    assert ad["NumJobStarts"] == 1
    attributes = {name: value for name, value in ad.items() if name.startswith("ChirpMemwarden")}
    assert any("leaking" in str(value) for value in attributes.values()), attributes
    assert Log.find_lines(ad["GlobalJobId"], "leaking")
    wait_until(lambda: "leaking" in run_command(["memwarden", "explain", pilot.id]).stdout, 15, "explain", interval=2)


def test_only_leaking_payload_is_killed():
    start_pool(PAYLOAD_POLICY, site_config=SITE_CONFIG)
    pilots = [submit_pilot(layout) for layout in get_pilot_layouts()]
    no_payloads = submit_job("load heap 140 60", request=100)
    for pilot in pilots:
        assert_only_payload_was_killed(pilot)
    no_payloads.assert_held((140, 160))


def test_node_shortage_kills_only_leaking_payload():
    start_pool(PAYLOAD_POLICY + 'enforce = "when-node-short"\n', site_config=SITE_CONFIG)
    layout = get_pilot_layouts()[0]
    pilot = submit_pilot(layout)
    wait_for_flag(f"{layout}-leaking", timeout=150)
    time.sleep(4)
    # Under the 192 MiB reserve until the payload's 180 MiB are freed.
    start_non_job_load(remaining_mib=130)
    assert_only_payload_was_killed(pilot)


def test_each_kind_of_rule_changes_outcome():
    rules = [f'[[rule]]\nname = "{name}"\nmatch = {{ {match} }}\n{key}\n' for name, (match, key) in RULES.items()]
    drop_in_directory = POLICY_PATH.parent / "policy.d"
    drop_in_directory.mkdir(parents=True)
    (drop_in_directory / "10-rules.toml").write_text("".join(rules[3:]))
    start_pool(SHORT_GRACE_POLICY + "".join(rules[:3]), site_config=SITE_CONFIG)
    command = "load heap 120 15"
    matched = {
        "owner": submit_job(command, request=100, user="bob"),
        "request": submit_job(command, request=80),
        "cpus": submit_job(command, "request_cpus = 2", request=100),
        "gpus": submit_job(command, "request_gpus = 1", request=100),
        "attribute": submit_job(command, '+Experiment = "atlas"', request=100),
        "margin": submit_job(command, '+Experiment = "cms"', request=100),
    }
    unmatched = submit_job("load heap 120 60", '+Experiment = "lhcb"', request=100)
    for job in matched.values():
        job.assert_finished()
    unmatched.assert_held((120, 135))
    assert "UnpublishedAttribute" in run_doctor(), run_doctor()
    run_command("systemctl stop memwarden")
    replayed = {job["short_id"]: (job["rule"], job["verdict"]) for job in replay_record()}
    expected = {job.id: (name, "pass") for name, job in matched.items()} | {unmatched.id: ("", "hold")}
    assert {job_id: replayed.get(job_id) for job_id in expected} == expected, replayed


def test_override_changes_one_job_and_survives_restart():
    start_pool(SHORT_GRACE_POLICY, site_config=SITE_CONFIG)
    source = "wait_for_flag('grow'); region = allocate_heap(120); time.sleep({})"
    overridden, cleared, unchanged = (
        submit_job(make_script(source.format(seconds)), request=100) for seconds in (15, 60, 60)
    )
    for job in (overridden, cleared, unchanged):
        job.wait_until_running()
    assert run_as_user("alice", "memwarden", "override", unchanged.id, "--grace", "10m", check=False).returncode != 0
    for job in (overridden, cleared):
        run_command(["memwarden", "override", job.id, "--grace", "10m"])
    run_command(["memwarden", "override", cleared.id, "--clear"])
    Log.wait_for_line("overrid", f"#{overridden.id}#")

    Log.start_time = time.time()
    os.kill(get_daemon_pid(), signal.SIGKILL)
    Log.wait_for_line("the startd has our configuration", timeout=60)
    assert get_job_status(overridden.id)["grace_left_seconds"] > 500
    set_flag("grow")
    overridden.assert_finished()
    for job in (cleared, unchanged):
        job.assert_held((120, 135))
    assert "overrid" in run_command(["memwarden", "explain", overridden.id]).stdout.lower()
