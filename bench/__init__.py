"""The benchmark: `python3 -m bench --help`. docs/performance.md has the method."""
