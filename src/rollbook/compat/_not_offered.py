"""The methods of torch's and tensorboardX's writers that ours lacks."""

from __future__ import annotations

from typing import Any, NoReturn


class _Refusal:
    def __set_name__(self, owner: type, method: str) -> None:
        self._method = method

    def __call__(self, *arguments: Any, **options: Any) -> NoReturn:
        raise NotImplementedError(
            f"rollbook.SummaryWriter does not offer {self._method}. For that call, open torch's or "
            "tensorboardX's SummaryWriter on a subfolder of log_dir; TensorBoard shows both."
        )


class NotOffered:
    add_audio = _Refusal()
    add_custom_scalars = _Refusal()
    add_custom_scalars_marginchart = _Refusal()
    add_custom_scalars_multilinechart = _Refusal()
    add_embedding = _Refusal()
    add_graph = _Refusal()
    add_histogram_raw = _Refusal()
    add_image_with_boxes = _Refusal()
    add_mesh = _Refusal()
    add_onnx_graph = _Refusal()
    add_openvino_graph = _Refusal()
    add_pr_curve = _Refusal()
    add_pr_curve_raw = _Refusal()
    add_tensor = _Refusal()
    export_scalars_to_json = _Refusal()
    use_metadata = _Refusal()
