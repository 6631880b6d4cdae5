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

from py4j.protocol import Py4JJavaError  # type: ignore[import-untyped]
from pyspark import RDD, SparkFiles
from pyspark.sql import SparkSession

MAX_FILE_NBYTES = 2**31 - 1  # what a row of Spark can hold
MAX_HIDDEN_NBYTES = 64 << 20  # half of what Spark sends with one task
MAX_MESSAGE_LENGTH = 1 << 16
KEEP_EVERYTHING = ["--keep-vtable-symbols", "--extbinary-write-vtable-type-prof"]
# profkit's own working files, and the drafts of earlier releases of this job
PRIVATE_NAME = re.compile(r"\.profkit-.*|_profkit-[0-9a-f]{32}")
# What perf record --switch-output adds to a name is the time, in hundredths of a second.
SWITCHED_PATH = re.compile(r"(.*)\.\d{16}(\.gz|\.zst)?")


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
        seen |= {f".{name}.crc" for name in seen}  # Hadoop's own checksums
        for child in local.iterdir():
            if child.name not in seen and not PRIVATE_NAME.fullmatch(child.name):
                raise Failure(f"{child}: Spark cannot see it; is the locale a UTF-8 one?")
    return statuses


def without_private(statuses: Iterable[Any]) -> list[Any]:
    kept = []
    for status in statuses:
        name = status.getPath().getName()
        if name.startswith(".profkit-collect-"):
            print(f"warning: {status.getPath().toString()} may hold runs that profkit collect has "
                  "not counted yet; they are left out", file=sys.stderr)
        if not PRIVATE_NAME.fullmatch(name):
            kept.append(status)
    return kept


def files_below(system: Any, top: Any) -> Iterator[Any]:
    """As in profkit's own walk, a local file that links give several names counts once."""
    pending, seen = [top], set()
    is_local = system.getScheme() == "file"
    while pending:
        status = pending.pop()
        if is_local:
            found = Path(status.getPath().toUri().getPath()).stat()
            if (found.st_dev, found.st_ino) in seen:
                continue
            seen.add((found.st_dev, found.st_ino))
        if status.isDirectory():
            pending += without_private(listing(system, status.getPath()))
        else:
            yield status


def renames(system: Any, source: Any, target: Any) -> bool:
    """False if the target is in the way, which HDFS returns and S3 throws."""
    try:
        return bool(system.rename(source, target))
    except Py4JJavaError as error:
        if error.java_exception.getClass().getSimpleName() == "FileAlreadyExistsException":
            return False
        raise


def is_hidden(path: str) -> bool:
    """Spark's readers pass over such a file, even one that they are given by name."""
    return path.rsplit("/", 1)[-1].startswith((".", "_"))


class Storage:
    """Hadoop's file systems, which only the driver's Java side can reach."""

    def __init__(self, spark: SparkSession) -> None:
        context: Any = spark.sparkContext
        self.java = context._jvm.org.apache.hadoop.fs
        self.configuration = context._jsc.hadoopConfiguration()

    def files_at(self, pattern: str) -> Iterator[tuple[str, int]]:
        path = self.java.Path(pattern)
        system = path.getFileSystem(self.configuration)
        if system.exists(path):
            matches = [system.getFileStatus(path)]
        else:
            matches = without_private(system.globStatus(path) or [])
            if system.getScheme() == "file":  # a pattern misses the same names as a listing
                for parent in {match.getPath().getParent().toString() for match in matches}:
                    listing(system, self.java.Path(parent))
        files = [file for match in matches for file in files_below(system, match)]
        if not files:
            raise Failure(f"{pattern}: No such file, or an empty directory")
        for status in files:
            yield status.getPath().toString(), status.getLen()

    def read(self, name: str) -> bytes:
        path = self.java.Path(name)
        with tempfile.TemporaryDirectory(prefix="profkit-") as directory:
            copy = Path(directory, "copy")
            path.getFileSystem(self.configuration).copyToLocalFile(
                False, path, self.java.Path(f"file:{copy}"), True)
            return copy.read_bytes()

    def write(self, name: str, data: bytes) -> None:
        """The old file stays until the new one is whole."""
        path = self.java.Path(name)
        system = path.getFileSystem(self.configuration)
        if system.isDirectory(path):
            raise Failure(f"{name}: Is a directory")
        system.setWriteChecksum(False)
        draft = self.java.Path(path.getParent(), f".profkit-{uuid.uuid4().hex}")
        stream = system.create(draft)
        stream.write(data)
        stream.close()
        cause = ""
        try:
            if (renames(system, draft, path)
                    or system.delete(path, False) and renames(system, draft, path)):
                return
        except Py4JJavaError as error:
            cause = f" ({error.java_exception.toString()})"
        raise Failure(f"{name} cannot be replaced{cause}; the result is in {draft.toString()}")


def weights_by_file(storage: Storage, args: argparse.Namespace) -> dict[str, list[str]]:
    """Empty files hold no counts, and Spark passes over them."""
    weights: dict[str, list[str]] = defaultdict(list)
    hidden_nbytes = 0
    for entry in [*(f"1,{path}" for path in args.inputs), *args.weighted_input]:
        weight, _, pattern = entry.partition(",")
        if not re.fullmatch(r"[\d.]+", weight) or not pattern:
            raise Failure(f"'{entry}' is not WEIGHT,PATH")
        for path, nbytes in storage.files_at(pattern):
            if nbytes > MAX_FILE_NBYTES:
                raise Failure(f"{path}: Spark reads files of under 2 GiB; compress it with zstd")
            if path.endswith("._COPYING_"):
                raise Failure(f"{path}: Hadoop has not finished copying it")
            hidden_nbytes += nbytes if is_hidden(path) and path not in weights else 0
            if hidden_nbytes > MAX_HIDDEN_NBYTES:
                raise Failure(f"{path}: files whose names start with . or _ go through the driver, "
                              f"which takes {MAX_HIDDEN_NBYTES >> 20} MiB of them; rename them")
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
        for path in getattr(args, option.replace("-", "_")):
            spark.sparkContext.addFile(path)
            shipped[f"--{option}"] = path.rsplit("/", 1)[-1]
    counting = ["gen", *flags, "--partial"]
    return Steps(args.profkit, counting, counting, ["gen", *flags], shipped)


def read_files(spark: SparkSession, storage: Storage, paths: list[str]) -> "RDD[tuple[str, bytes]]":
    parts: list[RDD[tuple[str, bytes]]] = []
    if visible := [path for path in paths if not is_hidden(path)]:
        escaped = [re.sub(r"[][{}*?\\]", r"\\\g<0>", path) for path in visible]
        rows = spark.read.format("binaryFile").load(escaped).rdd
        parts.append(rows.map(lambda row: (row.path, row.content)))
    if hidden := [(path, storage.read(path)) for path in paths if is_hidden(path)]:
        parts.append(spark.sparkContext.parallelize(hidden, 1))
    return spark.sparkContext.union(parts)


def read_inputs(spark: SparkSession, storage: Storage, paths: list[str],
                command: str) -> "RDD[tuple[str, bytes]]":
    """The files of one perf record --switch-output share a partition, since the later ones rely on
    the mappings in the earlier."""
    series: dict[str, list[str]] = defaultdict(list)
    for path in paths:
        if command == "gen" and (switched := SWITCHED_PATH.fullmatch(path)):
            series[switched[1]].append(path)
    groups = [group for group in series.values() if len(group) > 1]
    numbers = {path: number for number, group in enumerate(groups) for path in group}
    parts = []
    if alone := [path for path in paths if path not in numbers]:
        parts.append(read_files(spark, storage, alone))
    if groups:
        parts.append(read_files(spark, storage, list(numbers))
                     .partitionBy(len(groups), lambda path: numbers[path]))
    return spark.sparkContext.union(parts)


def count_partitions(spark: SparkSession, steps: Steps, files: "RDD[tuple[str, bytes]]",
                     weights: dict[str, list[str]]) -> "RDD[tuple[int, Partial]]":
    shared = spark.sparkContext.broadcast(weights)

    def count(index: int, own: Iterable[tuple[str, bytes]]) -> Iterator[tuple[int, Partial]]:
        yield index, steps.run(steps.first,
                               ((path, content, shared.value[path]) for path, content in own))

    return files.mapPartitionsWithIndex(count)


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
    gen.add_argument("--binary", action="append", required=True)
    gen.add_argument("--debug-binary", action="append", default=[])
    gen.add_argument("--dwp", action="append", default=[])
    args = parser.parse_args(words)
    if args.fan_in < 2 or args.partition_mib <= 0:
        parser.error("--fan-in is 2 at least, and --partition-mib is above 0")
    if args.command == "gen" and max(map(len, (args.binary, args.debug_binary, args.dwp))) > 1:
        parser.error("a job takes one binary; run one for each, and merge their profiles")
    return args


def main(words: list[str]) -> None:
    dashes = words.index("--") if "--" in words else len(words)
    args = parse(words[:dashes])
    spark = SparkSession.builder.appName(f"profkit {args.command}").getOrCreate()
    spark.conf.set("spark.sql.files.maxPartitionBytes", int(args.partition_mib * 2**20))
    storage = Storage(spark)
    weights = weights_by_file(storage, args)
    steps = steps_for(spark, args, words[dashes + 1:])
    files = read_inputs(spark, storage, sorted(weights), args.command)
    result = reduce_as_tree(count_partitions(spark, steps, files, weights), steps, args.fan_in)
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
