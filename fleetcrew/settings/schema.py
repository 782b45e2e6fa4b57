"""Every settings key, with its default. docs/reference/settings.md explains them."""

import re
from collections import Counter
from collections.abc import Hashable, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import pydantic
from pydantic import Field, PositiveFloat, PositiveInt, SecretStr
from pydantic.alias_generators import to_camel

from fleetcrew.documents.limits import DocumentLimits
from fleetcrew.errors import invalid, quoted
from fleetcrew.kube.selectors import LabelSelector
from fleetcrew.planning.prices import money
from fleetcrew.planning.prices.rates import Rates
from fleetcrew.settings import redis_address
from fleetcrew.settings.maintenance import MaintenanceWindow
from fleetcrew.validation import FromKube, Model, checked

MIB = 1 << 20
DNS_LABEL = re.compile(r"[a-z0-9](?:[-a-z0-9]{0,61}[a-z0-9])?")

Scope = Literal["trigger", "plan", "pause", "write"]


def _beside_the_file(given: Any, info: pydantic.ValidationInfo) -> Path:
    if not isinstance(given, str | Path) or not given:
        raise ValueError(f"expected a path, got {quoted(given)}")
    return Path(info.context or "", Path(given).expanduser()).absolute()


def _check_dns_label(name: str) -> None:
    if not DNS_LABEL.fullmatch(name):
        raise invalid(f"{quoted(name)} is not a DNS label; use up to 63 of a-z, 0-9 and -")


def _check_names_differ(entries: Sequence[Any]) -> None:
    for name, count in Counter(entry.name for entry in entries).items():
        if count > 1:
            raise invalid(f"the name {quoted(name)} occurs {count} times; give each its own")


FilePath = Annotated[Path, pydantic.BeforeValidator(_beside_the_file)]
Name = Annotated[str, Field(min_length=1, max_length=253)]
Url = Annotated[str, Field(pattern=r"^https?://[^@/\s]+(/\S*)?$")]
Selector = Annotated[LabelSelector, FromKube()]
Seconds = Annotated[float, Field(ge=1, le=86400)]
_NAMES_DIFFER = checked(_check_names_differ)
# Per kind, the keys that it requires and those that it may have.
_PROVIDER_KEYS = {
    "clusterapi": (("namespace", "cluster_name", "prices"), ("kubeconfig", "context")),
    "ec2": (("region", "launch_template", "subnets"), ("endpoint_url",)),
}


def _check_pattern(pattern: str) -> None:
    try:
        re.compile(pattern)
    except re.error as error:
        raise invalid(f"{quoted(pattern)} is not a regular expression: {error}") from None


class Metrics(Model):
    source: Literal["metrics.k8s.io", "prometheus"] = "metrics.k8s.io"
    url: Url | None = None
    token_file: FilePath | None = None
    ca_file: FilePath | None = None
    node_query: str | None = None
    node_time_query: str | None = None
    pod_query: str | None = None
    pod_time_query: str | None = None

    @pydantic.model_validator(mode="after")
    def _has_a_url_only_for_prometheus(self) -> Self:
        if (self.source == "prometheus") != bool(self.url):
            raise ValueError("give `source: prometheus` and `url` together")
        return self


class Provider(Model):
    kind: Literal["kwok", "clusterapi", "ec2"]
    mode: Literal["Plan", "Launch"] = "Plan"
    window_idle_seconds: Seconds = 1
    window_max_seconds: Seconds = 10
    sweep_seconds: Seconds = 30
    batch_lease_seconds: Seconds = 60
    launch_timeout_seconds: Seconds = 300
    registration_timeout_seconds: Seconds = 900

    kubeconfig: FilePath | None = None
    context: str | None = None
    namespace: Name | None = None
    cluster_name: Name | None = None
    prices: dict[str, Annotated[float, Field(ge=0, allow_inf_nan=False)]] = {}

    region: Name | None = None
    launch_template: Name | None = None
    subnets: dict[str, str] = {}
    endpoint_url: str | None = None

    @pydantic.model_validator(mode="after")
    def _has_the_keys_of_its_kind(self) -> Self:
        for kind, (required, optional) in _PROVIDER_KEYS.items():
            for name in (*required, *optional):
                if kind != self.kind and getattr(self, name):
                    raise ValueError(f"`{to_camel(name)}` is only for the kind {kind}")
                if kind == self.kind and name in required and not getattr(self, name):
                    raise ValueError(f"the kind {kind} needs `{to_camel(name)}`")
        return self


class Cluster(Model):
    name: Annotated[str, checked(_check_dns_label)]
    kubeconfig: FilePath | None = None
    context: str | None = None
    in_cluster: bool = False
    snapshot: FilePath | None = None
    labels: dict[str, str] = {}
    allow: list[Literal["evict", "launch", "bind", "drain", "dryRun"]] = []
    maintenance_windows: list[MaintenanceWindow] = []
    instance_types: FilePath | None = None
    rates: Rates | None = None
    node_group_label: Name | None = None
    provider: Provider | None = None
    metrics: Metrics = Metrics.model_construct()
    defaults: dict[str, dict[str, Any]] = {}
    interpret_kinds: list[Annotated[str, Field(pattern=r"^([a-z0-9.-]*/)?[A-Z][A-Za-z0-9]*$")]] = []

    @property
    def access(self) -> Hashable:
        """Differs once the name stands for a cluster that is reached another way."""
        return self.name, self.kubeconfig, self.context, self.in_cluster

    @pydantic.model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if sum(map(bool, (self.kubeconfig or self.context, self.in_cluster, self.snapshot))) > 1:
            raise ValueError("give only one of `kubeconfig` and `context`, `inCluster`, `snapshot`")
        return self

    @pydantic.model_validator(mode="after")
    def _suits_its_provider(self) -> Self:
        if "drain" in self.allow and not (self.provider and "launch" in self.allow):
            raise ValueError("drain in `allow` needs launch there too, and a `provider`")
        if self.provider is None:
            return self
        if self.snapshot:
            raise ValueError("a `snapshot` takes no `provider`")
        if self.provider.mode == "Launch" and "launch" not in self.allow:
            raise ValueError("the provider's mode Launch needs launch in `allow`")
        if self.provider.kind == "ec2" and not self.instance_types:
            raise ValueError("the provider ec2 needs `instanceTypes`")
        return self


class Token(Model):
    name: Name
    token_file: FilePath
    scopes: Annotated[list[Scope], Field(min_length=1)]
    clusters: list[str] | None = None


class Schedule(Model):
    name: Name
    job: str
    every_seconds: Annotated[float, Field(ge=1)]
    cluster_selector: Selector = LabelSelector()
    request: dict[str, Any] = {}


class Rule(Model):
    name: Name
    match: Annotated[dict[str, Annotated[str, checked(_check_pattern)]], Field(min_length=1)]
    cluster_selector: Selector = LabelSelector()
    job: str
    request: dict[str, Any] = {}
    on_resolved: bool = False


class Extender(Model):
    port: Annotated[int, Field(ge=1, le=65535)]
    cert_file: FilePath
    key_file: FilePath
    client_ca_file: FilePath


class PriceLists(Model):
    update_daily: bool = False
    aws_url: Url = "https://b0.p.awsstatic.com"
    aws_spot_url: Url = "https://website.spot.ec2.aws.a2z.com/spot.json"
    azure_url: Url = "https://prices.azure.com/api/retail/prices"
    gcp_url: Url = "https://gcloud-compute.com/machine-types-regions.csv"


class Settings(Model):
    model_config = pydantic.ConfigDict(allow_inf_nan=False)

    clusters: Annotated[list[Cluster], _NAMES_DIFFER] | None = None
    tokens: Annotated[list[Token], _NAMES_DIFFER] = []
    customizations: list[FilePath] = []
    tls_cert_file: FilePath | None = None
    tls_key_file: FilePath | None = None
    extender: Extender | None = None
    admin_token: SecretStr | None = None
    flower_url: Url | None = None
    schedules: Annotated[list[Schedule], _NAMES_DIFFER] = [
        Schedule.model_construct(name="sweep", job="status", every_seconds=60)
    ]

    rules: Annotated[list[Rule], _NAMES_DIFFER] = []
    alert_cluster_label: Name = "cluster"
    grafana_hmac_secret_file: FilePath | None = None
    grafana_signature_header: Name = "X-Grafana-Alerting-Signature"
    grafana_timestamp_header: Name | None = None

    currency: Annotated[str, Field(pattern=r"^[A-Z]{3}$")] = money.DOLLARS
    price_lists: PriceLists = PriceLists.model_construct()
    price_cache_dir: FilePath | None = None
    rates: Rates = Rates.model_construct()
    node_group_label: Name | None = None

    paused: bool = False
    eviction_budget: Annotated[int, Field(ge=0)] = 50
    eviction_budget_window_seconds: Annotated[float, Field(ge=1)] = 600

    redis_url: Annotated[str, checked(redis_address.parse)] | None = Field(None, repr=False)
    redis_password: SecretStr | None = None
    redis_password_file: FilePath | None = None
    redis_sentinels: list[Annotated[str, checked(redis_address.host_and_port)]] = []
    redis_sentinel_password: SecretStr | None = None

    request_timeout_seconds: PositiveFloat = 32
    ready_failure_threshold_seconds: Annotated[float, Field(ge=0)] = 30
    ready_success_threshold_seconds: Annotated[float, Field(ge=0)] = 30

    worker_concurrency: PositiveInt = 4
    worker_probe_file: FilePath | None = None
    lua_pool_size: PositiveInt = 4
    lease_seconds: Annotated[float, Field(ge=1)] = 8
    log_level: Literal["debug", "info", "warning", "error"] = "info"

    max_job_body_bytes: PositiveInt = 128 * MIB
    max_hook_body_bytes: PositiveInt = 4 * MIB
    max_connections: Annotated[int, Field(ge=16)] = 2048
    client_timeout_seconds: Annotated[float, Field(ge=1)] = 20
    # Parsers recurse once or twice a level, and Python allows 1,000 frames.
    max_nesting: Annotated[int, Field(ge=1, le=250)] = DocumentLimits().nesting
    max_alias_values: Annotated[int, Field(ge=0)] = DocumentLimits().alias_values
    max_waiting_jobs: PositiveInt = 100_000
    max_stored_bytes: PositiveInt = 1024 * MIB
    job_timeout_seconds: PositiveFloat = 300
    job_retention_seconds: Annotated[float, Field(ge=1)] = 24 * 3600

    _departed: tuple[Cluster, ...] = ()

    @property
    def departed(self) -> tuple[Cluster, ...]:
        """The clusters that could launch, and have left `clusters` while this process ran."""
        return self._departed

    def after(self, earlier: "Settings") -> Self:
        """These settings, as the successor of others in the same process."""
        present, successor = {each.name for each in self.clusters or []}, self.model_copy()
        successor._departed = tuple(
            cluster
            for cluster in (*(earlier.clusters or []), *earlier.departed)
            if cluster.name not in present and cluster.provider and "launch" in cluster.allow
        )
        return successor

    @property
    def downloads_prices_daily(self) -> bool:
        """The lists are in dollars, and of no use to a fleet with another currency."""
        return self.price_lists.update_daily and self.currency == money.DOLLARS

    @property
    def document_limits(self) -> DocumentLimits:
        return DocumentLimits(self.max_nesting, self.max_alias_values)
