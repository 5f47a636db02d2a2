"""Writing results: `rows` lays them out as a table, and `writers` turns a table into bytes."""

OUTPUT_FORMATS = ("table", "csv", "jsonl", "json", "parquet")
