"""Traces an export into model.onnx, and runs that file as its user will.

A traced graph can differ from its source without any error, so its answers on some test samples
must match the export's.
"""

import base64
import json
import logging
import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
import torch
from numpy.typing import NDArray
from tokenizers import Tokenizer

from calibrant.errors import CalibrantError
from calibrant.export.checking import spread_rows
from calibrant.export.description import Description, Graph
from calibrant.export.folder import GRAPH, TOKENIZER, as_read_back
from calibrant.export.model import ExportedModel
from calibrant.export.onnx import texts
from calibrant.export.onnx.module import Deciding, Served
from calibrant.export.onnx.saved_scores import ServedScores, as_feed
from calibrant.io.storage.files import write_text
from calibrant.io.storage.predictions import Predictions
from calibrant.io.storage.samples import Samples
from calibrant.io.storage.top_labels import TopLabels
from calibrant.posthoc.decisions import STATUSES
from calibrant.solved._trees_in_onnx import STAND_IN

OPSET = 20  # the first with regular expressions
IR_VERSION = 10
MOST_BYTES = 1800 << 20  # One file holds 2 GiB at most, so more weights lie beside it.
TOLERANCE = 1e-3
Feed = dict[str, NDArray[Any]]


def convert(folder: Path, described: Description, test: Samples | Predictions | TopLabels) -> Graph:
    model = ExportedModel(folder, "cpu", trust_code=True, described=as_read_back(described))
    columns = None
    served: Deciding
    if isinstance(test, Samples):
        network, samples = model._network, test.take(spread_rows(len(test)))
        expected = model._scorer(network.predictor(model._scorer.needs_features)(samples))
        if model._limits:
            expected = replace(expected, is_wild=model._limits.is_wild(samples))
        preprocessing = network.record.preprocessing
        feed, columns = _feed(samples, preprocessing, folder), preprocessing.get("columns")
        served = Served(network, model._scorer, model._rule, model._limits)
    else:
        every = model._scorer(test)
        rows = spread_rows(len(every))
        expected, served = every.take(rows), ServedScores(described, model._scorer, model._rule)
        feed = {name: each[rows] for name, each in as_feed(test, described).items()}
    proto = _traced(served, feed, columns)
    if "class_index" in served.outputs:
        texts.name_output(proto.graph, f"{texts.INNER}class_index", "predicted", model.classes)
    texts.name_output(proto.graph, f"{texts.INNER}status_index", "status", STATUSES)
    if columns:
        texts.take_columns(proto.graph, columns)
    onnx.helper.set_model_props(proto, {"classes": json.dumps(model.classes)})
    is_large = sum(len(each.raw_data) for each in proto.graph.initializer) > MOST_BYTES
    onnx.save(proto, folder / GRAPH, save_as_external_data=is_large, location=f"{GRAPH}.data")
    try:
        session = onnxruntime.InferenceSession(folder / GRAPH, providers=["CPUExecutionProvider"])
        # The first output is the probabilities, or for top labels the confidence.
        numbers, statuses = session.run([served.outputs[0], "status"], feed)
    except Exception as error:  # ONNX Runtime's errors share no other class.
        raise _failure(error) from error
    gap = float(np.abs(numbers - getattr(expected, served.outputs[0])).max())
    # One sample may lie on a threshold.
    if not gap <= TOLERANCE or (statuses != model._rule.statuses(expected)).sum() > 1:
        raise _failure(f"its answers differ from the export's, with probabilities {gap:.2g} off")
    inputs = {}
    for each in session.get_inputs():
        element = each.type.removeprefix("tensor(").removesuffix(")")
        inputs[each.name] = f"{element}, {' x '.join(map(str, each.shape))}"
    return Graph(inputs, [each.name for each in proto.graph.output], gap)


def _feed(samples: Samples, preprocessing: dict[str, Any], folder: Path) -> Feed:
    """Return the samples as the graph's inputs. For texts, also write the tokenizer's file."""
    if samples.modality == "image":
        return {"pixels": np.asarray(samples.inputs)}
    if samples.modality == "text":
        tokenizer, pad = Tokenizer.from_str(preprocessing["tokenizer"]), preprocessing["pad_id"]
        tokenizer.enable_truncation(preprocessing["max_tokens"])
        tokenizer.enable_padding(pad_id=pad, pad_token=tokenizer.id_to_token(pad))
        write_text(folder / TOKENIZER, tokenizer.to_str(pretty=True))
        found = tokenizer.encode_batch(samples.inputs.tolist())
        ids, masks = zip(*((each.ids, each.attention_mask) for each in found), strict=True)
        return {"input_ids": np.array(ids, np.int64), "attention_mask": np.array(masks, np.int64)}
    if not samples.columns:
        return {"points": samples.inputs}
    cells = {}
    for name, categories, values in samples.each_column():
        if categories is None:
            cells[name] = values.copy()
        else:
            # A gap is NaN, and becomes the empty text at the end.
            codes = np.nan_to_num(values, nan=-1).astype(int)
            cells[name] = np.array([*categories, ""], object)[codes]
    return dict(zip(texts.input_names(list(cells)), cells.values(), strict=True))


def _traced(served: Deciding, feed: Feed, columns: dict[str, Any] | None) -> Any:
    """Return the ONNX model of `served`. A table still has one input, for all its cells."""
    if columns:
        kinds = (each.get("categories") for each in columns.values())
        width = sum(1 if own is None else len(own) + texts.MARKS_OF_A_CATEGORY for own in kinds)
        feed = {f"{texts.INNER}cells": np.zeros((1, width))}
    # Given one sample, the tracer would fix the size of a batch at 1.
    examples = [torch.from_numpy(each[np.arange(3) % len(each)]) for each in feed.values()]
    axes = {0: texts.BATCH} | ({1: "tokens"} if "input_ids" in feed else {})
    outputs = [each if each in texts.OUTPUTS else texts.INNER + each for each in served.outputs]
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"), torch.no_grad():
            program = torch.onnx.export(
                served,
                tuple(examples),
                input_names=list(feed),
                output_names=outputs,
                dynamic_shapes=(tuple(axes for _ in examples),),
                opset_version=OPSET,
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        raise _failure(error.__cause__ or error) from error
    finally:
        logging.disable(logging.NOTSET)
    assert program is not None
    return _tidied(_with_carried_nodes(program.model_proto), {*feed, *outputs})


def _with_carried_nodes(proto: Any) -> Any:
    """Replace each stand-in by the node that it carries, whose operator torch cannot trace."""
    opsets = {each.domain: each.version for each in proto.opset_import}
    for node in proto.graph.node:
        if f"{node.domain}::{node.op_type}" != STAND_IN:
            continue
        attributes = {each.name: each for each in node.attribute}
        carried = onnx.NodeProto.FromString(base64.b64decode(attributes["node"].s))
        carried.name = node.name
        carried.input.extend(node.input)
        carried.output.extend(node.output)
        opsets.pop(node.domain, None)
        opsets[carried.domain] = attributes["opset"].i
        node.CopyFrom(carried)
    del proto.opset_import[:]
    proto.opset_import.extend(onnx.helper.make_opsetid(*each) for each in opsets.items())
    return proto


def _tidied(proto: Any, kept: set[str]) -> Any:
    """Prefix the inner names, lest one equal a column's, and drop notes that hold local paths."""

    def renamed(name: str) -> str:
        return name if not name or name in kept else texts.INNER + name

    def tidy(graph: Any) -> None:
        for each in (*graph.input, *graph.output, *graph.initializer, *graph.value_info):
            each.name = renamed(each.name)
        for each in (graph, *graph.input, *graph.output, *graph.value_info, *graph.node):
            del each.metadata_props[:]
        for node in graph.node:
            node.input[:] = [renamed(name) for name in node.input]
            node.output[:] = [renamed(name) for name in node.output]
            for attribute in node.attribute:
                if attribute.HasField("g"):
                    tidy(attribute.g)

    tidy(proto.graph)
    proto.ir_version = IR_VERSION
    return proto


def _failure(cause: object) -> CalibrantError:
    reason = str(cause).strip().partition("\n")[0]
    return CalibrantError(
        f"--onnx: this model does not convert ({reason:.300}). Export it without --onnx."
    )
