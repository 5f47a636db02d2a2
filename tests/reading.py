"""Reading a whole source into plain Python values."""

from types import SimpleNamespace

from kdstore.tables.source import open_source


def read(data, **options):
    """The source, its points and row numbers, and each stored column in its final type."""
    source = open_source(data, **options)
    batches = list(source.batches())
    names = [name for name in (source.label, *source.columns) if name is not None]
    return SimpleNamespace(
        source=source,
        points=[point for batch in batches for point in batch.points.tolist()],
        rows=[row for batch in batches if batch.rows is not None for row in batch.rows.tolist()],
        cells={
            name: [cell for batch in batches for cell in source.settle(name, batch.cells[name]).to_pylist()]
            for name in names
        },
    )
