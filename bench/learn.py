"""Predicting and tuning against scikit-learn's fastest algorithm for each data set, at one thread and at two."""

import argparse
from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from sklearn import neighbors
from sklearn.model_selection import GridSearchCV, PredefinedSplit

import kdstore
from bench import datasets, peers
from bench.timing import data_file, duration, machine, print_table, race, timed
from kdstore.learn.folds import assign_folds
from kdstore.learn.tune import tune
from kdstore.sklearn import KNeighborsClassifier

THREADS = (1, 2)
K, MAX_K, FOLDS = 5, 25, 5


class Task(NamedTuple):
    name: str
    points: Any
    labels: Any  # class codes, on which scikit-learn votes faster than on text
    queries: Any


def from_file(name: str, made: tuple[Any, Any] | None, file: str, label: int) -> Task | None:
    if made is None or not (path := data_file(file)):
        return None
    labels = np.loadtxt(path, str, delimiter=",", usecols=label)[: len(made[0])]
    return Task(name, made[0], np.unique(labels, return_inverse=True)[1], made[1])


def noisy_bands(name: str, count: int) -> Task:
    points, queries = datasets.uniform(count, 3, 200_000)
    noise = np.random.default_rng(1).normal(0, 0.5, count)
    return Task(name, points, (3 * points.sum(axis=1) + noise).astype(int) % 10, queries)


def fastest_algorithm(task: Task, k: int, threads: int) -> str:
    """A scan of millions of points is tried on a few queries only, and a tree on enough to fill its threads."""

    def seconds_each(algorithm: str) -> float:
        model = neighbors.KNeighborsClassifier(k, algorithm=algorithm, n_jobs=threads).fit(task.points, task.labels)
        some = task.queries[: 256 if algorithm == "brute" and len(task.points) > 10**5 else 2000]
        return race({algorithm: partial(model.predict, some)}, rounds=2)[algorithm] / len(some)

    return min(("kd_tree", "ball_tree", "brute"), key=seconds_each)


def predicting(task: Task, threads: int) -> tuple[float, str, float]:
    algorithm = fastest_algorithm(task, K, threads)
    ours = KNeighborsClassifier(K, n_jobs=threads).fit(task.points, task.labels)
    theirs = neighbors.KNeighborsClassifier(K, algorithm=algorithm, n_jobs=threads).fit(task.points, task.labels)
    distances, _ = ours.kneighbors(task.queries, K + 1)
    untied = task.queries[distances[:, -2] < distances[:, -1]]  # scikit-learn breaks ties as it pleases
    np.testing.assert_array_equal(ours.predict(untied), theirs.predict(untied))
    own, other = race({model: partial(model.predict, task.queries) for model in (ours, theirs)}).values()
    return own, algorithm, other


def tuning(task: Task, threads: int) -> tuple[float, str, float]:
    """Both start from the arrays and use the same folds. GridSearchCV is slow enough to be timed once."""

    def ours() -> list[float]:
        index = kdstore.build(task.points, labels=task.labels, threads=threads)
        return tune(index, MAX_K, weights="uniform", folds=FOLDS, threads=threads).curves[2, "uniform"]

    def theirs(processes: int, last_k: int = MAX_K) -> Any:
        model = neighbors.KNeighborsClassifier(algorithm=algorithm)
        search = GridSearchCV(model, {"n_neighbors": range(1, last_k + 1)}, cv=splits, n_jobs=processes, refit=False)
        return search.fit(task.points, task.labels).cv_results_["mean_test_score"]

    algorithm = fastest_algorithm(task, MAX_K // 2, 1)
    splits = PredefinedSplit(assign_folds(task.labels, FOLDS, None, 0))
    # It may use its cores as processes or as OpenMP threads. This trial also starts the processes.
    trial = race({processes: partial(theirs, processes, 1) for processes in {1, threads}}, rounds=2)
    other, scores = timed(partial(theirs, min(trial, key=trial.__getitem__)))
    tied = np.array_equal(task.points, task.points.round())
    np.testing.assert_allclose(ours(), scores, atol=0.005 if tied else 1e-12, rtol=0)
    return race({"kdstore": ours})["kdstore"], algorithm, other


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="run only the rows whose 'job, data' contains one of these")
    names = parser.parse_args().names or [""]
    real = [
        from_file("letter-recognition", datasets.letters(), "letter-recognition.data", 0),
        from_file("optdigits", datasets.digits(), "optdigits.tra", 64),
    ]
    jobs = [
        ("predict", predicting, [*real, noisy_bands("uniform 3-D 1M", 10**6)]),
        ("tune", tuning, [*real, noisy_bands("uniform 3-D 100k", 10**5)]),
    ]

    def rows() -> Iterator[list[str]]:
        for job, measure, tasks in jobs:
            for task in filter(None, tasks):
                if any(name in f"{job}, {task.name}" for name in names):
                    row = [job, task.name]
                    for threads in THREADS:
                        with peers.limited_to(threads):
                            own, algorithm, other = measure(task, threads)
                        row += [duration(own), f"{algorithm} {duration(other)}", f"**{other / own:.1f}**"]
                    yield row

    print(f"{machine()}\npredict: k={K}; tune: k from 1 to {MAX_K} with {FOLDS} folds, against GridSearchCV")
    print_table(["job", "data", "1 thread", "scikit-learn", "ratio", "2 threads", "scikit-learn", "ratio"], rows())


if __name__ == "__main__":
    main()
