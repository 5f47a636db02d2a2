"""k-NN against the fastest peer for each data set, at one thread and at two."""

import argparse
import statistics
from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

import kdstore
from bench import peers
from bench.datasets import CASES, Case
from bench.timing import duration, machine, print_table, race

THREADS = (1, 2)


class Lap(NamedTuple):
    own: float  # seconds a query
    peer: str
    theirs: float

    @property
    def ratio(self) -> float:
        return self.theirs / self.own


def measure(case: Case) -> Iterator[tuple[int, list[Lap]]]:
    if (made := case.make()) is None:
        return
    points, queries = made
    index, own = kdstore.build(points), queries is None
    queries = points if own else queries  # a peer finds the point itself, so it is asked for one more
    expected = {k + own: index.query(queries, k + own)[0] for k in case.ks}
    rivals = peers.fastest(points, queries, expected)
    for k in case.ks:
        ours = partial(index.neighbors, k) if own else partial(index.query, queries, k)
        np.testing.assert_array_equal(ours()[0], expected[k + own][:, own:])
        laps = []
        for threads in THREADS:
            calls = {peer.name: partial(peer.search, tree, queries, k + own, threads) for peer, tree in rivals[k + own]}
            with peers.limited_to(threads):
                for peer, _ in rivals[k + own]:
                    assert peer.scans or peers.agrees(peer, calls[peer.name](), expected[k + own], points)
                times = race({"kdstore": partial(ours, threads=threads), **calls}, rounds=7)
            name = min(calls, key=times.__getitem__)
            laps.append(Lap(times["kdstore"] / len(queries), name, times[name] / len(queries)))
        yield k, laps


def draw(results: dict[str, list[Lap]], path: str) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(8, 1.2 + 0.26 * len(results)), layout="constrained")
    axes, places = figure.subplots(), np.arange(len(results))
    for column, (label, colour) in enumerate((("one thread", "#1f6fb2"), ("two threads", "#f0a030"))):
        axes.barh(
            places + 0.4 * column - 0.2,
            [laps[column].ratio for laps in results.values()],
            0.4,
            color=colour,
            label=label,
        )
    axes.axvline(1, color="black", linewidth=1)
    axes.set(yticks=places, yticklabels=list(results), ylim=(len(results) - 0.4, -0.6), xlabel="times the fastest peer")
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False)
    figure.savefig(path, dpi=100)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="run only the data sets whose names contain one of these")
    parser.add_argument("--chart", metavar="PNG")
    options = parser.parse_args()
    results: dict[str, list[Lap]] = {}

    def rows() -> Iterator[list[Any]]:
        for case in CASES:
            for k, laps in measure(case) if any(name in case.name for name in options.names or [""]) else ():
                results[f"{case.name}, k={k}"] = laps
                cells = (
                    (duration(lap.own), f"{lap.peer} {duration(lap.theirs)}", f"**{lap.ratio:.1f}**") for lap in laps
                )
                yield [case.name, k, *(cell for lap in cells for cell in lap), f"{laps[0].own / laps[1].own:.2f}"]
        means = (statistics.geometric_mean(lap.ratio for lap in laps) for laps in zip(*results.values(), strict=True))
        yield ["geometric mean", "", *(cell for mean in means for cell in ("", "", f"**{mean:.1f}**")), ""]

    print(machine())
    columns = ["1 thread", "fastest peer", "ratio", "2 threads", "fastest peer", "ratio"]
    print_table(["data", "k", *columns, "2 threads / 1"], rows())
    if options.chart:
        draw(results, options.chart)


if __name__ == "__main__":
    main()
