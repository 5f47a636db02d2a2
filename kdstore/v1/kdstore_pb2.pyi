from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Algorithm(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    ALGORITHM_UNSPECIFIED: _ClassVar[Algorithm]
    ALGORITHM_TREE: _ClassVar[Algorithm]
    ALGORITHM_BRUTE: _ClassVar[Algorithm]

class Weights(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    WEIGHTS_UNSPECIFIED: _ClassVar[Weights]
    WEIGHTS_UNIFORM: _ClassVar[Weights]
    WEIGHTS_DISTANCE: _ClassVar[Weights]

class Ties(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    TIES_UNSPECIFIED: _ClassVar[Ties]
    TIES_LOWEST: _ClassVar[Ties]
    TIES_NEAREST: _ClassVar[Ties]

class Kind(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    KIND_UNSPECIFIED: _ClassVar[Kind]
    KIND_INT: _ClassVar[Kind]
    KIND_FLOAT: _ClassVar[Kind]
    KIND_BOOL: _ClassVar[Kind]
    KIND_TEXT: _ClassVar[Kind]
ALGORITHM_UNSPECIFIED: Algorithm
ALGORITHM_TREE: Algorithm
ALGORITHM_BRUTE: Algorithm
WEIGHTS_UNSPECIFIED: Weights
WEIGHTS_UNIFORM: Weights
WEIGHTS_DISTANCE: Weights
TIES_UNSPECIFIED: Ties
TIES_LOWEST: Ties
TIES_NEAREST: Ties
KIND_UNSPECIFIED: Kind
KIND_INT: Kind
KIND_FLOAT: Kind
KIND_BOOL: Kind
KIND_TEXT: Kind

class Condition(_message.Message):
    __slots__ = ("column", "values", "or_null", "between", "other_than", "any_of")
    COLUMN_FIELD_NUMBER: _ClassVar[int]
    VALUES_FIELD_NUMBER: _ClassVar[int]
    OR_NULL_FIELD_NUMBER: _ClassVar[int]
    BETWEEN_FIELD_NUMBER: _ClassVar[int]
    OTHER_THAN_FIELD_NUMBER: _ClassVar[int]
    ANY_OF_FIELD_NUMBER: _ClassVar[int]
    column: str
    values: _containers.RepeatedScalarFieldContainer[str]
    or_null: bool
    between: Range
    other_than: Condition
    any_of: _containers.RepeatedCompositeFieldContainer[AllOf]
    def __init__(self, column: _Optional[str] = ..., values: _Optional[_Iterable[str]] = ..., or_null: bool = ..., between: _Optional[_Union[Range, _Mapping]] = ..., other_than: _Optional[_Union[Condition, _Mapping]] = ..., any_of: _Optional[_Iterable[_Union[AllOf, _Mapping]]] = ...) -> None: ...

class AllOf(_message.Message):
    __slots__ = ("where",)
    WHERE_FIELD_NUMBER: _ClassVar[int]
    where: _containers.RepeatedCompositeFieldContainer[Condition]
    def __init__(self, where: _Optional[_Iterable[_Union[Condition, _Mapping]]] = ...) -> None: ...

class Range(_message.Message):
    __slots__ = ("low", "high")
    LOW_FIELD_NUMBER: _ClassVar[int]
    HIGH_FIELD_NUMBER: _ClassVar[int]
    low: str
    high: str
    def __init__(self, low: _Optional[str] = ..., high: _Optional[str] = ...) -> None: ...

class Header(_message.Message):
    __slots__ = ("id", "version", "replaced", "first", "skipped", "last", "error")
    ID_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    REPLACED_FIELD_NUMBER: _ClassVar[int]
    FIRST_FIELD_NUMBER: _ClassVar[int]
    SKIPPED_FIELD_NUMBER: _ClassVar[int]
    LAST_FIELD_NUMBER: _ClassVar[int]
    ERROR_FIELD_NUMBER: _ClassVar[int]
    id: str
    version: str
    replaced: bool
    first: int
    skipped: int
    last: bool
    error: Error
    def __init__(self, id: _Optional[str] = ..., version: _Optional[str] = ..., replaced: bool = ..., first: _Optional[int] = ..., skipped: _Optional[int] = ..., last: bool = ..., error: _Optional[_Union[Error, _Mapping]] = ...) -> None: ...

class Error(_message.Message):
    __slots__ = ("code", "message", "type", "row", "busy")
    CODE_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    TYPE_FIELD_NUMBER: _ClassVar[int]
    ROW_FIELD_NUMBER: _ClassVar[int]
    BUSY_FIELD_NUMBER: _ClassVar[int]
    code: int
    message: str
    type: str
    row: int
    busy: bool
    def __init__(self, code: _Optional[int] = ..., message: _Optional[str] = ..., type: _Optional[str] = ..., row: _Optional[int] = ..., busy: bool = ...) -> None: ...

class Hits(_message.Message):
    __slots__ = ("counts", "rows", "distances", "labels", "columns")
    COUNTS_FIELD_NUMBER: _ClassVar[int]
    ROWS_FIELD_NUMBER: _ClassVar[int]
    DISTANCES_FIELD_NUMBER: _ClassVar[int]
    LABELS_FIELD_NUMBER: _ClassVar[int]
    COLUMNS_FIELD_NUMBER: _ClassVar[int]
    counts: _containers.RepeatedScalarFieldContainer[int]
    rows: _containers.RepeatedScalarFieldContainer[int]
    distances: _containers.RepeatedScalarFieldContainer[float]
    labels: _containers.RepeatedScalarFieldContainer[str]
    columns: _containers.RepeatedCompositeFieldContainer[Column]
    def __init__(self, counts: _Optional[_Iterable[int]] = ..., rows: _Optional[_Iterable[int]] = ..., distances: _Optional[_Iterable[float]] = ..., labels: _Optional[_Iterable[str]] = ..., columns: _Optional[_Iterable[_Union[Column, _Mapping]]] = ...) -> None: ...

class Votes(_message.Message):
    __slots__ = ("labels", "probabilities", "codes", "counts", "voted", "shares")
    LABELS_FIELD_NUMBER: _ClassVar[int]
    PROBABILITIES_FIELD_NUMBER: _ClassVar[int]
    CODES_FIELD_NUMBER: _ClassVar[int]
    COUNTS_FIELD_NUMBER: _ClassVar[int]
    VOTED_FIELD_NUMBER: _ClassVar[int]
    SHARES_FIELD_NUMBER: _ClassVar[int]
    labels: _containers.RepeatedScalarFieldContainer[str]
    probabilities: _containers.RepeatedScalarFieldContainer[float]
    codes: _containers.RepeatedScalarFieldContainer[int]
    counts: _containers.RepeatedScalarFieldContainer[int]
    voted: _containers.RepeatedScalarFieldContainer[int]
    shares: _containers.RepeatedScalarFieldContainer[float]
    def __init__(self, labels: _Optional[_Iterable[str]] = ..., probabilities: _Optional[_Iterable[float]] = ..., codes: _Optional[_Iterable[int]] = ..., counts: _Optional[_Iterable[int]] = ..., voted: _Optional[_Iterable[int]] = ..., shares: _Optional[_Iterable[float]] = ...) -> None: ...

class Column(_message.Message):
    __slots__ = ("name", "kind", "ints", "floats", "bools", "texts", "nullable", "valid")
    NAME_FIELD_NUMBER: _ClassVar[int]
    KIND_FIELD_NUMBER: _ClassVar[int]
    INTS_FIELD_NUMBER: _ClassVar[int]
    FLOATS_FIELD_NUMBER: _ClassVar[int]
    BOOLS_FIELD_NUMBER: _ClassVar[int]
    TEXTS_FIELD_NUMBER: _ClassVar[int]
    NULLABLE_FIELD_NUMBER: _ClassVar[int]
    VALID_FIELD_NUMBER: _ClassVar[int]
    name: str
    kind: Kind
    ints: _containers.RepeatedScalarFieldContainer[int]
    floats: _containers.RepeatedScalarFieldContainer[float]
    bools: _containers.RepeatedScalarFieldContainer[bool]
    texts: _containers.RepeatedScalarFieldContainer[str]
    nullable: bool
    valid: _containers.RepeatedScalarFieldContainer[bool]
    def __init__(self, name: _Optional[str] = ..., kind: _Optional[_Union[Kind, str]] = ..., ints: _Optional[_Iterable[int]] = ..., floats: _Optional[_Iterable[float]] = ..., bools: _Optional[_Iterable[bool]] = ..., texts: _Optional[_Iterable[str]] = ..., nullable: bool = ..., valid: _Optional[_Iterable[bool]] = ...) -> None: ...

class IndexInfo(_message.Message):
    __slots__ = ("name", "version", "points", "row_count", "dimensions", "coords", "dtype", "metric", "p", "period", "scale", "split", "leaf_size", "label", "class_count", "columns", "layout", "named", "shards", "angle_unit", "key", "k", "weights", "ties", "classes_as_text", "built_at", "built_from", "updated_from")
    NAME_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    POINTS_FIELD_NUMBER: _ClassVar[int]
    ROW_COUNT_FIELD_NUMBER: _ClassVar[int]
    DIMENSIONS_FIELD_NUMBER: _ClassVar[int]
    COORDS_FIELD_NUMBER: _ClassVar[int]
    DTYPE_FIELD_NUMBER: _ClassVar[int]
    METRIC_FIELD_NUMBER: _ClassVar[int]
    P_FIELD_NUMBER: _ClassVar[int]
    PERIOD_FIELD_NUMBER: _ClassVar[int]
    SCALE_FIELD_NUMBER: _ClassVar[int]
    SPLIT_FIELD_NUMBER: _ClassVar[int]
    LEAF_SIZE_FIELD_NUMBER: _ClassVar[int]
    LABEL_FIELD_NUMBER: _ClassVar[int]
    CLASS_COUNT_FIELD_NUMBER: _ClassVar[int]
    COLUMNS_FIELD_NUMBER: _ClassVar[int]
    LAYOUT_FIELD_NUMBER: _ClassVar[int]
    NAMED_FIELD_NUMBER: _ClassVar[int]
    SHARDS_FIELD_NUMBER: _ClassVar[int]
    ANGLE_UNIT_FIELD_NUMBER: _ClassVar[int]
    KEY_FIELD_NUMBER: _ClassVar[int]
    K_FIELD_NUMBER: _ClassVar[int]
    WEIGHTS_FIELD_NUMBER: _ClassVar[int]
    TIES_FIELD_NUMBER: _ClassVar[int]
    CLASSES_AS_TEXT_FIELD_NUMBER: _ClassVar[int]
    BUILT_AT_FIELD_NUMBER: _ClassVar[int]
    BUILT_FROM_FIELD_NUMBER: _ClassVar[int]
    UPDATED_FROM_FIELD_NUMBER: _ClassVar[int]
    name: str
    version: str
    points: int
    row_count: int
    dimensions: int
    coords: _containers.RepeatedScalarFieldContainer[str]
    dtype: str
    metric: str
    p: float
    period: _containers.RepeatedScalarFieldContainer[float]
    scale: str
    split: str
    leaf_size: int
    label: Column
    class_count: int
    columns: _containers.RepeatedCompositeFieldContainer[Column]
    layout: _containers.RepeatedScalarFieldContainer[str]
    named: bool
    shards: int
    angle_unit: str
    key: str
    k: int
    weights: str
    ties: str
    classes_as_text: bool
    built_at: str
    built_from: _containers.RepeatedScalarFieldContainer[str]
    updated_from: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, name: _Optional[str] = ..., version: _Optional[str] = ..., points: _Optional[int] = ..., row_count: _Optional[int] = ..., dimensions: _Optional[int] = ..., coords: _Optional[_Iterable[str]] = ..., dtype: _Optional[str] = ..., metric: _Optional[str] = ..., p: _Optional[float] = ..., period: _Optional[_Iterable[float]] = ..., scale: _Optional[str] = ..., split: _Optional[str] = ..., leaf_size: _Optional[int] = ..., label: _Optional[_Union[Column, _Mapping]] = ..., class_count: _Optional[int] = ..., columns: _Optional[_Iterable[_Union[Column, _Mapping]]] = ..., layout: _Optional[_Iterable[str]] = ..., named: bool = ..., shards: _Optional[int] = ..., angle_unit: _Optional[str] = ..., key: _Optional[str] = ..., k: _Optional[int] = ..., weights: _Optional[str] = ..., ties: _Optional[str] = ..., classes_as_text: bool = ..., built_at: _Optional[str] = ..., built_from: _Optional[_Iterable[str]] = ..., updated_from: _Optional[_Iterable[str]] = ...) -> None: ...

class DescribeRequest(_message.Message):
    __slots__ = ("index",)
    INDEX_FIELD_NUMBER: _ClassVar[int]
    index: str
    def __init__(self, index: _Optional[str] = ...) -> None: ...

class DescribeResponse(_message.Message):
    __slots__ = ("info",)
    INFO_FIELD_NUMBER: _ClassVar[int]
    info: IndexInfo
    def __init__(self, info: _Optional[_Union[IndexInfo, _Mapping]] = ...) -> None: ...

class ListIndexesRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class ListIndexesResponse(_message.Message):
    __slots__ = ("indexes",)
    INDEXES_FIELD_NUMBER: _ClassVar[int]
    indexes: _containers.RepeatedCompositeFieldContainer[IndexInfo]
    def __init__(self, indexes: _Optional[_Iterable[_Union[IndexInfo, _Mapping]]] = ...) -> None: ...

class HoldRequest(_message.Message):
    __slots__ = ("index",)
    INDEX_FIELD_NUMBER: _ClassVar[int]
    index: str
    def __init__(self, index: _Optional[str] = ...) -> None: ...

class HoldResponse(_message.Message):
    __slots__ = ("info",)
    INFO_FIELD_NUMBER: _ClassVar[int]
    info: IndexInfo
    def __init__(self, info: _Optional[_Union[IndexInfo, _Mapping]] = ...) -> None: ...

class QueryRequest(_message.Message):
    __slots__ = ("id", "index", "version", "coordinates", "dimensions", "k", "max_distance", "p", "where", "columns", "omit_labels", "algorithm")
    ID_FIELD_NUMBER: _ClassVar[int]
    INDEX_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    COORDINATES_FIELD_NUMBER: _ClassVar[int]
    DIMENSIONS_FIELD_NUMBER: _ClassVar[int]
    K_FIELD_NUMBER: _ClassVar[int]
    MAX_DISTANCE_FIELD_NUMBER: _ClassVar[int]
    P_FIELD_NUMBER: _ClassVar[int]
    WHERE_FIELD_NUMBER: _ClassVar[int]
    COLUMNS_FIELD_NUMBER: _ClassVar[int]
    OMIT_LABELS_FIELD_NUMBER: _ClassVar[int]
    ALGORITHM_FIELD_NUMBER: _ClassVar[int]
    id: str
    index: str
    version: str
    coordinates: _containers.RepeatedScalarFieldContainer[float]
    dimensions: int
    k: int
    max_distance: float
    p: float
    where: _containers.RepeatedCompositeFieldContainer[Condition]
    columns: _containers.RepeatedScalarFieldContainer[str]
    omit_labels: bool
    algorithm: Algorithm
    def __init__(self, id: _Optional[str] = ..., index: _Optional[str] = ..., version: _Optional[str] = ..., coordinates: _Optional[_Iterable[float]] = ..., dimensions: _Optional[int] = ..., k: _Optional[int] = ..., max_distance: _Optional[float] = ..., p: _Optional[float] = ..., where: _Optional[_Iterable[_Union[Condition, _Mapping]]] = ..., columns: _Optional[_Iterable[str]] = ..., omit_labels: bool = ..., algorithm: _Optional[_Union[Algorithm, str]] = ...) -> None: ...

class QueryResponse(_message.Message):
    __slots__ = ("header", "hits")
    HEADER_FIELD_NUMBER: _ClassVar[int]
    HITS_FIELD_NUMBER: _ClassVar[int]
    header: Header
    hits: Hits
    def __init__(self, header: _Optional[_Union[Header, _Mapping]] = ..., hits: _Optional[_Union[Hits, _Mapping]] = ...) -> None: ...

class ClassifyRequest(_message.Message):
    __slots__ = ("id", "index", "version", "coordinates", "dimensions", "k", "max_distance", "p", "where", "weights", "ties", "with_shares")
    ID_FIELD_NUMBER: _ClassVar[int]
    INDEX_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    COORDINATES_FIELD_NUMBER: _ClassVar[int]
    DIMENSIONS_FIELD_NUMBER: _ClassVar[int]
    K_FIELD_NUMBER: _ClassVar[int]
    MAX_DISTANCE_FIELD_NUMBER: _ClassVar[int]
    P_FIELD_NUMBER: _ClassVar[int]
    WHERE_FIELD_NUMBER: _ClassVar[int]
    WEIGHTS_FIELD_NUMBER: _ClassVar[int]
    TIES_FIELD_NUMBER: _ClassVar[int]
    WITH_SHARES_FIELD_NUMBER: _ClassVar[int]
    id: str
    index: str
    version: str
    coordinates: _containers.RepeatedScalarFieldContainer[float]
    dimensions: int
    k: int
    max_distance: float
    p: float
    where: _containers.RepeatedCompositeFieldContainer[Condition]
    weights: Weights
    ties: Ties
    with_shares: bool
    def __init__(self, id: _Optional[str] = ..., index: _Optional[str] = ..., version: _Optional[str] = ..., coordinates: _Optional[_Iterable[float]] = ..., dimensions: _Optional[int] = ..., k: _Optional[int] = ..., max_distance: _Optional[float] = ..., p: _Optional[float] = ..., where: _Optional[_Iterable[_Union[Condition, _Mapping]]] = ..., weights: _Optional[_Union[Weights, str]] = ..., ties: _Optional[_Union[Ties, str]] = ..., with_shares: bool = ...) -> None: ...

class ClassifyResponse(_message.Message):
    __slots__ = ("header", "votes")
    HEADER_FIELD_NUMBER: _ClassVar[int]
    VOTES_FIELD_NUMBER: _ClassVar[int]
    header: Header
    votes: Votes
    def __init__(self, header: _Optional[_Union[Header, _Mapping]] = ..., votes: _Optional[_Union[Votes, _Mapping]] = ...) -> None: ...

class RegressRequest(_message.Message):
    __slots__ = ("id", "index", "version", "coordinates", "dimensions", "k", "max_distance", "p", "where", "weights", "column", "more_columns", "power")
    ID_FIELD_NUMBER: _ClassVar[int]
    INDEX_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    COORDINATES_FIELD_NUMBER: _ClassVar[int]
    DIMENSIONS_FIELD_NUMBER: _ClassVar[int]
    K_FIELD_NUMBER: _ClassVar[int]
    MAX_DISTANCE_FIELD_NUMBER: _ClassVar[int]
    P_FIELD_NUMBER: _ClassVar[int]
    WHERE_FIELD_NUMBER: _ClassVar[int]
    WEIGHTS_FIELD_NUMBER: _ClassVar[int]
    COLUMN_FIELD_NUMBER: _ClassVar[int]
    MORE_COLUMNS_FIELD_NUMBER: _ClassVar[int]
    POWER_FIELD_NUMBER: _ClassVar[int]
    id: str
    index: str
    version: str
    coordinates: _containers.RepeatedScalarFieldContainer[float]
    dimensions: int
    k: int
    max_distance: float
    p: float
    where: _containers.RepeatedCompositeFieldContainer[Condition]
    weights: Weights
    column: str
    more_columns: _containers.RepeatedScalarFieldContainer[str]
    power: float
    def __init__(self, id: _Optional[str] = ..., index: _Optional[str] = ..., version: _Optional[str] = ..., coordinates: _Optional[_Iterable[float]] = ..., dimensions: _Optional[int] = ..., k: _Optional[int] = ..., max_distance: _Optional[float] = ..., p: _Optional[float] = ..., where: _Optional[_Iterable[_Union[Condition, _Mapping]]] = ..., weights: _Optional[_Union[Weights, str]] = ..., column: _Optional[str] = ..., more_columns: _Optional[_Iterable[str]] = ..., power: _Optional[float] = ...) -> None: ...

class RegressResponse(_message.Message):
    __slots__ = ("header", "means")
    HEADER_FIELD_NUMBER: _ClassVar[int]
    MEANS_FIELD_NUMBER: _ClassVar[int]
    header: Header
    means: _containers.RepeatedScalarFieldContainer[float]
    def __init__(self, header: _Optional[_Union[Header, _Mapping]] = ..., means: _Optional[_Iterable[float]] = ...) -> None: ...

class RadiusRequest(_message.Message):
    __slots__ = ("id", "index", "version", "coordinates", "dimensions", "p", "where", "columns", "omit_labels", "radii", "limit")
    ID_FIELD_NUMBER: _ClassVar[int]
    INDEX_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    COORDINATES_FIELD_NUMBER: _ClassVar[int]
    DIMENSIONS_FIELD_NUMBER: _ClassVar[int]
    P_FIELD_NUMBER: _ClassVar[int]
    WHERE_FIELD_NUMBER: _ClassVar[int]
    COLUMNS_FIELD_NUMBER: _ClassVar[int]
    OMIT_LABELS_FIELD_NUMBER: _ClassVar[int]
    RADII_FIELD_NUMBER: _ClassVar[int]
    LIMIT_FIELD_NUMBER: _ClassVar[int]
    id: str
    index: str
    version: str
    coordinates: _containers.RepeatedScalarFieldContainer[float]
    dimensions: int
    p: float
    where: _containers.RepeatedCompositeFieldContainer[Condition]
    columns: _containers.RepeatedScalarFieldContainer[str]
    omit_labels: bool
    radii: _containers.RepeatedScalarFieldContainer[float]
    limit: int
    def __init__(self, id: _Optional[str] = ..., index: _Optional[str] = ..., version: _Optional[str] = ..., coordinates: _Optional[_Iterable[float]] = ..., dimensions: _Optional[int] = ..., p: _Optional[float] = ..., where: _Optional[_Iterable[_Union[Condition, _Mapping]]] = ..., columns: _Optional[_Iterable[str]] = ..., omit_labels: bool = ..., radii: _Optional[_Iterable[float]] = ..., limit: _Optional[int] = ...) -> None: ...

class RadiusResponse(_message.Message):
    __slots__ = ("header", "hits")
    HEADER_FIELD_NUMBER: _ClassVar[int]
    HITS_FIELD_NUMBER: _ClassVar[int]
    header: Header
    hits: Hits
    def __init__(self, header: _Optional[_Union[Header, _Mapping]] = ..., hits: _Optional[_Union[Hits, _Mapping]] = ...) -> None: ...

class CountRequest(_message.Message):
    __slots__ = ("id", "index", "version", "coordinates", "dimensions", "p", "where", "radii")
    ID_FIELD_NUMBER: _ClassVar[int]
    INDEX_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    COORDINATES_FIELD_NUMBER: _ClassVar[int]
    DIMENSIONS_FIELD_NUMBER: _ClassVar[int]
    P_FIELD_NUMBER: _ClassVar[int]
    WHERE_FIELD_NUMBER: _ClassVar[int]
    RADII_FIELD_NUMBER: _ClassVar[int]
    id: str
    index: str
    version: str
    coordinates: _containers.RepeatedScalarFieldContainer[float]
    dimensions: int
    p: float
    where: _containers.RepeatedCompositeFieldContainer[Condition]
    radii: _containers.RepeatedScalarFieldContainer[float]
    def __init__(self, id: _Optional[str] = ..., index: _Optional[str] = ..., version: _Optional[str] = ..., coordinates: _Optional[_Iterable[float]] = ..., dimensions: _Optional[int] = ..., p: _Optional[float] = ..., where: _Optional[_Iterable[_Union[Condition, _Mapping]]] = ..., radii: _Optional[_Iterable[float]] = ...) -> None: ...

class CountResponse(_message.Message):
    __slots__ = ("header", "counts")
    HEADER_FIELD_NUMBER: _ClassVar[int]
    COUNTS_FIELD_NUMBER: _ClassVar[int]
    header: Header
    counts: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, header: _Optional[_Union[Header, _Mapping]] = ..., counts: _Optional[_Iterable[int]] = ...) -> None: ...

class BoxRequest(_message.Message):
    __slots__ = ("id", "index", "version", "where", "columns", "omit_labels", "low", "high")
    ID_FIELD_NUMBER: _ClassVar[int]
    INDEX_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    WHERE_FIELD_NUMBER: _ClassVar[int]
    COLUMNS_FIELD_NUMBER: _ClassVar[int]
    OMIT_LABELS_FIELD_NUMBER: _ClassVar[int]
    LOW_FIELD_NUMBER: _ClassVar[int]
    HIGH_FIELD_NUMBER: _ClassVar[int]
    id: str
    index: str
    version: str
    where: _containers.RepeatedCompositeFieldContainer[Condition]
    columns: _containers.RepeatedScalarFieldContainer[str]
    omit_labels: bool
    low: _containers.RepeatedScalarFieldContainer[float]
    high: _containers.RepeatedScalarFieldContainer[float]
    def __init__(self, id: _Optional[str] = ..., index: _Optional[str] = ..., version: _Optional[str] = ..., where: _Optional[_Iterable[_Union[Condition, _Mapping]]] = ..., columns: _Optional[_Iterable[str]] = ..., omit_labels: bool = ..., low: _Optional[_Iterable[float]] = ..., high: _Optional[_Iterable[float]] = ...) -> None: ...

class BoxResponse(_message.Message):
    __slots__ = ("header", "hits")
    HEADER_FIELD_NUMBER: _ClassVar[int]
    HITS_FIELD_NUMBER: _ClassVar[int]
    header: Header
    hits: Hits
    def __init__(self, header: _Optional[_Union[Header, _Mapping]] = ..., hits: _Optional[_Union[Hits, _Mapping]] = ...) -> None: ...

class NeighborsRequest(_message.Message):
    __slots__ = ("id", "index", "version", "k", "max_distance", "p", "where", "columns", "omit_labels", "rows")
    ID_FIELD_NUMBER: _ClassVar[int]
    INDEX_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    K_FIELD_NUMBER: _ClassVar[int]
    MAX_DISTANCE_FIELD_NUMBER: _ClassVar[int]
    P_FIELD_NUMBER: _ClassVar[int]
    WHERE_FIELD_NUMBER: _ClassVar[int]
    COLUMNS_FIELD_NUMBER: _ClassVar[int]
    OMIT_LABELS_FIELD_NUMBER: _ClassVar[int]
    ROWS_FIELD_NUMBER: _ClassVar[int]
    id: str
    index: str
    version: str
    k: int
    max_distance: float
    p: float
    where: _containers.RepeatedCompositeFieldContainer[Condition]
    columns: _containers.RepeatedScalarFieldContainer[str]
    omit_labels: bool
    rows: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, id: _Optional[str] = ..., index: _Optional[str] = ..., version: _Optional[str] = ..., k: _Optional[int] = ..., max_distance: _Optional[float] = ..., p: _Optional[float] = ..., where: _Optional[_Iterable[_Union[Condition, _Mapping]]] = ..., columns: _Optional[_Iterable[str]] = ..., omit_labels: bool = ..., rows: _Optional[_Iterable[int]] = ...) -> None: ...

class NeighborsResponse(_message.Message):
    __slots__ = ("header", "hits")
    HEADER_FIELD_NUMBER: _ClassVar[int]
    HITS_FIELD_NUMBER: _ClassVar[int]
    header: Header
    hits: Hits
    def __init__(self, header: _Optional[_Union[Header, _Mapping]] = ..., hits: _Optional[_Union[Hits, _Mapping]] = ...) -> None: ...

class TakeRequest(_message.Message):
    __slots__ = ("id", "index", "version", "columns", "rows")
    ID_FIELD_NUMBER: _ClassVar[int]
    INDEX_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    COLUMNS_FIELD_NUMBER: _ClassVar[int]
    ROWS_FIELD_NUMBER: _ClassVar[int]
    id: str
    index: str
    version: str
    columns: _containers.RepeatedScalarFieldContainer[str]
    rows: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, id: _Optional[str] = ..., index: _Optional[str] = ..., version: _Optional[str] = ..., columns: _Optional[_Iterable[str]] = ..., rows: _Optional[_Iterable[int]] = ...) -> None: ...

class TakeResponse(_message.Message):
    __slots__ = ("header", "columns")
    HEADER_FIELD_NUMBER: _ClassVar[int]
    COLUMNS_FIELD_NUMBER: _ClassVar[int]
    header: Header
    columns: _containers.RepeatedCompositeFieldContainer[Column]
    def __init__(self, header: _Optional[_Union[Header, _Mapping]] = ..., columns: _Optional[_Iterable[_Union[Column, _Mapping]]] = ...) -> None: ...

class GetRequest(_message.Message):
    __slots__ = ("id", "index", "version", "columns", "keys", "rows_only")
    ID_FIELD_NUMBER: _ClassVar[int]
    INDEX_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    COLUMNS_FIELD_NUMBER: _ClassVar[int]
    KEYS_FIELD_NUMBER: _ClassVar[int]
    ROWS_ONLY_FIELD_NUMBER: _ClassVar[int]
    id: str
    index: str
    version: str
    columns: _containers.RepeatedScalarFieldContainer[str]
    keys: _containers.RepeatedScalarFieldContainer[str]
    rows_only: bool
    def __init__(self, id: _Optional[str] = ..., index: _Optional[str] = ..., version: _Optional[str] = ..., columns: _Optional[_Iterable[str]] = ..., keys: _Optional[_Iterable[str]] = ..., rows_only: bool = ...) -> None: ...

class GetResponse(_message.Message):
    __slots__ = ("header", "columns", "rows")
    HEADER_FIELD_NUMBER: _ClassVar[int]
    COLUMNS_FIELD_NUMBER: _ClassVar[int]
    ROWS_FIELD_NUMBER: _ClassVar[int]
    header: Header
    columns: _containers.RepeatedCompositeFieldContainer[Column]
    rows: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, header: _Optional[_Union[Header, _Mapping]] = ..., columns: _Optional[_Iterable[_Union[Column, _Mapping]]] = ..., rows: _Optional[_Iterable[int]] = ...) -> None: ...

class ClassesRequest(_message.Message):
    __slots__ = ("id", "index", "version", "codes")
    ID_FIELD_NUMBER: _ClassVar[int]
    INDEX_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    CODES_FIELD_NUMBER: _ClassVar[int]
    id: str
    index: str
    version: str
    codes: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, id: _Optional[str] = ..., index: _Optional[str] = ..., version: _Optional[str] = ..., codes: _Optional[_Iterable[int]] = ...) -> None: ...

class ClassesResponse(_message.Message):
    __slots__ = ("header", "classes")
    HEADER_FIELD_NUMBER: _ClassVar[int]
    CLASSES_FIELD_NUMBER: _ClassVar[int]
    header: Header
    classes: Column
    def __init__(self, header: _Optional[_Union[Header, _Mapping]] = ..., classes: _Optional[_Union[Column, _Mapping]] = ...) -> None: ...
