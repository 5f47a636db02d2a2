"""What a new version changes that can break its callers, or silently change the meaning of their queries."""

from collections.abc import Iterator

from kdstore.interface.info import IndexInfo

_SETTINGS = {
    "coords": "coordinates",
    "metric": "metric",
    "p": "p",
    "period": "period",
    "scale": "scale",
    "label": "label",
    "key": "key",
}
_LONGEST = 300  # characters of one value


def breaking_changes(old: IndexInfo, new: IndexInfo) -> Iterator[str]:
    for field, title in _SETTINGS.items():
        before, after = getattr(old, field), getattr(new, field)
        if before != after and (field not in ("label", "key") or before is not None):
            yield f"its {title} changed from {before!r:.{_LONGEST}} to {after!r:.{_LONGEST}}"
    if lost := [name for name in old.columns if name not in new.kinds]:
        yield f"it lacks the columns {', '.join(map(repr, lost)):.{_LONGEST}}"
    kept = (name for name in old.stored_names if name in new.kinds)
    if retyped := [f"{name!r} is {new.kinds[name]}" for name in kept if new.kinds[name] != old.kinds[name]]:
        yield f"columns changed their type: {', '.join(retyped):.{_LONGEST}}"
