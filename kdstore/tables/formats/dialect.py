"""How delimited text is laid out: its separator, its header, and where its data starts."""

import re
from collections import Counter
from dataclasses import dataclass, replace

from kdstore.errors import AmbiguousInputError
from kdstore.tables.cells import MISSING, NUMBER_LIKE
from kdstore.tables.formats.separator import Record, Separator
from kdstore.tables.names import is_familiar
from kdstore.tables.options import DELIMITERS, ReadOptions
from kdstore.tables.sexagesimal import SEXAGESIMAL

COMMENT = re.compile(r"\s*(#+|%+|//)\s*")
SURE_COMMENT = re.compile(r"\s*(#+|%+)(\s|$)")  # unlike #f00, which may be a row's first cell
_SPACED_DECIMAL_COMMAS = r" *-?\d+(,\d+)?( +-?\d+(,\d+)?)+\s*"
is_value = re.compile(rf"(?i:{NUMBER_LIKE}|(srid=\d+;)?point *z? *\(.*)|(?=.*\d\D+\d){SEXAGESIMAL}").fullmatch
_is_missing = re.compile(MISSING, re.IGNORECASE).fullmatch


@dataclass(frozen=True)
class Dialect:
    separator: Separator
    header: list[str] | None
    width: int
    start: int  # the lines above the data


def find_dialect(lines: list[str], name: str, options: ReadOptions) -> Dialect:
    """From a file's first lines."""
    first = options.skip_lines or 0
    mark = DELIMITERS.get(options.delimiter or "", options.delimiter)
    if told := re.fullmatch(r'"?sep=([ -~\t])"?\s*', "".join(lines[first : first + 1])):  # Excel's own hint
        mark, first = mark or told[1], first + 1
    separator = _separator(lines[first:], mark, None if options.quote == "none" else options.quote or '"')
    records = list(separator.records(lines, first))
    if not records:
        return Dialect(separator, None, 0, len(lines))
    plain = [record for record in records if not COMMENT.match(record.cells[0])] or records
    filled = [record for record in plain if any(map(is_value, record.cells))] or plain
    width = Counter(len(record.cells) for record in filled).most_common(1)[0][0]
    if options.skip_lines is not None and options.header is not None:
        header, start = (records[0].cells, records[0].end) if options.header else (None, records[0].line)
    else:
        header, start = _find_start(records, width, separator, lines, name, options.header)
    if header is not None:
        header = _fitted(header, width, [record.cells for record in records if record.line >= start])
    return Dialect(separator, header, len(header) if header else width, start)


def _separator(lines: list[str], mark: str | None, quote: str | None) -> Separator:
    filled = [line for line in lines if line.strip(" \t\r\n,;|")]
    plain = [line for line in filled if not COMMENT.match(line)] or filled
    body = plain[len(plain) // 3 :] if len(plain) > 2 else plain  # a title says nothing about the table
    chosen = mark or _sniff(plain, body)
    if chosen == " " or (mark is None and body and all(re.fullmatch(_SPACED_DECIMAL_COMMAS, line) for line in body)):
        return Separator(" ", quote, " \t")
    single = Separator(chosen, quote)
    if chosen == "\t" and mark is None:  # tabs that align columns come in runs, or mixed with spaces
        rows = [line for line in plain if "\t" in line]
        ways = (single, replace(single, runs="\t"), replace(single, runs=" \t"))
        return next((way for way in ways if len({len(way.split(row)) for row in rows}) == 1), single)
    bare = re.sub('"[^"]*"', '""', "".join(body))
    return replace(single, padded=bare.count(chosen + " ") > 0.95 * bare.count(chosen))


def _sniff(lines: list[str], body: list[str]) -> str:
    """CleverCSV takes half a second to import, so it is asked only where there is a choice."""
    marks = [mark for mark in ",;\t|^" if 2 * sum(mark in line for line in body) >= len(body)]
    if len(marks) < 2 or not lines:
        return marks[0] if marks else " " if any(" " in line.strip() for line in body) else ","
    import clevercsv

    sample = "\n".join(line[: 2**11].rstrip("\r\n").replace("\0", "") for line in lines[:50])
    found = clevercsv.Detector().detect(sample, delimiters=marks)
    return (found and found.delimiter) or marks[0]


def _find_start(
    records: list[Record], width: int, separator: Separator, lines: list[str], name: str, has_header: bool | None
) -> tuple[list[str] | None, int]:
    """(header, first line of data). A line is passed over only if it is above the header or cannot be a row."""
    full = [record.cells for record in records if len(record.cells) == width]
    numeric = [column for column in range(width) if _mostly_values([row[column] for row in full[len(full) // 2 :]])]

    def measured(record: Record) -> list[str]:
        return [record.cells[column] for column in numeric] if len(record.cells) == width else record.cells

    def fits_a_row(record: Record) -> bool:
        """Whether it has numbers or gaps, and not words, where the rows have numbers."""
        cells = measured(record)
        fitting = len(record.cells) == width and not SURE_COMMENT.match(lines[record.line])
        return fitting and bool(cells) and (_mostly_values(cells) or all(map(_is_missing, cells)))

    # A title that a spreadsheet has padded fits a row too, so only a number shows for sure that the data has begun.
    count = next(
        (n for n, record in enumerate(records) if fits_a_row(record) and any(map(is_value, measured(record)))), None
    )
    above = [
        each
        for each in records[:count]
        if not COMMENT.match(each.cells[0]) or (each.cells[0] == "#" and not separator.runs)
    ]
    if has_header is not False:
        wordy = [record for record in above if not fits_a_row(record)]
        if header := _best_header(wordy[:1] if count is None else wordy, width, spaced=separator.mark == " "):
            return header.cells, header.end
        if count and (comment := COMMENT.match(line := lines[records[count - 1].line])):
            cells = separator.split(line[comment.end() :])
            is_prose = separator.mark == " " or any(" " in cell for cell in cells)
            if len(cells) == width and (has_header or any(map(is_familiar, cells)) or not is_prose):
                return cells, records[count - 1].end
    # A damaged first row is an error to report, not a title.
    damaged = [r for r in above if fits_a_row(r) or _mostly_values(r.cells) or (len(r.cells) == width and all(r.cells))]
    rest = damaged + (records[count:] if count is not None else [])
    if rest and (has_header or (has_header is None and _is_numbered_header(rest, name))):
        return rest[0].cells, rest[0].end
    return None, rest[0].line if rest else len(lines)


def _mostly_values(cells: list[str]) -> bool:
    values = sum(bool(is_value(cell)) for cell in cells)
    return values > 0 and 2 * values >= sum(not _is_missing(cell) for cell in cells)


def _best_header(above: list[Record], width: int, spaced: bool) -> Record | None:
    """Of the lines above the data, the one most like names: titles, group names and units have fewer."""

    def names(record: Record) -> int:
        return len({cell for cell in record.cells if cell and not is_value(cell)})

    def familiar(record: Record) -> bool:
        return any(map(is_familiar, record.cells))

    named = [record for record in above if names(record) >= min(2, width) or familiar(record)]
    fitting = [record for record in named if len(record.cells) == width]
    if not fitting:  # then the rows do not suit their header, which is an error
        fitting = [record for record in named[-1:] if len(record.cells) > 1 and (familiar(record) or not spaced)]
        fitting = [record for record in fitting if record is above[-1] and not _mostly_values(record.cells)]
    fitting = [record for record in fitting if 2 * names(record) >= max(map(names, fitting))]
    # Among equals, the first after the last gap: what follows it is then checked as data, not passed over.
    gaps = {record.line: record.line - count for count, record in enumerate(above)}
    return max(fitting, key=lambda record: (familiar(record), names(record), gaps[record.line]), default=None)


def _is_numbered_header(records: list[Record], name: str) -> bool:
    """A header can pass for data: pandas calls columns 0, 1, 2, and people call them 2019, 2020."""
    cells, below = records[0].cells, [cell for record in records[1:] for cell in record.cells]
    numbers = [cell for cell in cells if is_value(cell)]
    counting = len(numbers) > 1 and numbers == [str(number) for number in range(len(numbers))]
    if counting and not cells[0]:
        return True
    titled = numbers and any(len(cell) > 2 and is_familiar(cell) and cell not in below for cell in cells)
    if below and all(map(str.isdecimal, numbers)) and (titled or (counting and all("." in c for c in below[:2]))):
        error = AmbiguousInputError(f"{name}, line {records[0].line + 1} may be a header or data.")
        raise error.offering({"header": True}, {"header": False})
    return False


def _fitted(header: list[str], width: int, body: list[list[str]]) -> list[str]:
    """The header, allowing for a separator that ends only it or only the rows, and for R's unnamed row names."""
    if len(header) > width and not any(header[width:]):
        return header[:width]
    if len(header) < width and not any(cell for cells in body for cell in cells[len(header) :]):
        return header + [""] * (width - len(header))
    if len(header) == width - 1 and len(body) > 2 and all(row[0] == str(n) for n, row in enumerate(body, 1)):
        return ["", *header]
    return header
