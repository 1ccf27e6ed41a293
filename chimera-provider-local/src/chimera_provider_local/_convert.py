"""Turning a checkpoint into an ONNX graph with integer weights.

The graph takes `tokens`, `last` (the position of the last one), `total` (`last + 1`),
`first_wanted` (the first token whose logits are needed), and `past.N` for each of the two
caches of each layer. It gives `logits` and `present.N`.
"""

import mmap
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray
from onnx import NodeProto, TensorProto, helper, numpy_helper

from chimera_provider_local._architecture import Architecture
from chimera_provider_local._weights import Checkpoint, quantise, rotation

_CONTRIB = "com.microsoft"
_WEIGHTS_FILE = "weights.bin"


def convert(source: Path, target: Path, advance: Callable[[int], None]) -> None:
    """Write `model.onnx` and its weights into `target`, telling `advance` the layers done."""
    shape, checkpoint = Architecture.read(source), Checkpoint(source)
    with (target / _WEIGHTS_FILE).open("wb") as weights:
        graph = _Graph(weights)
        _Decoder(graph, shape, checkpoint).build(advance)
        _sync(weights)
    with (target / "model.onnx").open("wb") as model:
        model.write(graph.serialise(shape))
        _sync(model)


def _sync(file: BinaryIO) -> None:
    file.flush()
    os.fsync(file.fileno())


class _Graph:
    """An ONNX graph under construction, whose weights go straight to disk."""

    def __init__(self, weights: BinaryIO) -> None:
        self._weights = weights
        self._nodes: list[NodeProto] = []
        self._tensors: list[TensorProto] = []

    def op(self, kind: str, *inputs: str, outputs: tuple[str, ...] = (), **attributes: Any) -> str:
        """Add a node and return its first output; `outputs` names any further ones."""
        name = f"{kind}.{len(self._nodes)}"
        self._nodes.append(helper.make_node(kind, inputs, [name, *outputs], **attributes))
        return name

    def constant(self, value: Any, dtype: type = np.int64) -> str:
        name = f"constant.{len(self._tensors)}"
        self._tensors.append(numpy_helper.from_array(np.asarray(value, dtype), name))
        return name

    def weight(self, array: NDArray[Any]) -> str:
        tensor = TensorProto(
            name=f"weight.{len(self._tensors)}",
            dims=array.shape,
            data_type=helper.np_dtype_to_tensor_dtype(array.dtype),
            data_location=TensorProto.EXTERNAL,
        )
        # Aligned, so that the runtime can map it instead of copying it.
        self._weights.write(bytes(-self._weights.tell() % mmap.ALLOCATIONGRANULARITY))
        place = {"location": _WEIGHTS_FILE, "offset": self._weights.tell(), "length": array.nbytes}
        for key, value in place.items():
            tensor.external_data.add(key=key, value=str(value))
        self._weights.write(np.ascontiguousarray(array).view(np.uint8).data)
        self._tensors.append(tensor)
        return str(tensor.name)

    def serialise(self, shape: Architecture) -> bytes:
        """Return the model, whose logits are the output of the last node."""
        self._nodes[-1].output[0] = "logits"
        value = helper.make_tensor_value_info
        cache: list[int | str] = [1, shape.kv_heads, "room", shape.head_size]
        caches = range(2 * shape.layers)
        inputs = [
            value("tokens", TensorProto.INT64, [1, "count"]),
            value("last", TensorProto.INT32, [1]),
            value("total", TensorProto.INT32, [1]),
            value("first_wanted", TensorProto.INT64, [1]),
            *(value(f"past.{n}", TensorProto.FLOAT, cache) for n in caches),
        ]
        outputs = [
            value("logits", TensorProto.FLOAT, [1, "wanted", shape.vocabulary]),
            *(value(f"present.{n}", TensorProto.FLOAT, None) for n in caches),
        ]
        graph = helper.make_graph(self._nodes, "decoder", inputs, outputs, self._tensors)
        opsets = [helper.make_opsetid("", 17), helper.make_opsetid(_CONTRIB, 1)]
        model = helper.make_model(graph, ir_version=9, opset_imports=opsets)
        return bytes(model.SerializeToString())


class _Decoder:
    """Lays a checkpoint's layers out on a graph."""

    def __init__(self, graph: _Graph, shape: Architecture, checkpoint: Checkpoint) -> None:
        self._graph, self._shape, self._checkpoint = graph, shape, checkpoint
        angles = np.outer(np.arange(shape.positions), shape.frequencies)
        self._rotary = [graph.weight(f(angles).astype(np.float32)) for f in (np.cos, np.sin)]
        self._step = graph.constant(1 / 127, np.float32)
        self._zero = graph.constant(128, np.uint8)

    def build(self, advance: Callable[[int], None]) -> None:
        graph, shape = self._graph, self._shape
        table = self._checkpoint.read("model.embed_tokens.weight", shape.vocabulary, shape.hidden)
        x = graph.op(
            "Cast", graph.op("Gather", graph.weight(table), "tokens"), to=TensorProto.FLOAT
        )
        del table
        for layer in range(shape.layers):
            x = graph.op("Add", x, self._attention(x, layer))
            if layer == shape.layers - 1:
                # Every cache is filled by now, so the other positions have no further use.
                end, axis = graph.constant([2**31]), graph.constant([1])
                x = graph.op("Slice", x, "first_wanted", end, axis)
            x = graph.op("Add", x, self._feed_forward(x, layer))
            advance(layer + 1)
        head = "lm_head" if "lm_head.weight" in self._checkpoint else "model.embed_tokens"
        x = self._norm(x, "model.norm", shape.hidden)
        self._project(x, shape.hidden, {head: shape.vocabulary})

    def _attention(self, x: str, layer: int) -> str:
        shape, name = self._shape, f"model.layers.{layer}.self_attn"
        wide, narrow = shape.heads * shape.head_size, shape.kv_heads * shape.head_size
        x = self._norm(x, f"model.layers.{layer}.input_layernorm", shape.hidden)
        sizes = {f"{name}.q_proj": wide, f"{name}.k_proj": narrow, f"{name}.v_proj": narrow}
        query, key, value = self._project(x, shape.hidden, sizes)
        if f"{name}.q_norm.weight" in self._checkpoint:
            query = self._norm_heads(query, f"{name}.q_norm", shape.heads)
            key = self._norm_heads(key, f"{name}.k_norm", shape.kv_heads)
        rotates = shape.rotary_layers[layer]
        mixed = self._graph.op(
            "GroupQueryAttention",
            *(query, key, value, f"past.{2 * layer}", f"past.{2 * layer + 1}", "last", "total"),
            *(self._rotary if rotates else ()),
            outputs=(f"present.{2 * layer}", f"present.{2 * layer + 1}"),
            domain=_CONTRIB,
            num_heads=shape.heads,
            kv_num_heads=shape.kv_heads,
            do_rotary=int(rotates),
        )
        return self._project(mixed, wide, {f"{name}.o_proj": shape.hidden})[0]

    def _feed_forward(self, x: str, layer: int) -> str:
        graph, shape, name = self._graph, self._shape, f"model.layers.{layer}.mlp"
        x = self._norm(x, f"model.layers.{layer}.post_attention_layernorm", shape.hidden)
        sizes = dict.fromkeys([f"{name}.gate_proj", f"{name}.up_proj"], shape.intermediate)
        gate, up = self._project(x, shape.hidden, sizes)
        silu = graph.op("QuickGelu", gate, alpha=1.0, domain=_CONTRIB)
        inner = graph.op("Mul", silu, up)
        return self._project(inner, shape.intermediate, {f"{name}.down_proj": shape.hidden})[0]

    def _norm(self, x: str, name: str, width: int) -> str:
        gain = self._vector(f"{name}.weight", width)
        return self._graph.op("SimplifiedLayerNormalization", x, gain, epsilon=self._shape.epsilon)

    def _norm_heads(self, x: str, name: str, heads: int) -> str:
        size = self._shape.head_size
        return self._rows(self._norm(self._rows(x, size), name, size), heads * size)

    def _project(self, x: str, width: int, sizes: dict[str, int]) -> list[str]:
        """Apply each named linear layer to `x`, which is quantised once, token by token."""
        graph, block = self._graph, rotation(width)
        x = self._rows(graph.op("MatMul", self._rows(x, len(block)), graph.weight(block)), width)
        peak = graph.op("ReduceMax", graph.op("Abs", x), axes=[2])
        peak = graph.op("Max", peak, graph.constant(1e-20, np.float32))
        x = graph.op("QuantizeLinear", graph.op("Div", x, peak), self._step, self._zero)
        results = []
        for name, size in sizes.items():
            matrix = self._checkpoint.read(f"{name}.weight", size, width)
            integers, scales = quantise(matrix)
            operands = (x, graph.weight(integers), self._step, graph.weight(scales), self._zero)
            y = graph.op("Mul", graph.op("MatMulIntegerToFloat", *operands, domain=_CONTRIB), peak)
            if f"{name}.bias" in self._checkpoint:
                y = graph.op("Add", y, self._vector(f"{name}.bias", size))
            results.append(y)
        return results

    def _vector(self, name: str, size: int) -> str:
        return self._graph.weight(self._checkpoint.read(name, size).astype(np.float32))

    def _rows(self, x: str, width: int) -> str:
        return self._graph.op("Reshape", x, self._graph.constant([1, -1, width]))
