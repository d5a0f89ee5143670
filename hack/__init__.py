"""Tools that are not tests: the cluster builder, the demo, benchmarks and generators."""
