"""A fitted clustering as an ONNX graph. skl2onnx calls these functions with objects of its own."""

from typing import Any

import numpy as np

from rechw.api.predicting import Predictor
from rechw.objective import OUTLIER


def set_shapes(operator: Any) -> None:
    """The outputs are (N,) labels and (N, K) distances."""
    n_rows, (labels, distances) = operator.inputs[0].get_first_dimension(), operator.outputs
    labels.type.shape = [n_rows]
    distances.type.shape = [n_rows, len(operator.raw_operator.cluster_centers_)]


def add_graph(predictor: Predictor, scope: Any, operator: Any, container: Any) -> None:
    """Add the nodes of `predict` and `transform`, in the precision of the input."""
    from skl2onnx.algebra import onnx_ops
    from skl2onnx.common.data_types import guess_numpy_type, guess_proto_type

    def node(name: str, *inputs: Any, **attributes: Any) -> Any:
        make = getattr(onnx_ops, f"Onnx{name}")
        return make(*inputs, op_version=container.target_opset, **attributes)

    def constant(value: Any) -> Any:
        return np.atleast_1d(value).astype(dtype)

    labels_name, distances_name = operator.outputs
    dtype = np.float64 if guess_numpy_type(distances_name.type) == np.float64 else np.float32
    rows = node("Cast", operator.inputs[0], to=guess_proto_type(distances_name.type))
    centers = predictor.centers.astype(np.float64)
    if predictor.objective.ignores_origin:
        # About the origin of the data, the squares of far rows would cancel.
        origin = constant(np.median(centers, axis=0))
        rows, centers = node("Sub", rows, origin), centers - origin
    squares = node("ReduceSumSquareApi18", rows, axes=[1], keepdims=1)
    if predictor.objective.ignores_origin:
        products = node("MatMul", rows, constant(-2 * centers.T))
        scores = node("Add", products, constant(np.square(centers).sum(axis=1)))
        distances = node("Sqrt", node("Max", node("Add", scores, squares), constant(0)))
    else:
        lengths = node("Max", node("Sqrt", squares), constant(np.finfo(dtype).tiny))
        scores = node("Div", node("MatMul", rows, constant(-centers.T)), lengths)
        distances = node("Max", node("Add", scores, constant(1)), constant(0))
    if predictor.prices is not None:
        prices = constant(predictor.prices)
        if not predictor.objective.ignores_origin:  # A row of zeros goes to the first cluster.
            prices = node("Mul", node("Sign", squares), prices)
        scores = node("Add", scores, prices)
    labels = node("ArgMin", scores, axis=1, keepdims=0)
    if predictor.cutoff < np.inf:
        highest = node("ReduceMaxApi18", node("Neg", distances), axes=[1], keepdims=0)
        is_far = node("Less", highest, constant(-predictor.cutoff))
        labels = node("Where", is_far, np.array([OUTLIER], np.int64), labels)
    node("Identity", labels, output_names=[labels_name]).add_to(scope, container)
    node("Identity", distances, output_names=[distances_name]).add_to(scope, container)
