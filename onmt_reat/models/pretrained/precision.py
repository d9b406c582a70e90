"""Readies a transformers network to compute in bf16."""

from typing import Any

import torch
from peft.tuners.lora import LoraLayer


def ready_for(precision: torch.dtype, network: Any) -> None:
    """Weights that are trained stay in fp32, and so do buffers such as rotary frequencies."""
    if precision != torch.bfloat16:
        return
    for weight in network.parameters():
        if not weight.requires_grad:
            weight.data = weight.data.to(precision)
    for layer in network.modules():
        if isinstance(layer, LoraLayer):
            layer.cast_input_dtype_enabled = False  # Autocast would only cast it back.
    if network.device.type == "cpu":
        # The fused kernel's backward pass in bf16 is ten times slower than plain products.
        network.set_attn_implementation("eager")
