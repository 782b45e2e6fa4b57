"""Machines of Cluster API, by the replicas of MachineDeployments."""

from fleetcrew.providers.clusterapi.provider import ClusterApi

__all__ = ["ClusterApi"]
