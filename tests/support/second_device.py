"""A second device without a GPU: tensors that claim to be on `meta`, and compute on the CPU.

An operation that CUDA would refuse for mixing devices is refused here. Real kernels, autocast and
NCCL are beyond it.
"""

from contextlib import contextmanager

import pytest
import torch
from torch.utils import _pytree as pytree
from torch.utils._python_dispatch import TorchDispatchMode, return_and_correct_aliasing

SECOND = torch.device("meta")
aten = torch.ops.aten
COPIES = (aten.copy_, aten._to_copy, aten._has_compatible_shallow_copy_type)
INDEXING = (aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_)


class MixedDevicesError(RuntimeError):
    pass


class OnSecond(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, values):
        layout = {"strides": values.stride(), "storage_offset": values.storage_offset()}
        tensor = cls._make_wrapper_subclass(
            cls, values.shape, dtype=values.dtype, device=SECOND, **layout
        )
        tensor.on_the_cpu = values
        return tensor

    @classmethod
    def __torch_dispatch__(cls, operator, types, args=(), kwargs=None):
        return _compute(operator, args, kwargs or {})

    # With these two, Module.to() swaps a parameter's contents and keeps its identity.
    def __tensor_flatten__(self):
        return ["on_the_cpu"], None

    @staticmethod
    def __tensor_unflatten__(inner, *_):
        return OnSecond(inner["on_the_cpu"])

    def tolist(self):
        return self.on_the_cpu.tolist()

    def __repr__(self):
        return f"OnSecond({self.on_the_cpu!r})"


class _Placing(TorchDispatchMode):
    """It also sees the operations that make a tensor, which have none among their arguments."""

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        return _compute(operator, args, kwargs or {})


def _compute(operator, args, kwargs):
    given, asked = pytree.tree_leaves((args, kwargs)), kwargs.get("device")
    comes_from = any(isinstance(each, OnSecond) for each in given)
    goes_to = comes_from if asked is None else torch.device(asked).type == SECOND.type
    if not (comes_from or goes_to):
        return operator(*args, **kwargs)
    _refuse_as_cuda_would(operator, args, given)
    plain, options = pytree.tree_map_only(OnSecond, lambda t: t.on_the_cpu, (args, kwargs))
    result = operator(*plain, **options | ({} if asked is None else {"device": "cpu"}))
    if operator.overloadpacket is aten.copy_:
        return args[0]
    if not goes_to:
        return result
    result = pytree.tree_map_only(torch.Tensor, OnSecond, result)
    return return_and_correct_aliasing(operator, args, kwargs, result) if comes_from else result


def _refuse_as_cuda_would(operator, args, given):
    if any(isinstance(each, torch.Generator) for each in given):
        raise MixedDevicesError(f"{operator} got a generator of the CPU")
    if operator.overloadpacket in COPIES:
        return
    if operator.overloadpacket in INDEXING and isinstance(args[0], OnSecond):
        given = [args[0], *args[2:]]  # The indices may be anywhere.
    # So may a tensor of no dimension.
    kinds = {
        isinstance(t, OnSecond) for t in given if torch.is_tensor(t) and (t.dim() or t.is_meta)
    }
    if len(kinds) > 1:
        raise MixedDevicesError(f"{operator} got tensors on two devices")


@contextmanager
def second_device():
    make, autocast = torch.tensor, torch.autocast

    def tensor(*values, device=None, **options):
        return make(*values, **options).to(device)

    class WithoutAutocast(autocast):
        def __init__(self, kind, *_, **__):
            super().__init__("cpu", enabled=False)

    with pytest.MonkeyPatch.context() as patch, _Placing():
        # Neither passes through the dispatcher as it would for CUDA.
        patch.setattr(torch, "tensor", tensor)
        patch.setattr(torch, "autocast", WithoutAutocast)
        for check in ("_has_foreach_support", "_device_has_foreach_support"):
            patch.setattr(torch.nn.utils.clip_grad, check, lambda *_: True)
        yield SECOND
