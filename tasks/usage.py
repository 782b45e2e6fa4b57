from fleetcrew.jobs.usage.request import UsageRequest
from fleetcrew.jobs.usage.result import UsageResult
from fleetcrew.runs import usage
from fleetcrew.state import costs

from . import base


def _with_gauges(request: UsageRequest, job: base.RunningJob) -> UsageResult:
    result = usage.run(request, job.context)
    # One namespace, or a caller's own catalog, does not say what the cluster costs.
    has_own_catalog = "instanceTypes" in job.context.given_keys
    if request.cluster and request.namespace is None and not has_own_catalog:
        costs.remember(job.redis, request.cluster, result)
    return result


base.register(usage.KIND, _with_gauges)
