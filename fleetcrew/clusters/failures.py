"""The ways in which reading a cluster fails. Each has its own remedy, so each has its own type."""


class ClusterError(Exception):
    pass


class LoginError(ClusterError):
    """The credentials could not be loaded."""


class NoAnswerError(ClusterError):
    """The connection or its TLS failed."""


class SilenceError(ClusterError):
    """The server took longer than it may. Asking again would only double the wait."""


class RefusedError(ClusterError):
    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


class NoSamplesError(ClusterError):
    """The source of metrics is down. Nothing may be evicted, but the job has not failed."""
