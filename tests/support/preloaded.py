"""What `forking` imports once."""

import gc
import importlib

from fleetcrew.runs import kinds

_MODULES = """
    celery.app.amqp celery.apps.worker celery.backends.redis celery.concurrency.prefork
    celery.worker.consumer fleetcrew.cli.gateway fleetcrew.cli.worker fleetcrew.clusters.credentials
    fleetcrew.gateway.server fleetcrew.jobs.provision.decision fleetcrew.workers.lifecycle
    fleetcrew.workers.watcher
"""
for name in _MODULES.split():
    importlib.import_module(name)
kinds.every()
gc.freeze()
