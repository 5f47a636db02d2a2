"""A shard set: space cut into cells, each an ordinary index file, that answer together as one."""
