"""Runs profkit merge or profkit gen over an Apache Spark cluster. See docs/clusters.md.

Each partition of the inputs becomes one partial result, and those are joined level by level. Every
step is a pure function of its inputs, so a task that Spark runs again still counts once.
"""
import argparse
import re
import subprocess
import sys
import tempfile
import uuid
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pyspark import RDD, SparkFiles
from pyspark.sql import Row, SparkSession

MAX_FILE_NBYTES = 2**31 - 1  # what a row of Spark can hold
MAX_MESSAGE_LENGTH = 1 << 16
KEEP_EVERYTHING = ["--keep-vtable-symbols", "--extbinary-write-vtable-type-prof"]


class Failure(Exception):
    """Its text is for the user."""


@dataclass
class Partial:
    data: bytes | None  # None if profkit failed, which running the task again would not mend
    messages: str
    ninputs: int


@dataclass
class Steps:
    """The command lines for the inputs, for joining partial results, and for the end."""
    program: str
    first: list[str]
    middle: list[str]
    last: list[str]
    shipped: dict[str, str]  # options whose values are files that Spark has sent, by name

    def run(self, words: list[str], inputs: Iterable[tuple[str, bytes, list[str]]]) -> Partial:
        """Each input is its name for messages, its content, and its weights."""
        with tempfile.TemporaryDirectory(prefix="profkit-") as name:
            directory = Path(name)
            files = []
            for index, (label, content, weights) in enumerate(inputs):
                path = directory / f"{index}.in"
                path.write_bytes(content)
                files.append((label, path, weights))
            if not files:
                return Partial(b"", "", 0)
            lines = [f'"--weighted-input={weight},{path}"\n'
                     for _, path, weights in sorted(files) for weight in weights]
            (directory / "inputs").write_text("".join(lines))
            shipped = [f"{option}={SparkFiles.get(name)}" for option, name in self.shipped.items()]
            done = subprocess.run([self.program, *words, *shipped, f"@{directory}/inputs", "-o",
                                   directory / "out"], stderr=subprocess.PIPE, errors="replace")
            if done.returncode < 0:  # killed, perhaps for memory, so another try may work
                done.check_returncode()
            messages = re.sub(re.escape(name) + r"/(\d+)\.in",
                              lambda found: files[int(found[1])][0], done.stderr)
            return Partial(None if done.returncode else (directory / "out").read_bytes(),
                           messages[-MAX_MESSAGE_LENGTH:], len(files))

    def join(self, words: list[str], numbered: Iterable[tuple[int, Partial]]) -> Partial:
        partials = [partial for _, partial in sorted(numbered, key=lambda pair: pair[0])]
        failed = next((partial for partial in partials if partial.data is None), None)
        if failed:
            return failed
        result = self.run(words, ((f"partial result {index:06}", partial.data, ["1"])
                                  for index, partial in enumerate(partials) if partial.data))
        # A step of gen ends with a summary, which the next one's includes.
        earlier = re.sub(r"^samples.*\n(  .*\n)*", "", "".join(p.messages for p in partials),
                         flags=re.MULTILINE)
        lines = dict.fromkeys((earlier + result.messages).splitlines(keepends=True))
        return Partial(result.data, "".join(lines)[-MAX_MESSAGE_LENGTH:],
                       sum(partial.ninputs for partial in partials))


def listing(system: Any, path: Any) -> list[Any]:
    """Hadoop passes over a local file whose name Java cannot decode, losing its counts."""
    statuses = list(system.listStatus(path))
    local = Path(path.toUri().getPath())
    if system.getScheme() == "file" and local.is_dir():
        seen = {status.getPath().getName() for status in statuses}
        for child in local.iterdir():
            if child.name not in seen and not child.name.startswith("."):
                raise Failure(f"{child}: Spark cannot see it; is the locale a UTF-8 one?")
    return statuses


class Storage:
    """Hadoop's file systems, which only the driver's Java side can reach."""

    def __init__(self, spark: SparkSession) -> None:
        context: Any = spark.sparkContext
        self.java = context._jvm.org.apache.hadoop.fs
        self.configuration = context._jsc.hadoopConfiguration()

    def files_at(self, pattern: str) -> Iterator[tuple[str, int]]:
        """As in all Spark jobs, names that start with . or _ hold no data."""
        path = self.java.Path(pattern)
        system = path.getFileSystem(self.configuration)
        pending = list((listing(system, path) if system.exists(path)
                        else system.globStatus(path)) or [])
        if not pending:
            raise Failure(f"{pattern}: No such file, or an empty directory")
        while pending:
            status = pending.pop()
            if status.getPath().getName().startswith((".", "_")):
                continue
            if status.isDirectory():
                pending += listing(system, status.getPath())
            else:
                yield status.getPath().toString(), status.getLen()

    def write(self, name: str, data: bytes) -> None:
        """The old file stays until the new one is whole."""
        path = self.java.Path(name)
        system = path.getFileSystem(self.configuration)
        if system.isDirectory(path):
            raise Failure(f"{name}: Is a directory")
        system.setWriteChecksum(False)
        draft = self.java.Path(path.getParent(), f"_profkit-{uuid.uuid4().hex}")
        stream = system.create(draft)
        stream.write(data)
        stream.close()
        if not (system.rename(draft, path)  # HDFS does not rename over a file
                or system.delete(path, False) and system.rename(draft, path)):
            raise Failure(f"{name} cannot be replaced; the result is in {draft.toString()}")


def weights_by_file(storage: Storage, args: argparse.Namespace) -> dict[str, list[str]]:
    """Empty files hold no counts, and Spark passes over them."""
    weights: dict[str, list[str]] = defaultdict(list)
    for entry in [*(f"1,{path}" for path in args.inputs), *args.weighted_input]:
        weight, _, pattern = entry.partition(",")
        if not re.fullmatch(r"[\d.]+", weight) or not pattern:
            raise Failure(f"'{entry}' is not WEIGHT,PATH")
        for path, nbytes in storage.files_at(pattern):
            if nbytes > MAX_FILE_NBYTES:
                raise Failure(f"{path}: Spark reads files of under 2 GiB; compress it with zstd")
            if nbytes:
                weights[path].append(weight)
    if not weights:
        raise Failure("no input files specified, or all are empty")
    return dict(weights)


def steps_for(spark: SparkSession, args: argparse.Namespace, flags: list[str]) -> Steps:
    if args.command == "merge":
        if any(re.fullmatch("--?normalize(=.*)?", flag) for flag in [*flags, *args.each]):
            raise Failure("--normalize needs all inputs at once; give weights")
        return Steps(args.profkit, ["merge", *KEEP_EVERYTHING, *args.each],
                     ["merge", *KEEP_EVERYTHING], ["merge", *flags], {})
    shipped = {}
    for option in "binary", "debug-binary", "dwp":
        if path := getattr(args, option.replace("-", "_")):
            spark.sparkContext.addFile(path)
            shipped[f"--{option}"] = path.rsplit("/", 1)[-1]
    counting = ["gen", *flags, "--partial"]
    return Steps(args.profkit, counting, counting, ["gen", *flags], shipped)


def count_partitions(spark: SparkSession, steps: Steps,
                     weights: dict[str, list[str]]) -> "RDD[tuple[int, Partial]]":
    shared = spark.sparkContext.broadcast(weights)

    def count(index: int, rows: Iterable[Row]) -> Iterator[tuple[int, Partial]]:
        yield index, steps.run(steps.first,
                               ((row.path, row.content, shared.value[row.path]) for row in rows))

    escaped = [re.sub(r"[][{}*?\\]", r"\\\g<0>", path) for path in sorted(weights)]
    return spark.read.format("binaryFile").load(escaped).rdd.mapPartitionsWithIndex(count)


def reduce_as_tree(partials: "RDD[tuple[int, Partial]]", steps: Steps, fan_in: int) -> Partial:
    def join_level(level: "RDD[tuple[int, Partial]]",
                   words: list[str]) -> "RDD[tuple[int, Partial]]":
        ngroups = -(-level.getNumPartitions() // fan_in)
        return (level.groupBy(lambda pair: pair[0] // fan_in, ngroups)
                .mapValues(lambda group: steps.join(words, group)))

    while partials.getNumPartitions() > fan_in:
        partials = join_level(partials, steps.middle)
    return join_level(partials, steps.last).collect()[0][1]


def parse(words: list[str]) -> argparse.Namespace:
    common = argparse.ArgumentParser(add_help=False)
    common.add_argument("inputs", nargs="*", help="files, directories or patterns that Spark reads")
    common.add_argument("--weighted-input", action="append", default=[], metavar="WEIGHT,PATH")
    common.add_argument("-o", "--output", required=True)
    common.add_argument("--profkit", default="profkit", help="the program, as the workers find it")
    common.add_argument("--partition-mib", type=float, default=1024,
                        help="the most input for one task")
    common.add_argument("--fan-in", type=int, default=16, help="partial results for one task")
    parser = argparse.ArgumentParser(epilog="What follows -- goes to profkit.")
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("merge", parents=[common]).add_argument(
        "--each", action="append", default=[], metavar="=FLAG",
        help="for the steps that read the inputs; what follows -- is for the last step")
    gen = commands.add_parser("gen", parents=[common])
    gen.add_argument("--binary", required=True)
    gen.add_argument("--debug-binary")
    gen.add_argument("--dwp")
    args = parser.parse_args(words)
    if args.fan_in < 2 or args.partition_mib <= 0:
        parser.error("--fan-in is 2 at least, and --partition-mib is above 0")
    return args


def main(words: list[str]) -> None:
    dashes = words.index("--") if "--" in words else len(words)
    args = parse(words[:dashes])
    spark = SparkSession.builder.appName(f"profkit {args.command}").getOrCreate()
    spark.conf.set("spark.sql.files.maxPartitionBytes", int(args.partition_mib * 2**20))
    storage = Storage(spark)
    weights = weights_by_file(storage, args)
    steps = steps_for(spark, args, words[dashes + 1:])
    result = reduce_as_tree(count_partitions(spark, steps, weights), steps, args.fan_in)
    sys.stderr.write(result.messages)
    if result.data is None:
        raise Failure(f"profkit failed, so {args.output} is unchanged")
    if result.ninputs != len(weights):
        raise Failure(f"Spark read {result.ninputs} of {len(weights)} files; are they changing?")
    storage.write(args.output, result.data)


if __name__ == "__main__":
    try:
        main(sys.argv[1:])
    except Failure as failure:
        sys.exit(f"error: {failure}")
