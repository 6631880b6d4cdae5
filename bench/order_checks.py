"""Times order against LLVM's, and counts the page faults of both on traces that neither saw."""
import os
import statistics
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from random import Random

from gen_checks import run, seconds_for

ORACLE = "llvm-profdata-22"
SOURCES = Path(__file__).parent / "workloads/cxx"
NTRACES, NHELD_OUT = 100, 20
FUNCTIONS_PER_PAGE = 32
NFEATURES = 3000
NROUNDS = 3


def record_traces(place: Path, profile: Path) -> None:
    """Of a real C++ program, built without inlining so that it has many functions."""
    clang = ["clang++-22", "-std=c++17", "-w", "-fprofile-generate", "-ftemporal-profile"]
    objects = {source: place / f"{source.stem}.o" for source in SOURCES.glob("*.cpp")}
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(lambda source: run(*clang, "-I/usr/include/eigen3", "-c", source, "-o",
                                         objects[source]), objects))
    run(*clang, *sorted(objects.values()), "-o", place / "toolbox")
    runs = [place / f"{seed}.profraw" for seed in range(NTRACES)]
    for seed, path in enumerate(runs):
        run("env", f"LLVM_PROFILE_FILE={path}", place / "toolbox", seed)
    run(ORACLE, "merge", "-j", 1, *runs, "-o", profile)
    for path in runs:
        path.unlink()


def invent_traces(place: Path, profile: Path) -> None:
    """Of a large application. Its features call each other, and skip some of their own code."""
    rng = Random(1)
    features: list[list[tuple[float, str | int]]] = []
    for feature in range(NFEATURES):
        steps: list[tuple[float, str | int]] = []
        for _ in range(rng.randint(1, 12)):
            chance = rng.choice([1, 1, 1, 0.9, 0.5, 0.1])
            if feature and rng.random() < 0.3:
                steps.append((chance, int(feature * rng.random() ** 2)))
            steps.append((chance, " ".join(f"f{feature}_{len(steps)}_{i}"
                                           for i in range(rng.randint(1, 14)))))
        features.append(steps)

    def use(feature: int, used: set[int], trace: list[str]) -> None:
        used.add(feature)
        for chance, step in features[feature]:
            if rng.random() >= chance:
                continue
            if isinstance(step, str):
                trace += step.split()
            elif step not in used:
                use(step, used, trace)

    start, *scenes = (rng.sample(range(NFEATURES), NFEATURES // 60) for _ in range(41))
    traces: list[list[str]] = [[] for _ in range(NTRACES)]
    for trace in traces:
        used: set[int] = set()
        for scene in start, *rng.choices(scenes, [1 / n for n in range(1, 41)], k=4):
            for feature in *scene, *rng.sample(range(NFEATURES), NFEATURES // 600):
                if feature not in used and rng.random() < 0.95:
                    use(feature, used, trace)
    text = place / "invented.proftext"
    text.write_text(f":ir\n:temporal_prof_traces\n{NTRACES}\n{NTRACES}\n"
                    + "".join(f"1\n{','.join(trace)}\n" for trace in traces)
                    + "".join(f"\n{name}\n1\n1\n1\n" for name in sorted(set().union(*traces))))
    run(ORACLE, "merge", "--temporal-profile-max-trace-length=1000000", text, "-o", profile)


def held_out_traces(profile: Path) -> list[list[str]]:
    listing = run(ORACLE, "show", "--temporal-profile-traces", profile).stdout
    return [[line[4:] for line in trace.splitlines() if line.startswith("    ")]
            for trace in listing.split("  Temporal Profile Trace ")[-NHELD_OUT:]]


def names_in(order: Path) -> list[str]:
    """As the profile has them: the comment before a static function is its file."""
    names, file = [], ""
    for line in order.read_text().splitlines()[3:]:
        if not line.startswith("# "):
            names.append(file + line)
        file = f"{line[2:]};" if line.startswith("# ") else ""
    return names


def count_faults(names: list[str], traces: list[list[str]]) -> tuple[int, int]:
    """A fault adds 1 to the area for each call from its own to the end of the trace."""
    page_of = {name: i // FUNCTIONS_PER_PAGE for i, name in enumerate(names)}
    calls_left: list[int] = []
    for trace in traces:
        last_first = [page_of[name] for name in reversed(trace) if name in page_of]
        calls_left += {page: left for left, page in enumerate(last_first, 1)}.values()
    return len(calls_left), sum(calls_left)


def compare(profkit: str, profile: Path) -> None:
    tools = {"LLVM": ORACLE, "profkit": profkit}
    rounds = [{name: seconds_for(tool, "order", f"--num-test-traces={NHELD_OUT}", profile, "-o",
                                 profile.with_suffix(f".{name}")) for name, tool in tools.items()}
              for _ in range(NROUNDS)]
    orders = {name: names_in(profile.with_suffix(f".{name}")) for name in tools}
    if sorted(orders["LLVM"]) != sorted(orders["profkit"]):
        sys.exit(f"order: the tools list different functions for {profile}")
    traces = held_out_traces(profile)
    costs = {name: (statistics.median(times[name] for times in rounds),
                    *count_faults(orders[name], traces)) for name in tools}
    for name, (seconds, nfaults, area) in costs.items():
        is_missed = any(ours > theirs for ours, theirs in zip(costs[name], costs["LLVM"]))
        print(f"{profile.stem:10}{name:8} {len(orders[name]):10} {seconds:8.3f} {nfaults:12} "
              f"{area:12}{', TARGET MISSED' if is_missed else ''}", flush=True)


def check_order(profkit: str, directory: Path) -> None:
    place = directory / ".build/order"
    place.mkdir(parents=True, exist_ok=True)
    print(f"\n{'order':18} {'functions':>10} {'seconds':>8} {'page faults':>12} {'area':>12}"
          f"  (on {NHELD_OUT} of {NTRACES} traces, held out)")
    for name, make in ("cxx", record_traces), ("invented", invent_traces):
        profile = place / f"{name}.profdata"
        if not profile.exists():
            make(place, place / "partial")
            (place / "partial").rename(profile)
        compare(profkit, profile)
