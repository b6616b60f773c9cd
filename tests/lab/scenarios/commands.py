"""The record, and the commands that read it or run a job."""

import re
from pathlib import Path

from node import (
    CGROUP_SOURCE,
    POLICY_PATH,
    STATE_DIRECTORY,
    Job,
    Log,
    parse_sizes_mib,
    replay_record,
    run_as_user,
    run_command,
    start_daemon,
    wait_until,
)


def assert_replay(policy_path, expected):
    verdicts = {job["id"]: job["verdict"] for job in replay_record(policy_path)}
    assert verdicts == expected, run_command(f"memwarden replay --policy {policy_path}").stdout


def test_replay_matches_live_decisions():
    start_daemon('[default]\ngrace = "5s"\nhard = "200%"\n')
    commands = {
        "small": "load heap 60 12",
        "large": "load heap 170 12",
        "brief": "load spike 260 10",
        "steady": "load heap 300 40",
        "runaway": "load heap 700 40",
        "sawtooth": "stress --vm 1 --vm-bytes 350M -t 60",
    }
    jobs = [Job(name, command) for name, command in commands.items()]
    live = {job.name: "pass" if job.wait_for_outcome() == "finished" else "hold" for job in jobs}
    assert [name for name in live if live[name] == "hold"] == ["steady", "runaway", "sawtooth"], live
    wait_until((STATE_DIRECTORY / "memwarden.prom").exists, 10, "the metrics file")
    run_command(f"systemctl stop memwarden; cp {STATE_DIRECTORY}/record.db /mnt/")

    assert_replay(POLICY_PATH, live)
    Path("/tmp/stricter.toml").write_text(CGROUP_SOURCE + '[default]\nsoft = "75%"\ngrace = "5s"\nhard = "200%"\n')
    assert_replay("/tmp/stricter.toml", live | {"large": "hold"})
    Path("/tmp/looser.toml").write_text(CGROUP_SOURCE + '[default]\ngrace = "1h"\nhard = "none"\n')
    assert_replay("/tmp/looser.toml", live | {name: "unknown" for name in live if live[name] == "hold"})
    explanation = run_as_user("alice", "memwarden", "explain", "brief").stdout
    assert any(260 <= size <= 275 for size in parse_sizes_mib(explanation)), explanation
    assert "<html" in run_command("memwarden report").stdout


def test_exec_measures_as_unprivileged_user():
    def exec_as_alice(*arguments):
        return run_as_user("alice", "memwarden", "exec", *arguments, check=False)

    refused = exec_as_alice("--", "true")
    assert refused.returncode == 125 and "enable-linger" in refused.stderr, refused.stderr
    run_command("systemctl start user@1000")
    try:
        measured = exec_as_alice("--", "sh", "-c", "load spike 150 0; exit 7")
        assert measured.returncode == 7, measured
        assert 150 <= int(re.search(r"peak (\d+) MiB", measured.stderr)[1]) <= 165, measured
        terminated = exec_as_alice("--request", "100 MB", "--", "load", "heap", "400", "30")
        assert terminated.returncode == 143 and "hard limit" in terminated.stderr, terminated
        assert exec_as_alice("--", "no-such-program").returncode == 127
    finally:
        run_command("systemctl stop user@1000")
    signal_parent = "trap 'exit 9' USR1; kill -USR1 $PPID; sleep 9 >&- 2>&- & wait"
    forwarded = run_command(["memwarden", "exec", "--", "sh", "-c", signal_parent], check=False)
    assert forwarded.returncode == 9, forwarded
    assert not Log.read_text()
