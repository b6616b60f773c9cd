"""Real programs near their request, with and without memwarden. Needs the applications image and 4 GiB."""

from pathlib import Path

from node import run_command
from pool import SHORT_GRACE_POLICY, configure_pool, is_condor_23, start_pool, submit_dag, submit_job
from site_config import EXECUTE_POINT_ONLY, RELEASE_ON_CODE_34, REQUEST_AFTER_CODE_34

DATA_DIRECTORY = Path("/var/lib/lab-applications")
JAVA_SOURCE = """public class Churn {
  public static void main(String[] arguments) throws InterruptedException {
    long heapMib = Runtime.getRuntime().maxMemory() >> 20;
    byte[][] live = new byte[(int) heapMib / 2][];
    for (int index = 0; index < 4 * heapMib; index++) live[index % live.length] = new byte[1 << 20];
    Thread.sleep(8000);
  }
}
"""
NUMPY_SOURCE = "import numpy, time; data = numpy.ones({mib} << 17); data *= 2; assert data.sum() > 0; time.sleep(8)"
MPI_SOURCE = "from mpi4py import MPI; " + NUMPY_SOURCE.format(mib=60) + "; MPI.COMM_WORLD.allreduce(data.sum())"
JAVA = f"java -XX:+UseSerialGC -cp {DATA_DIRECTORY}"
# The request in MiB and the bash source of each job.
PROGRAMS = {
    "jvm-80": (500, f"{JAVA} -XX:MaxRAMPercentage=80 Churn"),
    "jvm-85-pretouch": (600, f"{JAVA} -XX:InitialRAMPercentage=85 -XX:MaxRAMPercentage=85 -XX:+AlwaysPreTouch Churn"),
    "numpy": (300, f"python3 -c '{NUMPY_SOURCE.format(mib=260)}'"),
    "sort": (200, f"LC_ALL=C sort -S 180M -T . -o sorted {DATA_DIRECTORY}/lines"),
    "xz": (200, "head -c 48M /dev/zero | xz -7 -T 1 >compressed"),
    "mpi": (400, f"mpirun --oversubscribe --bind-to none -n 4 python3 -c '{MPI_SOURCE}'"),
    "apptainer": (
        200,
        f"apptainer exec --userns --underlay {DATA_DIRECTORY}/image stress --vm 1 --vm-bytes 170M --vm-hang 0 -t 8",
    ),
}


def create_input_files():
    image = DATA_DIRECTORY / "image"
    for name in ("bin", "dev", "etc", "home", "proc", "sys", "tmp", "var/tmp"):
        (image / name).mkdir(parents=True, exist_ok=True)
    (DATA_DIRECTORY / "Churn.java").write_text(JAVA_SOURCE)
    commands = (
        "javac -J-XX:TieredStopAtLevel=1 Churn.java",
        "head -c 180M /dev/urandom | base64 -w 2000 >lines",
        "archive-programs /usr/bin/stress /usr/bin/sh | tar -x -C image",
        "ln -sf /usr/bin/sh image/bin/sh",
        "touch image/etc/passwd image/etc/group",
    )
    run_command(" && ".join(commands), cwd=DATA_DIRECTORY)


def run_programs():
    """Asserts that each program finishes. Returns each one's ad."""
    jobs = {
        name: submit_job(f"export PATH=/usr/bin HOME=$PWD\n{source}", f"error = {name}.err", request=request)
        for name, (request, source) in PROGRAMS.items()
        # Debian 13, which has HTCondor 23, has no Apptainer.
        if name != "apptainer" or not is_condor_23()
    }
    # The node allocates slowly, because HTCondor 23 holds an OOM-killed job only if its last sample was near the limit.
    jobs["dag"] = submit_dag("load leak 300 8", RELEASE_ON_CODE_34, request=REQUEST_AFTER_CODE_34)
    return {name: job.assert_finished(timeout=400) for name, job in jobs.items()}


def test_programs_that_finish_without_memwarden_finish_with_it():
    create_input_files()
    configure_pool(EXECUTE_POINT_ONLY["site_config"], roles=())
    run_programs()
    # A long grace would hide a program that only memwarden finds to be over its request.
    start_pool(SHORT_GRACE_POLICY, **EXECUTE_POINT_ONLY)
    ads = run_programs()
    del ads["dag"]
    return ", ".join(f"{name} {ad.get('ChirpMemwardenPeakMB')} of {ad['RequestMemory']}" for name, ad in ads.items())
