"""What `calibrant run --dry-run` prints: which models would train, and why."""

from collections import Counter, defaultdict

from calibrant.run.forecast import Forecast


def describe_forecast(forecasts: list[Forecast]) -> str:
    counts = Counter(each.action for each in forecasts)
    total = len(forecasts) - counts["leave out"]
    seeds_by_cause = defaultdict(list)
    for each in forecasts:
        if each.action == "train":
            seeds_by_cause[each.run, each.reason].append(str(each.seed))

    ending = ":" if seeds_by_cause else "."
    lines = [f"{counts['train']} of {total} models would train{ending}"]
    width = max((len(run) for run, _ in seeds_by_cause), default=0)
    for (run, reason), seeds in seeds_by_cause.items():
        noun = "seeds" if len(seeds) > 1 else "seed"
        lines.append(f"  {run:{width}}  {noun} {', '.join(seeds)}: {reason}")
    lines.append(f"Up to date: {counts['keep']}.")
    lines.append(f"To restore from DVC's cache: {counts['restore']}.")
    return "\n".join(lines)
