"""The classes of the whole set, so that each shard need hold only its own.

The class table is an ordinary index with a row for each class of each shard, in order, labelled with that class.
Its classes are therefore the set's, and its labels turn a shard's codes into the set's.
"""

from collections.abc import Iterator

import numpy as np

from kdstore.base.arrays import Ints, offsets_of
from kdstore.interface.source import Batch, Source
from kdstore.shards.shard import Shard


def class_starts(shards: list[Shard]) -> Ints:
    """Each shard's first row in the class table."""
    return offsets_of(np.array([shard.index.info.class_count for shard in shards]))


class ShardClasses(Source):
    coords, dtype, label = ("shard",), "float32", "class"

    def __init__(self, shards: list[Shard]) -> None:
        self._shards, self.classes_as_text = shards, shards[0].index.info.classes_as_text
        self.expected_rows = self.row_count = int(class_starts(shards)[-1])

    def batches(self) -> Iterator[Batch]:
        for number, shard in enumerate(self._shards):
            for classes in shard.index.first_classes(shard.index.info.class_count):
                yield Batch(np.full((len(classes), 1), number), {"class": classes.to_arrow()})
