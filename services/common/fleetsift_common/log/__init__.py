"""The log that holds an episode from its acknowledgement until a worker has stored it: Kafka, or a local file."""

from fleetsift_common.log.base import MAX_RECORD_BYTES, Consumer, Log
from fleetsift_common.settings import Settings

__all__ = ["MAX_RECORD_BYTES", "Consumer", "Log", "open_log"]


def open_log(settings: Settings) -> Log:
    if settings.kafka:
        from fleetsift_common.log.kafka import KafkaLog

        return KafkaLog(settings)
    from fleetsift_common.log.local import LocalLog

    return LocalLog(settings.data_dir / "log.sqlite")
