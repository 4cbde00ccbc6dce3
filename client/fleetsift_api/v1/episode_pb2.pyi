from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Episode(_message.Message):
    __slots__ = ("id", "source", "task", "robot", "robot_id", "operator", "started_at_us", "variant", "success", "tags", "time", "series", "videos", "calibration")
    class TagsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    class SeriesEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: Series
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[Series, _Mapping]] = ...) -> None: ...
    class VideosEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: Video
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[Video, _Mapping]] = ...) -> None: ...
    class CalibrationEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: Calibration
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[Calibration, _Mapping]] = ...) -> None: ...
    ID_FIELD_NUMBER: _ClassVar[int]
    SOURCE_FIELD_NUMBER: _ClassVar[int]
    TASK_FIELD_NUMBER: _ClassVar[int]
    ROBOT_FIELD_NUMBER: _ClassVar[int]
    ROBOT_ID_FIELD_NUMBER: _ClassVar[int]
    OPERATOR_FIELD_NUMBER: _ClassVar[int]
    STARTED_AT_US_FIELD_NUMBER: _ClassVar[int]
    VARIANT_FIELD_NUMBER: _ClassVar[int]
    SUCCESS_FIELD_NUMBER: _ClassVar[int]
    TAGS_FIELD_NUMBER: _ClassVar[int]
    TIME_FIELD_NUMBER: _ClassVar[int]
    SERIES_FIELD_NUMBER: _ClassVar[int]
    VIDEOS_FIELD_NUMBER: _ClassVar[int]
    CALIBRATION_FIELD_NUMBER: _ClassVar[int]
    id: str
    source: str
    task: str
    robot: str
    robot_id: str
    operator: str
    started_at_us: int
    variant: str
    success: bool
    tags: _containers.ScalarMap[str, str]
    time: Array
    series: _containers.MessageMap[str, Series]
    videos: _containers.MessageMap[str, Video]
    calibration: _containers.MessageMap[str, Calibration]
    def __init__(self, id: _Optional[str] = ..., source: _Optional[str] = ..., task: _Optional[str] = ..., robot: _Optional[str] = ..., robot_id: _Optional[str] = ..., operator: _Optional[str] = ..., started_at_us: _Optional[int] = ..., variant: _Optional[str] = ..., success: bool = ..., tags: _Optional[_Mapping[str, str]] = ..., time: _Optional[_Union[Array, _Mapping]] = ..., series: _Optional[_Mapping[str, Series]] = ..., videos: _Optional[_Mapping[str, Video]] = ..., calibration: _Optional[_Mapping[str, Calibration]] = ...) -> None: ...

class Array(_message.Message):
    __slots__ = ("dtype", "shape", "data")
    DTYPE_FIELD_NUMBER: _ClassVar[int]
    SHAPE_FIELD_NUMBER: _ClassVar[int]
    DATA_FIELD_NUMBER: _ClassVar[int]
    dtype: str
    shape: _containers.RepeatedScalarFieldContainer[int]
    data: bytes
    def __init__(self, dtype: _Optional[str] = ..., shape: _Optional[_Iterable[int]] = ..., data: _Optional[bytes] = ...) -> None: ...

class Series(_message.Message):
    __slots__ = ("values", "names", "unit", "time")
    VALUES_FIELD_NUMBER: _ClassVar[int]
    NAMES_FIELD_NUMBER: _ClassVar[int]
    UNIT_FIELD_NUMBER: _ClassVar[int]
    TIME_FIELD_NUMBER: _ClassVar[int]
    values: Array
    names: _containers.RepeatedScalarFieldContainer[str]
    unit: str
    time: Array
    def __init__(self, values: _Optional[_Union[Array, _Mapping]] = ..., names: _Optional[_Iterable[str]] = ..., unit: _Optional[str] = ..., time: _Optional[_Union[Array, _Mapping]] = ...) -> None: ...

class Media(_message.Message):
    __slots__ = ("sha256", "size")
    SHA256_FIELD_NUMBER: _ClassVar[int]
    SIZE_FIELD_NUMBER: _ClassVar[int]
    sha256: str
    size: int
    def __init__(self, sha256: _Optional[str] = ..., size: _Optional[int] = ...) -> None: ...

class Video(_message.Message):
    __slots__ = ("media", "time")
    MEDIA_FIELD_NUMBER: _ClassVar[int]
    TIME_FIELD_NUMBER: _ClassVar[int]
    media: Media
    time: Array
    def __init__(self, media: _Optional[_Union[Media, _Mapping]] = ..., time: _Optional[_Union[Array, _Mapping]] = ...) -> None: ...

class Calibration(_message.Message):
    __slots__ = ("range_min", "range_max", "homing_offset", "drive_mode")
    RANGE_MIN_FIELD_NUMBER: _ClassVar[int]
    RANGE_MAX_FIELD_NUMBER: _ClassVar[int]
    HOMING_OFFSET_FIELD_NUMBER: _ClassVar[int]
    DRIVE_MODE_FIELD_NUMBER: _ClassVar[int]
    range_min: int
    range_max: int
    homing_offset: int
    drive_mode: int
    def __init__(self, range_min: _Optional[int] = ..., range_max: _Optional[int] = ..., homing_offset: _Optional[int] = ..., drive_mode: _Optional[int] = ...) -> None: ...

class Record(_message.Message):
    __slots__ = ("version", "uploader", "received_at_us", "episode", "episode_media")
    VERSION_FIELD_NUMBER: _ClassVar[int]
    UPLOADER_FIELD_NUMBER: _ClassVar[int]
    RECEIVED_AT_US_FIELD_NUMBER: _ClassVar[int]
    EPISODE_FIELD_NUMBER: _ClassVar[int]
    EPISODE_MEDIA_FIELD_NUMBER: _ClassVar[int]
    version: int
    uploader: str
    received_at_us: int
    episode: Episode
    episode_media: Media
    def __init__(self, version: _Optional[int] = ..., uploader: _Optional[str] = ..., received_at_us: _Optional[int] = ..., episode: _Optional[_Union[Episode, _Mapping]] = ..., episode_media: _Optional[_Union[Media, _Mapping]] = ...) -> None: ...
