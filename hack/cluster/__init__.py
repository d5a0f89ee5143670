"""A two-node kind cluster for tests, and the tools and images that go with it."""
