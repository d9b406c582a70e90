"""The types that a transformers network's weights are kept in."""

from typing import Any

import torch
from peft import PeftModel
from peft.tuners.lora import LoraLayer


def merged(network: Any, precision: torch.dtype) -> Any:
    """With its adapters added to its weights, a layer at a time, and all of it in `precision`."""
    if isinstance(network, PeftModel):
        for layer in network.modules():
            if isinstance(layer, LoraLayer):
                layer.get_base_layer().float()
                layer.merge()
                layer.get_base_layer().to(precision)
        network = network.unload()
    _cast_frozen(network.requires_grad_(False), precision)
    return network


def _cast_frozen(network: Any, precision: torch.dtype) -> None:
    for weight in network.parameters():
        if not weight.requires_grad:
            weight.data = weight.data.to(precision)


def ready_for(precision: torch.dtype, network: Any) -> None:
    """Weights that are trained stay in fp32, and so do buffers such as rotary frequencies."""
    _cast_frozen(network, precision)
    if precision != torch.bfloat16:
        return
    for layer in network.modules():
        if isinstance(layer, LoraLayer):
            layer.cast_input_dtype_enabled = False  # Autocast would only cast it back.
    if network.device.type == "cpu":
        # The fused kernel's backward pass in bf16 is ten times slower than plain products.
        network.set_attn_implementation("eager")
