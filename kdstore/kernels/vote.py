"""Decision rules over (m, k) neighbours. A neighbour without a class or a value has no say."""

import numpy as np

from kdstore.base.arrays import Array, Floats, Ints
from kdstore.kernels.jit import at, inline, kernel

EXACT_MATCH = 1e-300  # a distance so small that a sum of its inverses could overflow
RANK_BITS = 29  # of a ballot, for its neighbour's rank; a result holds under 2^29 neighbours
SHORT_SORT = 24  # ballots that need no gap
RANK_MASK = 2**RANK_BITS - 1


@inline
def weight(distance: float, nearest: float, by_distance: bool) -> float:
    """By distance: 1 / distance, unless there are exact matches, which then alone vote."""
    if not by_distance:
        return 1.0
    return 1 / distance if nearest > EXACT_MATCH else 1.0 if distance == nearest else 0.0


@inline
def sort_ballots(ballots: Ints) -> None:
    """Shell's sort, which for a few ballots is an insertion sort."""
    gap = 1
    while SHORT_SORT * gap < len(ballots):
        gap = 3 * gap + 1
    while gap:
        for unsorted in range(gap, len(ballots)):
            ballot, place = ballots[at(unsorted)], unsorted
            while place >= gap and ballots[at(place - gap)] > ballot:
                ballots[at(place)] = ballots[at(place - gap)]
                place -= gap
            ballots[at(place)] = ballot
        gap //= 3


@kernel
def count_votes(
    distances: Floats,
    codes: Ints,
    by_distance: bool,
    nearest_wins: bool,
    winners: Ints,
    probability: Floats,
    offsets: Ints,
    voted: Ints,
    shares: Floats,
) -> int:
    """`codes` is flat. `voted` and `shares` have room for every neighbour. Returns how much of them is used."""
    first, k = 0, distances.shape[1]
    offsets[0] = 0
    for query in range(len(distances)):
        # A ballot is a code and then its neighbour's rank. They are sorted in the room that their count will take.
        row, nearest = voted[first : first + k], np.inf
        for rank in range(k):
            row[at(rank)] = codes[at(query * k + rank)] << RANK_BITS | rank
            if codes[at(query * k + rank)] >= 0:
                nearest = min(nearest, distances[at(query), at(rank)])
        sort_ballots(row)
        end, total, most, winner, winner_rank = first, 0.0, 0.0, -1, 0
        code, code_rank, share = -1, 0, 0.0
        for ballot in row:
            say = weight(distances[at(query), at(ballot & RANK_MASK)], nearest, by_distance)
            if ballot < 0 or say == 0:
                continue
            if ballot >> RANK_BITS != code:
                code, code_rank, share, end = ballot >> RANK_BITS, ballot & RANK_MASK, 0.0, end + 1
            share, total = share + say, total + say
            voted[at(end - 1)], shares[at(end - 1)] = code, share
            if share > most or (nearest_wins and share == most and code_rank < winner_rank):
                most, winner, winner_rank = share, code, code_rank
        for place in range(first, end):
            shares[at(place)] /= total
        winners[at(query)], probability[at(query)] = winner, most / total if end > first else 0.0
        offsets[at(query + 1)] = first = end
    return first


@kernel
def average(distances: Floats, values: Floats, known: Array, power: float, means: Floats) -> None:
    """`values` and `known` are flat, and `known` is empty if every value is. A value weighs distance^-power."""
    k = distances.shape[1]
    for query in range(len(distances)):
        total, weights, nearest = 0.0, 0.0, np.inf
        for rank in range(k):
            if not len(known) or known[query * k + rank]:
                nearest = min(nearest, distances[query, rank])
                say = weight(distances[query, rank], nearest, power > 0)
                if power != 1 and power > 0 and nearest > EXACT_MATCH:
                    say = (nearest * say) ** power  # as a share of the nearest's, so that it cannot overflow
                if say > 0:
                    total, weights = total + say * values[query * k + rank], weights + say
        means[query] = total / weights if weights > 0 else np.nan
