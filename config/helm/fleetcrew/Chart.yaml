apiVersion: v2
name: fleetcrew
description: Capacity work for a fleet of Kubernetes clusters, run by one pool of Celery workers
type: application
version: 0.1.0
appVersion: "0.1.0"
