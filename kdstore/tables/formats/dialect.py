"""How delimited text is laid out: its separator and decimal mark, its header, and where its data starts."""

import csv
import re
from collections import Counter
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from kdstore.errors import UsageError
from kdstore.tables.cells import MISSING, NUMBER_LIKE
from kdstore.tables.names import is_familiar
from kdstore.tables.options import DELIMITERS, ReadOptions

_COMMENT = re.compile(r"\s*(#+|%+|//)\s*")
_SPACED_DECIMAL_COMMAS = r" *-?\d+(,\d+)?( +-?\d+(,\d+)?)+\s*"
_is_number = re.compile(NUMBER_LIKE, re.IGNORECASE).fullmatch
_is_missing = re.compile(MISSING, re.IGNORECASE).fullmatch


class Record(NamedTuple):
    line: int  # from 0
    cells: list[str]  # stripped


@dataclass(frozen=True)
class Separator:
    mark: str
    quote: str | None
    runs: str = ""  # the characters of which any run is one separator
    padded: bool = False  # whether a space follows each mark

    def tidy(self, data: bytes) -> bytes:
        """Leave exactly one mark between cells, as Arrow's parser expects. Lines stay as they are."""
        if not self.runs and not self.padded:
            return data
        codes = np.frombuffer(b"\n" + data, np.uint8).copy()
        bare = ~np.logical_xor.accumulate(codes == ord(self.quote)) if self.quote else np.ones(len(codes), bool)
        if self.padded:
            return codes[~(bare & (codes == ord(" ")) & np.roll(codes == ord(self.mark), 1))][1:].tobytes()
        gap = bare & ((codes == ord(self.runs[0])) | (codes == ord(self.runs[-1])))
        end = (codes == ord("\n")) | (codes == ord("\r"))
        codes[gap] = ord(self.mark)
        keep = ~(gap & np.roll(gap | end, -1))
        codes, gap, end = codes[keep], gap[keep], end[keep]
        return codes[~(gap & np.roll(end, 1))][1:].tobytes()

    def split(self, line: str) -> list[str]:
        csv.field_size_limit(max(csv.field_size_limit(), len(line)))
        tidy = self.tidy(line.encode(errors="replace") + b"\n").decode().rstrip("\r\n")
        cells = next(csv.reader([tidy], delimiter=self.mark, quotechar=self.quote), [])
        return [cell.strip() for cell in cells]

    def is_open(self, line: str) -> bool:
        """Whether the text ends inside a quoted cell."""
        if not self.quote or self.quote not in line:
            return False
        mark, quote = re.escape(self.runs or self.mark), re.escape(self.quote)
        inside = f" ?{quote}(?:[^{quote}]|{quote}{quote})*+"
        cell = f"(?>{inside}{quote}|(?! ?{quote}))[^{mark}]*+"
        return bool(re.fullmatch(f"(?:{cell}[{mark}])*+{inside}", line))

    def records(self, lines: list[str], first: int) -> list[Record]:
        """Those that hold something."""
        records, pending, start = [], "", first
        for number, line in enumerate(lines[first:], first):
            pending += line
            if _COMMENT.match(pending) or not self.is_open(pending):
                records.append(Record(start, self.split(pending)))
                pending, start = "", number + 1
        if pending:
            records.append(Record(start, self.split(pending)))
        return [record for record in records if any(record.cells)]


@dataclass(frozen=True)
class Dialect:
    separator: Separator
    header: list[str] | None
    width: int
    start: int  # the lines above the data
    decimal: str = "."


def find_dialect(lines: list[str], name: str, options: ReadOptions) -> Dialect:
    """From a file's first lines."""
    first = options.skip_lines or 0
    mark = DELIMITERS.get(options.delimiter or "", options.delimiter)
    if told := re.fullmatch(r'"?sep=([ -~\t])"?\s*', "".join(lines[first : first + 1])):  # Excel's own hint
        mark, first = mark or told[1], first + 1
    separator = _separator(lines[first:], mark, None if options.quote == "none" else options.quote)
    records = separator.records(lines, first)
    if not records:
        return Dialect(separator, None, 0, len(lines))
    plain = [record for record in records if not _COMMENT.match(record.cells[0])] or records
    filled = [record for record in plain if any(map(_is_number, record.cells))] or plain
    width = Counter(len(record.cells) for record in filled).most_common(1)[0][0]
    header, start = _find_start(records, width, separator, lines, name, options)
    body = [record.cells for record in records if record.line >= start]
    if header is not None:
        header = _fitted(header, width, body)
    decimal = options.decimal or _decimal_mark(body, separator.mark, name)
    return Dialect(separator, header, len(header) if header else width, start, decimal)


def _separator(lines: list[str], mark: str | None, quote: str | None) -> Separator:
    filled = [line for line in lines if line.strip(" \t\r\n,;|")]
    plain = [line for line in filled if not _COMMENT.match(line)] or filled
    body = plain[len(plain) // 3 :] if len(plain) > 2 else plain  # a title says nothing about the table
    chosen = mark or _sniff(plain, body)
    if mark is None and body and all(re.fullmatch(_SPACED_DECIMAL_COMMAS, line) for line in body):
        chosen = " "
    if chosen == " ":
        return Separator(" ", quote, " \t")
    single = Separator(chosen, quote)
    if chosen == "\t" and mark is None:  # tabs that align columns come in runs, or mixed with spaces
        rows = [line for line in plain if "\t" in line]
        ways = (single, replace(single, runs="\t"), replace(single, runs=" \t"))
        return next((way for way in ways if len({len(way.split(row)) for row in rows}) == 1), single)
    bare = re.sub('"[^"]*"', '""', "".join(body))
    return replace(single, padded=0 < bare.count(chosen) == bare.count(chosen + " "))


def _sniff(lines: list[str], body: list[str]) -> str:
    """CleverCSV takes half a second to import, so it is asked only where there is a choice."""
    marks = [mark for mark in ",;\t|" if 2 * sum(mark in line for line in body) >= len(body)]
    if len(marks) < 2 or not lines:
        return marks[0] if marks else " " if any(" " in line.strip() for line in body) else ","
    import clevercsv

    sample = "\n".join(line[: 2**11].rstrip("\r\n").replace("\0", "") for line in lines[:50])
    found = clevercsv.Detector().detect(sample, delimiters=marks)
    return (found and found.delimiter) or marks[0]


def _find_start(
    records: list[Record], width: int, separator: Separator, lines: list[str], name: str, options: ReadOptions
) -> tuple[list[str] | None, int]:
    """(header, first line of data). Only lines that cannot be data are passed over."""
    full = [record.cells for record in records if len(record.cells) == width]
    numeric = [column for column in range(width) if _mostly_numbers([row[column] for row in full[len(full) // 2 :]])]

    def is_data(cells: list[str]) -> bool:
        if len(cells) != width or re.match(r"#+(\s|$)", cells[0]):
            return False
        return bool(numeric) and (
            _mostly_numbers([cells[column] for column in numeric])
            or (all(_is_missing(cells[column]) for column in numeric) and any(cells[column] for column in numeric))
        )

    def after(record: Record) -> int:
        return next((other.line for other in records if other.line > record.line), len(lines))

    count = next((count for count, record in enumerate(records) if is_data(record.cells)), len(records))
    above = [record for record in records[:count] if not _COMMENT.match(record.cells[0]) or record.cells[0] == "#"]
    above = [record for record in above if record.cells[0] != "#" or not separator.runs]
    if options.skip_lines is not None and options.header is not None:
        return (records[0].cells, after(records[0])) if options.header else (None, records[0].line)
    if options.header is not False:
        if header := _best_header(above if count < len(records) else above[:1], width, spaced=separator.mark == " "):
            return header.cells, after(header)
        if count and (comment := _COMMENT.match(line := lines[records[count - 1].line])):
            cells = separator.split(line[comment.end() :])
            wordy = separator.mark == " " or any(" " in cell for cell in cells)
            if len(cells) == width and (options.header or any(map(is_familiar, cells)) or not wordy):
                return cells, after(records[count - 1])
    rest = [record for record in above if _may_be_row(record.cells, width)] + records[count:]
    if rest and (options.header or (options.header is None and _is_numbered_header(rest, name))):
        return rest[0].cells, after(rest[0])
    return None, rest[0].line if rest else len(lines)


def _mostly_numbers(cells: list[str]) -> bool:
    numbers = sum(bool(_is_number(cell)) for cell in cells)
    return numbers > 0 and 2 * numbers >= sum(not _is_missing(cell) for cell in cells)


def _may_be_row(cells: list[str], width: int) -> bool:
    """A damaged first row is an error to report, not a title."""
    return _mostly_numbers(cells) or (len(cells) == width and all(cells))


def _best_header(above: list[Record], width: int, spaced: bool) -> Record | None:
    """Of the lines above the data, the one most like names: titles, group names and units have fewer."""

    def names(record: Record) -> int:
        return len({cell for cell in record.cells if cell and not _is_number(cell)})

    def familiar(record: Record) -> bool:
        return any(map(is_familiar, record.cells))

    named = [record for record in above if names(record) >= min(2, width) or familiar(record)]
    fitting = [record for record in named if len(record.cells) == width]
    if not fitting:  # then the rows do not suit their header, which is an error
        fitting = [record for record in named[-1:] if len(record.cells) > 1 and (familiar(record) or not spaced)]
        fitting = [record for record in fitting if record is above[-1] and not _mostly_numbers(record.cells)]
    # Among equals, the first after the last gap: what follows it is then checked as data, not passed over.
    gaps = {record.line: record.line - count for count, record in enumerate(above)}
    return max(fitting, key=lambda record: (familiar(record), names(record), gaps[record.line]), default=None)


def _is_numbered_header(records: list[Record], name: str) -> bool:
    """A header can pass for data: pandas calls columns 0, 1, 2, and people call them 2019, 2020."""
    cells, below = records[0].cells, [cell for record in records[1:] for cell in record.cells]
    numbers = [cell for cell in cells if _is_number(cell)]
    counting = len(numbers) > 1 and numbers == [str(number) for number in range(len(numbers))]
    if counting and not cells[0]:
        return True
    titled = any(len(cell) > 2 and is_familiar(cell) and cell not in below for cell in cells)
    if below and all(map(str.isdecimal, numbers)) and (titled or (counting and all("." in c for c in below[:2]))):
        raise UsageError(f"{name}, line {records[0].line + 1} may be a header or data; give --header or --no-header")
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


def _decimal_mark(body: list[list[str]], mark: str, name: str) -> str:
    numbers = [cell for cells in body for cell in cells if _is_number(cell)]
    commas = [cell for cell in numbers if re.search(r",\d+([eE].*)?$", cell)]
    if len(commas) <= sum("." in cell for cell in numbers) - sum("." in cell for cell in commas):
        return "."
    if mark != ";" and all(re.fullmatch(r"[-+]?[1-9]\d{0,2}(,\d{3})+", cell) for cell in commas):
        raise UsageError(
            f"{name}: the comma in {commas[0]!r} may mark decimals or thousands; "
            "give --decimal , or save the numbers without thousands separators"
        )
    return ","
