apiVersion: v2
name: deletion-cutover
description: Replace file-deleting workers with fenced ones that cannot race a legal hold
type: application
version: 0.2.0
appVersion: 0.2.0
kubeVersion: ">=1.30.0-0"
