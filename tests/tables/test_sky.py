"""Catalogues, and the ways in which they write angles."""

import gzip
import sys

import astropy.units as u
import numpy as np
import pytest
from astropy.coordinates import SkyCoord
from astropy.table import MaskedColumn, QTable, Table

from kdstore.errors import DataError, KdstoreError
from reading import read

STARS = SkyCoord([2.1127, 101.2871, 359.9], [27.7177, -16.7161, -0.25], unit="deg")
DEGREES = np.column_stack([STARS.ra.deg, STARS.dec.deg])


def catalogue(ra_unit, dec_unit):
    count = MaskedColumn([3, 0, 5], mask=[False, True, False])
    return Table({"name": ["a b", "007", "c"], "RA": STARS.ra.to(ra_unit), "DEC": STARS.dec.to(dec_unit), "n": count})


@pytest.mark.parametrize("units", [("deg", "deg"), ("rad", "rad"), ("arcsec", "arcmin"), ("hourangle", "deg")])
@pytest.mark.parametrize("name", ["t.fits", "t.fits.gz", "t.ecsv", None])
def test_declared_units(tmp_path, units, name):
    data = catalogue(*units)
    if name:
        if units[0] == "hourangle" and "fits" in name:  # which the standard lacks, and catalogues write so
            data["RA"].unit = "h"
        data.write(tmp_path / name)
    table = read(tmp_path / name if name else data)
    np.testing.assert_allclose(table.points, DEGREES, rtol=1e-13)
    assert (table.source.metric, table.cells) == ("sky", {"name": ["a b", "007", "c"], "n": [3, None, 5]})


def test_a_table_of_quantities_and_coordinates():
    np.testing.assert_allclose(read(QTable({"at": STARS, "flux": [1, 2, 3] * u.Jy})).points, DEGREES)


@pytest.mark.parametrize("separator", [":", " ", None])
def test_sexagesimal_angles_agree_with_astropy(saved, separator):
    options = {"precision": 6, "pad": True} | ({"sep": separator} if separator else {})
    ras, decs = STARS.ra.to_string("hour", **options), STARS.dec.to_string(alwayssign=True, **options)
    table = read(saved("name,ra,dec\n" + "".join(f"s,{ra},{dec}\n" for ra, dec in zip(ras, decs, strict=True))))
    np.testing.assert_allclose(table.points, DEGREES, atol=1e-8)


def test_sexagesimal_degrees_are_offered_where_hours_cannot_be(saved):
    path = saved("ra,dec\n101:17:13.6,-16:42:58\n200:00:00,-00:30:00\n")
    with pytest.raises(DataError) as stop:
        read(path)
    assert stop.value.choices == ({"angle_unit": "degrees"},)
    np.testing.assert_allclose(
        read(path, angle_unit="degrees").points, [[101.28711, -16.71611], [200, -0.5]], atol=1e-5
    )


def test_sixty_minutes_are_no_angle(saved):
    with pytest.raises(DataError, match="line 3, column 1"):
        read(saved("ra,dec\n06:45:08,-16:42:58\n06:61:00,+01:00:00\n07:00:00,+01:00:00\n"))


def test_a_name_can_give_the_unit(saved):
    np.testing.assert_allclose(read(saved("ra_rad,dec_rad\n3.14159265359,-0.5\n")).points, [[180, -28.64788976]])
    assert read(saved("RA (hours),Dec (deg)\n6,20\n")).points == [[90, 20]]


def test_the_extra_is_named(saved, monkeypatch):
    monkeypatch.setitem(sys.modules, "astropy.io.fits", None)
    with pytest.raises(KdstoreError, match="'sky' extra"):
        read(saved(gzip.compress(b"SIMPLE  =                    T"), "download"))
