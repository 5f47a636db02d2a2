"""Telling a file's format from its first bytes and its name."""

import re
import zipfile
from pathlib import Path
from typing import IO

from kdstore.errors import DataError
from kdstore.tables.formats.text import marked_encoding
from kdstore.tables.options import INPUT_FORMATS
from kdstore.tables.streams import COMPRESSED_SUFFIXES

HEAD_BYTES = 2**18
ZIP = "zip"  # which holds one of several formats
HDF5_SIGNATURE = rb"\x89HDF"

_COMMENTS = rb"(\s*+[#%][^\r\n]*+)*+\s*+"
SIGNATURES = {
    "parquet": rb"PAR1\x15",
    "npy": rb"\x93NUMPY",
    ZIP: rb"PK\x03\x04",
    "xlsx": rb"\xd0\xcf\x11\xe0",
    "hdf5": HDF5_SIGNATURE,
    "las": rb"LASF.{20}\x01",
    "ply": rb"ply\s+format",
    "pcd": _COMMENTS + rb"(VERSION [\d.]+\s+)?FIELDS [^\n]*\s+SIZE ",
    "gpkg": rb"SQLite format 3\x00.{52}GP",
    "shapefile": rb"\x00\x00\x27\x0a.{24}\xe8\x03",
    "fits": rb"SIMPLE  = +T",
    "ecsv": rb"# %ECSV",
    "arff": _COMMENTS + rb"(?i:@relation)\s",
    "json": rb'[\s\x1e\[]*\{\s*"',
}
_SUFFIXES = {f".{name}": name for name in INPUT_FORMATS}
_SUFFIXES |= {".ndjson": "jsonl", ".h5": "hdf5", ".laz": "las", ".shp": "shapefile", ".fit": "fits"}
_SUFFIXES |= dict.fromkeys((".xyzn", ".xyzrgb"), "xyz")

# Each format that is not read, with its signature if it has one, and its suffixes.
_UNREAD = {
    "XML or HTML, such as KML, GPX or VOTable": (rb"\s*<(\?xml|!DOCTYPE|html|kml|gpx|VOTABLE)", ".kml .kmz .gpx .vot"),
    "a mesh in OBJ, STL, OFF or glTF form": (
        _COMMENTS + rb"(mtllib |solid[^,;\n]*\s+facet|[CN]*OFF\s+\d|glTF|v( +\S+){3}\s.*\nf )",
        ".obj .stl .off .glb .gltf",
    ),
    "an E57 scan": (rb"ASTM-E57", ".e57"),
    "a NetCDF file": (rb"CDF[\x01\x02\x05]", ""),
    "an Arrow or Feather file": (rb"ARROW1\x00|FEA1", ".arrow .feather"),
    "a FlatGeobuf file": (rb"fgb\x03", ".fgb"),
    "an SQLite database": (rb"SQLite format 3\x00", ""),
    "a part of a Shapefile; give its .shp file": (b"", ".dbf .shx .prj"),
    "a file of MATLAB, R, Stata, SPSS or SAS": (
        rb"MATLAB \d|RD[XA]\d\n|X\n\x00|<stata_dta>|\$FL2",
        ".rds .dta .sas7bdat",
    ),
    "a Python pickle": (rb"\x80[\x02-\x05]", ".pkl .pickle"),
    "a PDF file or a picture": (rb"%PDF-|\x89PNG|\xff\xd8\xff|II\*\x00|MM\x00\*|GIF8[79]a", ""),
    "an archive in Zstandard, 7z, RAR or tar form; unpack it": (
        rb"\x28\xb5\x2f\xfd|7z\xbc\xaf|Rar!\x1a|.{257}ustar[ \x00]",
        "",
    ),
}
_MOST_ZEROS = 0.05  # as a share of the bytes of a text


def recognise(head: bytes, path: Path | None, name: str, encoding: str | None) -> str:
    """One of INPUT_FORMATS, or ZIP."""
    encoding = encoding or marked_encoding(head)
    is_wide = len("a".encode(encoding)) > 1 and not encoding.lower().endswith("sig")
    head = (head.decode(encoding, "replace").encode() if is_wide else head).removeprefix("\ufeff".encode())
    suffixes = [each for each in map(str.lower, path.suffixes if path else ()) if each not in COMPRESSED_SUFFIXES]
    suffix = suffixes[-1] if suffixes else ""
    signed = next((kind for kind, signature in SIGNATURES.items() if re.match(signature, head, re.DOTALL)), None)
    if signed == "json" or (signed is None and suffix in (".json", ".geojson")):
        # Objects that follow each other without a comma are lines.
        named_so = _SUFFIXES.get(suffix) == "jsonl" and not head.lstrip().startswith(b"[")
        return "jsonl" if named_so or re.search(rb"\}[ \r]*\n[\s\x1e]*\{", head) else "json"
    if signed is not None and suffix != ".shx":
        return signed
    for what, (signature, own_suffixes) in _UNREAD.items():
        if suffix in own_suffixes.split() or (signature and re.match(signature, head, re.DOTALL)):
            raise _not_read(name, what)
    kind = _SUFFIXES.get(suffix, "csv")
    if kind == "csv" and head.count(0) > max(_MOST_ZEROS * len(head), 1):
        raise _not_read(name, "a binary file, or else UTF-16 text that needs `encoding='utf-16-le'`")
    return kind


def recognise_zip(stream: IO[bytes], name: str) -> str:
    with zipfile.ZipFile(stream) as archive:
        members = [member.lower() for member in archive.namelist()]
    stream.seek(0)
    if any(member.endswith(".npy") for member in members):
        return "npz"
    if any(member.startswith("xl/") or member == "content.xml" for member in members):
        return "xlsx"
    if any(member.endswith(".shp") for member in members):
        return "shapefile"
    raise _not_read(name, "a ZIP archive; unpack it")


def _not_read(name: str, what: str) -> DataError:
    return DataError(f"{name} is in a format that kdstore does not read: it is {what}")
