"""The Spark job on a standalone master and two workers, all on loopback: make test-cluster."""
import json
import os
import signal
import socket
import subprocess
from dataclasses import replace
from pathlib import Path
from random import Random
from urllib.request import ProxyHandler, build_opener

import pytest

from collect.runs import wait_until
from gen import walks
from gen.recordings import Event, as_pipe
from gen.running import build, gen
from instr.generators import invent
from instr.generators.raw import raw
from sample.invent import Shape, profile
from support.files import read, write
from support.tools import PROFKIT, ROOT, environment, profkit, run

SPARK = ROOT / "build/spark/bin"
HOST = "127.0.0.1"

# Stands in for profkit. The first task to come tells which worker it is on, and never ends.
STALLING = f"""#!/bin/sh
if mkdir "$(dirname "$0")/stalled" 2>/dev/null; then
  echo "$SPARK_WORKER_NUMBER" >"$(dirname "$0")/stalled/worker"
  exec sleep 600
fi
exec {PROFKIT} "$@"
"""


def free_port():
    with socket.create_server((HOST, 0)) as server:
        return server.getsockname()[1]


class Cluster:
    def __init__(self, directory):
        self.directory, self.port, self.web_port = directory, free_port(), free_port()
        self.url = f"spark://{HOST}:{self.port}"
        self.environment = environment({
            "LC_ALL": "C.UTF-8", "SPARK_LOCAL_IP": HOST, "SPARK_LOCAL_DIRS": str(directory),
            "PYSPARK_PYTHON": str(SPARK / "python"), "PATH": f"{SPARK}:{os.environ['PATH']}"})
        self.master = self.start("master.Master", "--port", self.port, "--webui-port",
                                 self.web_port)
        self.workers = {}

    def start(self, name, *words, **variables):
        return subprocess.Popen(
            [SPARK / "spark-class", f"org.apache.spark.deploy.{name}", "--host", HOST,
             *map(str, words)], env={**self.environment, **variables}, start_new_session=True,
            stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)

    def count_workers(self):
        direct = build_opener(ProxyHandler({}))
        try:
            with direct.open(f"http://{HOST}:{self.web_port}/json/") as page:
                return json.load(page)["aliveworkers"]
        except (OSError, ValueError):
            return -1

    def have_two_workers(self):
        wait_until(lambda: self.count_workers() == len(self.workers))
        for number in {"0", "1"} - set(self.workers):
            self.workers[number] = self.start(
                "worker.Worker", "--cores", 1, "--memory", "1g", "--webui-port", 0, "--work-dir",
                self.directory / number, self.url, SPARK_WORKER_NUMBER=number)
        wait_until(lambda: self.count_workers() == 2)

    def submit(self, command, *words, program=PROFKIT, options=()):
        return subprocess.Popen(
            [SPARK / "spark-submit", "--master", self.url, "--conf", "spark.ui.enabled=false",
             "--conf", f"spark.driver.host={HOST}", "--conf", "spark.log.level=WARN", *options,
             ROOT / "cluster/profkit_spark.py", command, f"--profkit={program}", "--fan-in=2",
             "--partition-mib=9", *words], env=self.environment, stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT, text=True)

    def run(self, *words, status=0, options=()):
        job = self.submit(*words, options=options)
        said = job.communicate()[0]
        assert job.returncode == status, said
        return said


def kill(process):
    os.killpg(process.pid, signal.SIGKILL)
    process.wait()


@pytest.fixture(scope="module")
def started(tmp_path_factory):
    cluster = Cluster(tmp_path_factory.mktemp("cluster"))
    yield cluster
    for process in cluster.master, *cluster.workers.values():
        kill(process)


@pytest.fixture
def cluster(started):
    started.have_two_workers()
    return started


def as_text(path):
    return profkit("merge", "--text", path).out


def test_a_merge_outlives_a_worker(cluster):
    rng = Random(1)
    binaries = [invent.program(rng, prefix=f"p{i}") for i in range(3)]
    for i in range(15):
        write(f"{'often' if i % 4 else 'rare'}/run {{{i}}}*%41,é.profraw",
              raw(invent.execute(rng, rng.choice(binaries))))
    write("often/empty", "")
    os.chmod(write("stalling", STALLING), 0o755)
    write("out", "old")
    words = ["often", "--weighted-input=7,rare", "--weighted-input=0.5,rare"]
    job = cluster.submit("merge", *words, "-o", f"file://{os.getcwd()}/out", "--", "--sparse",
                         program=os.path.abspath("stalling"))
    wait_until(lambda: job.poll() is not None
               or os.path.exists("stalled/worker") and read("stalled/worker"))
    assert job.poll() is None, job.stdout.read()
    kill(cluster.workers.pop(read("stalled/worker").decode().strip()))
    said = job.communicate()[0]
    assert job.returncode == 0 and "Lost executor" in said, said
    profkit("merge", *words, "--sparse", "-o", "local")
    assert as_text("out") == as_text("local") != ""


def test_sample_profiles_and_a_bad_one(cluster):
    paths = [write(f"in/{i}", profile(Random(i), Shape())) for i in range(7)]
    write("in/bad", "main:1:1\n nonsense\n")
    said = cluster.run("merge", "in/*", "-o", "out", status=1)
    assert f"file:{os.getcwd()}/in/bad:2" in said and not os.path.exists("out")
    cluster.run("merge", "in", "-o", "out", "--each=--sample", "--each=--failure-mode=warn", "--",
                "--text")
    assert read("out") == profkit("merge", "--text", *paths).data
    assert "Is a directory" in cluster.run("merge", "in/0", "-o", "in", status=1)


@pytest.mark.parametrize("kind, form", [("dwarf", "stacks"), ("probe", "stacks"),
                                        ("dwarf", "timer")])
def test_gen_equals_one_machine(cluster, kind, form):
    code = walks.Code(build("app", kind))
    for i in range(7):
        samples = walks.walk(code, Random(i), 200)
        write(f"in/{i}", walks.script(code, samples, True, i << 32) if form == "stacks" else
              code.mapping() + "".join(f" {sample.frames[0]:x}\n" for sample in samples))
    said = cluster.run("gen", "--binary=app", "in", "--weighted-input=3,in/2", "-o", "out", "--",
                       "--format=text")
    local = gen("app", *(f"in/{i}" for i in range(7)), "--weighted-input=3,in/2")
    assert read("out") == local.data != b"" and local.err in said


def test_the_files_of_one_recording_stay_together(cluster):
    code, event = walks.Code(build("app", "dwarf")), Event()
    for host, name in enumerate(["a/perf.data", "a/other.data", "b/_perf.data"], 1):
        for i in range(3):
            records = [event.sample(replace(sample, pid=101).moved(host << 32), 20)
                       for sample in walks.walk(code, Random(3 * host + i), 100)]
            start = [event.mapping(code, host << 32), event.fork(101, 100, 1)]
            write(f"in/{name}.203001011200000{i}", as_pipe([event], start * (i == 0) + records))
    write("in/alone", walks.script(code, walks.walk(code, Random(0), 100)))
    said = cluster.run("gen", "--binary=app", "in", "-o", "out", "--", "--format=text")
    local = gen("app", *sorted(path for path in Path("in").rglob("*") if path.is_file()))
    assert read("out") == local.data and "1000 read, 1000 used" in said
    assert "takes one binary" in cluster.run("gen", "--binary=app", "--binary=other", "in", "-o",
                                             "out", status=2)


def test_hidden_names_count_as_on_one_machine(cluster):
    names = ["plain", ".dot", "_under", "_a=b", ".runs/inside", "_runs/.both", ".profkit-draft",
             ".profkit-collect-1/run"]
    for i, name in enumerate(names):
        write(f"in/{name}", f"f:{1 << i}:0\n 1: {1 << i}\n")
    os.link("in/plain", "in/twice")
    words = ["in", "--weighted-input=1000,in/.dot"]
    local = profkit("merge", "--text", *words).data
    write("in/_SUCCESS", "")
    said = cluster.run("merge", *words, "-o", "out", "--", "--text")
    assert read("out") == local == b"f:2063:0\n 1: 2063\n"
    assert ".profkit-collect-1 may hold runs" in said

    os.truncate("in/_under", 65 << 20)
    assert "rename them" in cluster.run("merge", "in/_*", "-o", "out", status=1)
    write("late/run._COPYING_", read("in/plain"))
    assert "not finished copying" in cluster.run("merge", "late", "-o", "out", status=1)


def test_an_output_on_an_object_store_is_replaced(cluster):
    api, = SPARK.parent.glob("lib/python*.??/site-packages/pyspark/jars/hadoop-client-api-*.jar")
    run("javac", "-cp", api, "-d", ".", Path(__file__).with_name("ObjectStore.java"))
    run("jar", "cf", "store.jar", "ObjectStore.class")
    options = ["--jars", "store.jar", "--conf", "spark.hadoop.fs.store.impl=ObjectStore"]
    bucket = f"store:{os.getcwd()}/bucket"
    for name in "in/run", "in/_run", "out", "locked":
        write(f"bucket/{name}", "f:1:0\n 1: 1\n")
    cluster.run("merge", f"{bucket}/in", "-o", f"{bucket}/out", "--", "--text", options=options)
    assert read("bucket/out") == b"f:2:0\n 1: 2\n"
    assert sorted(os.listdir("bucket")) == ["in", "locked", "out"]

    said = cluster.run("merge", f"{bucket}/in/_run", f"--weighted-input=2,{bucket}/in/_run",
                       "-o", f"{bucket}/locked", "--", "--text", options=options, status=1)
    draft, = Path("bucket").glob(".profkit-*")
    assert "AccessDeniedException" in said and draft.name in said
    assert (read("bucket/locked"), read(draft)) == (b"f:1:0\n 1: 1\n", b"f:3:0\n 1: 3\n")
