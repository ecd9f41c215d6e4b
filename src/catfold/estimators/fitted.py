"""An estimator's way to its `Encoding`, for the methods that they share and for skl2onnx."""

from collections.abc import Callable
from typing import Any

from sklearn.exceptions import NotFittedError

from catfold.encoding import Encodes, Encoding


class Fitted(Encodes):
    encoding_: Encoding

    @property
    def _fitted(self) -> Encoding:
        try:
            return self.encoding_
        except AttributeError:
            raise NotFittedError(
                f"This {type(self).__name__} is not fitted yet. Call fit or fit_transform first."
            ) from None

    # skl2onnx looks for the next three on an estimator that it does not know.

    def onnx_parser(self) -> Callable[..., Any]:
        """Tell skl2onnx that the output is one matrix.

        Returns
        -------
        callable
            For skl2onnx to call while it converts a pipeline.
        """
        from catfold.backends.onnx.pipeline import matrix_type

        return lambda scope, inputs: [
            scope.declare_local_variable("encoded", matrix_type(self._fitted.model, inputs))
        ]

    def onnx_shape_calculator(self) -> Callable[..., None]:
        """Tell skl2onnx that the output's shape is already known.

        Returns
        -------
        callable
            For skl2onnx to call while it converts a pipeline.
        """
        return lambda operator: None  # the parser has set the shape

    def onnx_converter(self) -> Callable[..., None]:
        """Tell skl2onnx how to add this encoder to its graph.

        Returns
        -------
        callable
            For skl2onnx to call while it converts a pipeline.
        """
        from catfold.backends.onnx.pipeline import convert

        return lambda scope, operator, container: convert(
            self._fitted.model, scope, operator, container
        )
