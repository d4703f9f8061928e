"""Defines the opaque nodes of `_stand_ins` in standard ONNX, and adds the tables' stand-in weights.

A bag becomes a `Loop` over its offsets, or a `Gather` and a sum. Larder's compiler turns either into
one pooled lookup.
"""

import os
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import onnx

from larder.errors import UnimplementedError
from larder.torch._stand_ins import DOMAIN, Form

# From this version on, Unsqueeze and ReduceSum take their axes as an input.
_OLDEST_OPSET = 13
# From this version on, the other reductions do too.
_OPSET_WITH_AXES_INPUT = 18
_IR_VERSION_WITH_FUNCTIONS = 8
# Rows belong to a model's weights. This random weight keeps two exports from sharing their rows,
# even if their dense weights are equal or they have none.
_EXPORT_ID = "larder.export_id"


def stand_in_name(table: str) -> str:
    """The name of a table's weight in the ONNX file."""
    return f"{table}.weight"


def define_lookups(model: onnx.ModelProto, node_types: Mapping[Form, str]) -> set[str]:
    """Changes `model` in place, and returns the names of the tables that it reads."""
    opset = next(each.version for each in model.opset_import if each.domain in ("", "ai.onnx"))
    if opset < _OLDEST_OPSET:
        raise UnimplementedError(f"opset_version must be at least {_OLDEST_OPSET}, not {opset}")
    forms = {node_type: form for form, node_type in node_types.items()}
    used = {}
    for node in _nodes_of(model.graph):
        if node.domain == DOMAIN:
            used[node.op_type] = forms[node.op_type]
            node.input.insert(0, stand_in_name(forms[node.op_type].table))
            node.input.append(_EXPORT_ID)
    if any(node.domain == DOMAIN for each in model.functions for node in _nodes_of(each)):
        raise UnimplementedError("a Larder table cannot be exported within a function")
    model.ir_version = max(model.ir_version, _IR_VERSION_WITH_FUNCTIONS)
    model.functions.extend(_function_of(name, form, opset) for name, form in used.items())

    widths = {form.table: form.width for form in used.values()}
    # Without rows, a stand-in refuses every id if the file is ever loaded without its config.
    weights: dict[str, Any] = {stand_in_name(name): np.empty((0, width), np.float32) for name, width in widths.items()}
    weights[_EXPORT_ID] = np.frombuffer(os.urandom(16), np.int64)
    for name, values in weights.items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(values, name))
    return set(widths)


def _nodes_of(graph: onnx.GraphProto | onnx.FunctionProto) -> Iterator[onnx.NodeProto]:
    for node in graph.node:
        yield node
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from _nodes_of(attribute.g)


def _function_of(name: str, form: Form, opset: int) -> onnx.FunctionProto:
    inputs = ["table", "given_ids"]
    inputs += ["offsets"] * form.has_offsets + ["given_weights"] * form.has_weights
    inputs.append("export_id")
    if form.mode is None:
        body = "result = Gather(table, ids)"
    elif form.has_offsets or form.padding_id is not None or form.mode == "max":
        body = _bags(form, opset)
    else:
        body = _full_rows(form)
    # Only the weights that the graph reads identify a model, so the export's id takes part in a
    # Reshape that changes nothing.
    return onnx.parser.parse_function(
        f"""<domain: "{DOMAIN}", opset_import: ["" : {opset}]>
        {name} ({", ".join(inputs)}) => (result) {{
            axis_0 = Constant<value = int64[1] {{0}}>()
            nothing = Slice(export_id, axis_0, axis_0)
            shape = Shape(given_ids)
            same_shape = Concat<axis = 0>(shape, nothing)
            wide_ids = Cast<to = 7>(given_ids)
            ids = Reshape(wide_ids, same_shape)
            {body}
        }}"""
    )


def _full_rows(form: Form) -> str:
    """Sums or averages over each row of a matrix of ids, which needs no loop."""
    weigh = "column = Unsqueeze(given_weights, axis_2) terms = Mul(rows, column)"
    divide = """
        length = Gather(shape, axis_1)
        count = Cast<to = 1>(length)
        one = Constant<value = float {1}>()
        divisor = Max(count, one)
        result = Div(sums, divisor)"""
    return f"""
        axis_1 = Constant<value = int64[1] {{1}}>()
        axis_2 = Constant<value = int64[1] {{2}}>()
        rows = Gather(table, ids)
        {weigh if form.has_weights else "terms = Identity(rows)"}
        sums = ReduceSum<keepdims = 0>(terms, axis_1)
        {divide if form.mode == "mean" else "result = Identity(sums)"}"""


def _bags(form: Form, opset: int) -> str:
    """Pools each bag's rows. A bag without rows gives zeros in every mode, as in PyTorch."""
    return f"""
        zero = Constant<value = int64 {{0}}>()
        one = Constant<value = int64 {{1}}>()
        always = Constant<value = bool {{1}}>()
        axis_1 = Constant<value = int64[1] {{1}}>()
        flat = Constant<value = int64[1] {{-1}}>()
        width = Constant<value = int64[1] {{{form.width}}}>()
        zeros = ConstantOfShape(width)
        all_ids = Reshape(ids, flat)
        {"all_weights = Reshape(given_weights, flat)" if form.has_weights else ""}
        {_bounds(form)}
        bound_count = Size(bounds)
        bag_count = Sub(bound_count, one)
        result = Loop(bag_count, always) <body = each_bag (int64 bag, bool go)
                                                       => (bool again, float[{form.width}] row) {{
            again = Identity(go)
            next_bag = Add(bag, one)
            start = Gather(bounds, bag)
            end = Gather(bounds, next_bag)
            has_ids = Less(start, end)
            {_whole_bag(form) if form.padding_id is None else _bag_without_padding(form)}
            row = If(has_rows) <
                then_branch = full () => (float[{form.width}] pooled) {{ {_pool(form, opset)} }},
                else_branch = empty () => (float[{form.width}] none) {{ none = Identity(zeros) }}>
        }}>"""


def _bounds(form: Form) -> str:
    """Gives `bounds`: where each bag starts, and then where the last bag ends."""
    if form.has_last_offset:
        return "bounds = Cast<to = 7>(offsets)"
    starts = (
        "starts = Cast<to = 7>(offsets)"
        if form.has_offsets
        else """
        length = Gather(shape, one)
        total = Size(ids)
        starts = Range(zero, total, length)"""
    )
    return f"""
        {starts}
        id_count = Shape(all_ids)
        bounds = Concat<axis = 0>(starts, id_count)"""


def _whole_bag(form: Form) -> str:
    """Gives `bag_ids`, `bag_weights` and `has_rows`."""
    return f"""
        first = Unsqueeze(start, axis_0)
        after = Unsqueeze(end, axis_0)
        bag_ids = Slice(all_ids, first, after)
        {"bag_weights = Slice(all_weights, first, after)" if form.has_weights else ""}
        has_rows = Identity(has_ids)"""


def _bag_without_padding(form: Form) -> str:
    """Gives what `_whole_bag` does, after collecting the positions of the ids that are no padding."""
    return f"""
        padding = Constant<value = int64 {{{form.padding_id}}}>()
        nowhere = Constant<value = int64[0] {{}}>()
        positions, stop = Loop("", has_ids, nowhere, start) <body =
            each_id (int64 step, bool go_on, int64[?] before, int64 at)
                => (bool more, int64[?] through, int64 next) {{
            id = Gather(all_ids, at)
            is_padding = Equal(id, padding)
            through = If(is_padding) <
                then_branch = skip () => (int64[?] same) {{ same = Identity(before) }},
                else_branch = keep () => (int64[?] longer) {{
                    here = Unsqueeze(at, axis_0)
                    longer = Concat<axis = 0>(before, here)
                }}>
            next = Add(at, one)
            more = Less(next, end)
        }}>
        bag_ids = Gather(all_ids, positions)
        {"bag_weights = Gather(all_weights, positions)" if form.has_weights else ""}
        kept = Size(positions)
        has_rows = Less(zero, kept)"""


def _pool(form: Form, opset: int) -> str:
    """Gives `pooled`."""
    if form.has_weights:
        return """
            rows = Gather(table, bag_ids)
            column = Unsqueeze(bag_weights, axis_1)
            weighted = Mul(rows, column)
            pooled = ReduceSum<keepdims = 0>(weighted, axis_0)"""
    reduction = f"Reduce{str(form.mode).title()}"
    if form.mode == "sum" or opset >= _OPSET_WITH_AXES_INPUT:
        reduction += "<keepdims = 0>(rows, axis_0)"
    else:
        reduction += "<keepdims = 0, axes = [0]>(rows)"
    return f"rows = Gather(table, bag_ids) pooled = {reduction}"
