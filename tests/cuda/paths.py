from pathlib import Path

ROOT = Path(__file__).parents[2]
BUNDLE = ROOT / "build" / "cuda-bundle"  # of part1, part2...; each has wheels-<Python version> and recordings
