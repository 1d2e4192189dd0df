apiVersion: v2
name: whyserve
description: A self-hosted server for fast explanations of machine-learning models
type: application
version: 0.1.0
appVersion: 0.1.0
# Sidecars are init containers that keep running.
kubeVersion: ">=1.29.0-0"
