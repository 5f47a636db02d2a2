"""The engine's stated limits and the choices that options take. Imports nothing, so `--help` may use it."""

MAX_DIMENSIONS = 4096
MAX_FILE_POINTS = 2**32 - 1  # per file; a shard set has no such limit
MAX_SHARDS = 1024
MAX_LEAF_SIZE = 2**20
MAX_STORED_K = 2**20  # as many as a server finds
MAX_FILTER_DEPTH = 16
MAX_RESULTS = 2**28  # neighbours in one in-memory result: 4 GiB of distances and rows

LARGEST_COORDINATE = 1e150  # so that no sum of 4,096 squared gaps overflows
SMALLEST_DATA = 1e-135  # if every coordinate is smaller, squared gaps vanish and all points tie

DEFAULT_LEAF_SIZE = 32
DEFAULT_VOTERS = 5  # k for a vote or a mean
PIECE_HITS = 2**20  # hits in one piece of a streamed result

SCALES = ("standard", "minmax")
SPLITS = ("spread", "variance", "cycle")
WEIGHTS = ("uniform", "distance")
TIES = ("lowest", "nearest")
ALGORITHMS = ("auto", "tree", "brute")
