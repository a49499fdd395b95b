"""Two workloads written directly in C, as a bound on what a compiler could reach."""
