"""Models of GroupQueryAttention nodes, and the inputs of a conversation with them."""

import numpy as np
from onnx import TensorProto, helper, numpy_helper

HEADS, KEY_HEADS = 4, 2
OPERANDS = [
    *["query", "key", "value", "past_key", "past_value", "seqlens_k", "total", "cos", "sin", "position_ids"],
    *["bias", "sinks", "k_scale", "v_scale", "q_norm", "k_norm", "query_seqlens"],
]


def rotary_tables(rows, pairs):
    angles = np.arange(rows)[:, None] * 0.7 ** np.arange(pairs)
    return {"cos": np.cos(angles).astype(np.float32), "sin": np.sin(angles).astype(np.float32)}


def group_query(extras=(), constants=None, width=16, packed=False, dtype=np.float32, **attributes):
    """One node with open sizes. `extras` names its optional inputs."""
    real = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    cache = (real, ["batch", KEY_HEADS, "past", width])
    fresh = (real, ["batch", "tokens", KEY_HEADS * width])
    inputs = {
        "query": (real, ["batch", "tokens", (HEADS + 2 * KEY_HEADS * packed) * width]),
        **({} if packed else {"key": fresh, "value": fresh}),
        "past_key": cache,
        "past_value": cache,
        "seqlens_k": (TensorProto.INT32, ["batch"]),
        "total": (TensorProto.INT32, []),
    }
    optional = {
        "position_ids": (TensorProto.INT64, ["batch", "tokens"]),
        "bias": (real, ["batch", 1, "tokens", "positions"]),
        "query_seqlens": (TensorProto.INT32, ["batch"]),
    }
    inputs |= {name: optional[name] for name in extras}
    constants = {name: value.astype(dtype) for name, value in (constants or {}).items()}
    operands = [name if name in inputs | constants else "" for name in OPERANDS]
    while not operands[-1]:
        operands.pop()
    outputs = ["y", "present_key", "present_value", *["qk"] * ("qk_output" in attributes)]
    attributes = {"num_heads": HEADS, "kv_num_heads": KEY_HEADS, **attributes}
    graph = helper.make_graph(
        [
            helper.make_node(
                "GroupQueryAttention", operands, outputs, "layer", domain="com.microsoft", **attributes
            )
        ],
        "group_query",
        [helper.make_tensor_value_info(name, *info) for name, info in inputs.items()],
        [helper.make_tensor_value_info(name, real, None) for name in outputs],
        [numpy_helper.from_array(value, name) for name, value in constants.items()],
    )
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=10)


def step(model, tokens, lengths, total=None, capacity=0):
    """A feed of seeded numbers. `lengths` are the entries' after the step."""
    rng = np.random.default_rng([tokens, *np.abs(lengths)])
    total = max(tokens, *lengths) if total is None else total
    sizes = {"batch": len(lengths), "tokens": tokens, "past": capacity, "positions": total}
    feed = {}
    for info in model.graph.input:
        tensor = info.type.tensor_type
        shape = [sizes.get(dim.dim_param, dim.dim_value) for dim in tensor.shape.dim]
        values = rng.integers(0, 12, shape) if info.name == "position_ids" else rng.standard_normal(shape)
        feed[info.name] = values.astype(helper.tensor_dtype_to_np_dtype(tensor.elem_type))
    return feed | {"seqlens_k": np.array(lengths, np.int32) - 1, "total": np.array(total, np.int32)}
