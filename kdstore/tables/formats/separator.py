"""How a line of delimited text falls into cells."""

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np


class Record(NamedTuple):
    line: int  # from 0
    end: int  # the line after its last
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
            marks = codes == ord(self.mark)
            after_quote = np.roll(codes == ord(self.quote or "\n"), 1)
            padding = bare & (codes == ord(" ")) & (np.roll(marks, 1) | (after_quote & np.roll(marks, -1)))
            return codes[~padding][1:].tobytes()
        gap = bare & ((codes == ord(self.runs[0])) | (codes == ord(self.runs[-1])))
        end = (codes == ord("\n")) | (codes == ord("\r"))
        codes[gap] = ord(self.mark)
        keep = ~(gap & np.roll(gap | end, -1))
        codes, gap, end = codes[keep], gap[keep], end[keep]
        return codes[~(gap & np.roll(end, 1))][1:].tobytes()

    def records(self, lines: list[str], first: int = 0) -> Iterator[Record]:
        """Those that hold something. A line whose quotes are not sound is split as if it had none."""
        csv.field_size_limit(max(csv.field_size_limit(), sum(map(len, lines))))
        tidy = [self.tidy(line.encode(errors="replace") + b"\n").decode().rstrip("\r\n") + "\n" for line in lines]
        while first < len(lines):
            rest = (tidy[number] for number in range(first, len(lines)))
            reader = csv.reader(rest, delimiter=self.mark, quotechar=self.quote, strict=True)
            try:
                cells, end = next(reader), first + reader.line_num
            except csv.Error:
                cells, end = [cell.strip().strip(self.quote) for cell in tidy[first].split(self.mark)], first + 1
            if any(cells := [cell.strip() for cell in cells]):
                yield Record(first, end, cells)
            first = end

    def split(self, line: str) -> list[str]:
        return next((record.cells for record in self.records([line])), [])

    def sound_rows(self, possessive: str = "") -> str:
        """A pattern for tidy rows in which every quote that opens a cell also closes it, just before a separator."""
        assert self.quote
        mark, quote, all_ = re.escape(self.mark), re.escape(self.quote), f"*{possessive}"
        blanks = "" if self.mark == " " else f" {all_}"
        cell = (
            rf"(?:{quote}(?:[^{quote}]|{quote}{quote}){all_}{quote}{blanks}|[^{quote}{mark}\r\n][^{mark}\r\n]{all_})?"
        )
        return rf"(?:{cell}[{mark}\r\n]){all_}"
