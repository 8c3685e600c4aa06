"""From a search's solution under size limits to the centres and the cost that users get."""

import numpy as np

from rechw.api.finishing import Labelling
from rechw.assign import Assigner
from rechw.local.solution import Solution
from rechw.points.frame import Frame
from rechw.points.membership import cluster_members
from rechw.workers import Workers


def finish_within(frame: Frame, solution: Solution, workers: Workers) -> Labelling:
    """The solution's own labels, with their exact cost at centres in the rows' precision."""
    centers, labels = frame.outward(solution.centers), solution.labels
    predicted, distances = Assigner(centers, solution.prices).nearest(frame.rows, workers)
    others = np.flatnonzero(predicted != labels)
    for cluster, places in enumerate(cluster_members(labels[others], len(centers))):
        if len(rows := others[places]):
            distances[rows] = Assigner(centers[[cluster]]).nearest(frame.rows[rows], workers)[1]
    return Labelling(centers, labels, float((frame.weights * distances).sum()), np.inf)
