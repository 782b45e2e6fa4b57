"""What fleetcrew needs of a Redis. One that lacks it would look ready, and run nothing."""

import threading
import time
from collections.abc import Mapping, Sequence
from typing import Any

import redis
import structlog
from redis.exceptions import NoPermissionError

from fleetcrew.errors import JobError
from fleetcrew.queue import keys, records
from fleetcrew.settings import Settings

_OLDEST = (6, 2)  # the first with HRANDFIELD, and with the ZADD GT that kombu needs to start
_RETRY_SECONDS = 1
_IN_CLUSTER_MODE = "Redis runs in cluster mode; use a server with `cluster-enabled no`"

log = structlog.get_logger(__name__)


class Requirements:
    def __init__(
        self, client: redis.Redis, settings: Settings, channel_patterns: Sequence[str] = ()
    ) -> None:
        self._client, self._settings, self._channel_patterns = client, settings, channel_patterns
        self.were_met = False

    def check(self) -> None:
        """Raises JobError if this Redis will not do, and RedisError if that cannot be told yet."""
        try:
            info = self._info()
            _check_mode(info)
            _check_version(info)
            records.check_format(self._client)
            self._check_channels()
        except NoPermissionError as error:
            raise _unfit(
                f"the Redis user lacks a permission ({error}); give it `~* &* +@all -@admin`"
            ) from None
        except redis.ResponseError as error:
            # Where INFO is denied, or a database is named, only an error shows the mode.
            if isinstance(error, redis.exceptions.ClusterError) or "cluster" in str(error).lower():
                raise _unfit(_IN_CLUSTER_MODE) from None
            if "DB index" in str(error):
                raise _unfit(
                    "Redis lacks the database that redisUrl names; it may run in cluster mode"
                ) from None
            raise
        if not self.were_met:
            _warn_of_eviction(info.get("maxmemory_policy"))
            _warn_of_little_memory(info.get("maxmemory", 0), self._settings)
        self.were_met = True

    def check_once_it_is_up(self) -> None:
        threading.Thread(target=self._check_until_met, name="requirements", daemon=True).start()

    def _check_until_met(self) -> None:
        said = None
        while not self.were_met:
            try:
                self.check()
            except redis.RedisError:
                pass
            except JobError as error:
                if error.message != said:
                    log.error("redis.unfit", cause=error.message)
                said = error.message
            time.sleep(_RETRY_SECONDS)

    def _info(self) -> Any:
        """INFO and not CONFIG, which managed services take away."""
        self._client.ping()  # so that an error of the connection is not taken for one of INFO
        try:
            return self._client.info()
        except redis.ResponseError:
            return {}

    def _check_channels(self) -> None:
        subscription: Any = self._client.pubsub()
        wanted = [("SUBSCRIBE", keys.ENDINGS), *(("PSUBSCRIBE", p) for p in self._channel_patterns)]
        try:
            for command, channel in wanted:
                subscription.execute_command(command, channel)
                subscription.parse_response()
        except NoPermissionError:
            raise _unfit(
                f"the Redis user may not use the pub/sub channel {channel}; "
                "give it `allchannels` and `+@pubsub`"
            ) from None
        finally:
            subscription.close()


def _check_mode(info: Mapping[str, Any]) -> None:
    mode = info.get("redis_mode") or info.get("server_mode")  # the latter is Valkey's
    if mode == "cluster":
        raise _unfit(_IN_CLUSTER_MODE)
    if mode == "sentinel":
        raise _unfit("redisUrl names a Sentinel; list it in redisSentinels instead")


def _check_version(info: Mapping[str, Any]) -> None:
    version = str(info.get("redis_version", ""))
    numbers = tuple(int(part) for part in version.split(".") if part.isdigit())
    if numbers and numbers < _OLDEST:
        wanted = ".".join(map(str, _OLDEST))
        raise _unfit(f"Redis version {version} is too old; use {wanted} or later")


def _warn_of_eviction(policy: str | None) -> None:
    if policy != "noeviction":
        log.warning(
            "redis.may_evict",
            policy=policy or "unknown, since INFO does not tell",
            risk="a full Redis may drop the eviction budget, journals and jobs",
            remedy="set maxmemory-policy to noeviction",
        )


def _warn_of_little_memory(maxmemory: int, settings: Settings) -> None:
    if 0 < maxmemory <= settings.max_stored_bytes:
        log.warning(
            "redis.small",
            maxmemory=maxmemory,
            risk="one token can fill Redis before it reaches its share",
            remedy="set maxStoredBytes well below maxmemory",
        )


def _unfit(problem: str) -> JobError:
    return JobError(problem, "Unavailable")
