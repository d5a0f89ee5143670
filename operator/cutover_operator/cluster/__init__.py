"""The only user of the Kubernetes client. Objects leave this package as typed views."""
