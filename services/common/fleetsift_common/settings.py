"""Every setting of the services, declared once. Each is read from FLEETSIFT_<NAME>; docs/settings.md lists them."""

from pathlib import Path
from typing import Literal

from pydantic import Field, SecretStr

from fleetsift.store.settings import S3Settings


class Settings(S3Settings):
    host: str = "127.0.0.1"
    """The address to listen on."""
    port: int = Field(7400, ge=0, le=65535)
    """The port for robots and commands (gRPC). 0 takes a free one."""
    http_port: int = Field(7401, ge=0, le=65535)
    """The port for the console, health checks and metrics. 0 takes a free one."""
    data_dir: Path = Path("fleetsift-data")
    """The folder for the log, catalog and bucket, if no server is set for them."""
    log_level: Literal["DEBUG", "INFO", "WARNING", "ERROR"] = "INFO"
    """`DEBUG`, `INFO`, `WARNING` or `ERROR`."""
    drain_s: float = Field(20, ge=0)
    """Seconds that open calls get to finish when the process is told to stop."""

    tls_cert: Path | None = None
    """The certificate chain to serve, as a PEM file."""
    tls_key: Path | None = None
    """Its private key."""
    tls_client_ca: Path | None = None
    """If set, gRPC callers need a certificate that this authority signed."""
    tls_ca: Path | None = None
    """The authority to trust when calling the scorer and the curator."""
    behind_proxy: bool = False
    """Serve without TLS, because a proxy provides it. Every call then needs a token."""
    require_tokens: bool = False
    """Ask for a token even from this machine."""
    console_hosts: str = ""
    """The host names by which people open the console, separated by commas."""
    token_refresh_s: float = Field(10, gt=0)
    """Seconds until a revoked token stops working."""

    episodes_per_s: float = Field(200, gt=0)
    """Episodes that one robot may send each second."""
    lookups_per_s: float = Field(50, gt=0)
    """Calls for feedback that one robot may make each second."""
    streams_per_robot: int = Field(8, ge=1)
    """Uploads that one robot may have open at once."""
    max_streams: int = Field(4096, ge=1)
    """Uploads that may be open at once, in all."""

    kafka: str = ""
    """Bootstrap servers, separated by commas. Unset: a log in the data folder."""
    kafka_topic: str = "fleetsift.episodes"
    """The topic, and the name of the curators' consumer group."""
    kafka_partitions: int = Field(12, ge=1)
    """Partitions of a new topic. At most this many workers can share it."""
    kafka_replicas: int = Field(3, ge=1)
    """Copies of a new topic. With 3 or more, two must acknowledge each write."""
    kafka_session_s: float = Field(30, ge=6)
    """Seconds until a dead worker's partitions go to another."""
    kafka_protocol: Literal["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"] = "PLAINTEXT"
    """`PLAINTEXT`, `SSL`, `SASL_PLAINTEXT` or `SASL_SSL`."""
    kafka_ca: Path | None = None
    """The authority that signed the brokers' certificates. Unset: the system's."""
    kafka_cert: Path | None = None
    """A client certificate chain to show the brokers, as PEM."""
    kafka_key: Path | None = None
    """Its private key, unless that is in the same file."""
    kafka_mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER"] = "SCRAM-SHA-512"
    """`PLAIN`, `SCRAM-SHA-256`, `SCRAM-SHA-512` or `OAUTHBEARER`."""
    kafka_username: str = ""
    """The SASL user, or the OAuth client id."""
    kafka_password: SecretStr = SecretStr("")
    """The SASL password, or the OAuth client secret."""
    kafka_oauth_url: str = ""
    """The OAuth server's token endpoint, for the client credentials grant."""
    kafka_oauth_scope: str = ""
    """The scope to ask that server for."""
    kafka_oauth_token_file: Path | None = None
    """Instead of a server, a file with a current token. It is read at each login."""
    kafka_oauth_extensions: str = Field("", pattern=r"^(\s*[A-Za-z]+=[^,]+(,|$))*$")
    """SASL extensions, as `key=value,key=value`."""

    catalog: SecretStr = SecretStr("")
    """A `postgresql://` URL. Unset: SQLite in the data folder."""

    bucket: str = ""
    """`s3://bucket`, `s3://bucket/prefix` or a folder. Unset: `bucket/` in the data folder."""

    scorer: str = ""
    """Where curators find the scorer, such as `dns:///scorer:7400`."""
    scorer_token: SecretStr = SecretStr("")
    """A secret that curators and scorers share. Needed except on loopback."""
    curator: str = ""
    """Where ingest finds the curators, to pass on all calls but uploads."""
    robots: Path | None = None
    """A folder of your own robot profiles."""
    policy: str = ""
    """A policy file, or `paper`. Unset: the default policy."""
    workers: int = Field(2, ge=0)
    """Threads of a curator that store episodes. With 0, it does all else."""
    video_workers: int = Field(2, ge=0)
    """Episodes whose videos one process analyses at once. Each takes a core."""
    release_interval_s: float = Field(3600, ge=0)
    """Seconds between releases of a cohort that has changed. 0: only on request."""
