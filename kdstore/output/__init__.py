"""Writing results: `rows` lays them out as a table, and `writers` makes that bytes."""

OUTPUT_FORMATS = ("table", "csv", "jsonl", "json", "parquet")
