"""Small ONNX models that have most of the ops which kiln imports."""

import re
from collections.abc import Iterator

import numpy as np
import onnx
from onnx import numpy_helper

# Each paragraph computes y from x, which is [N, 2, 4, 4]. w3x2 is a weight of that shape, and
# (1, 2) and (1.0, 2.0) are constant lists.
BODIES = """
a = Conv<pads=[1,1,1,1], strides=[2,1], dilations=[1,1], group=2>(x, w2x1x3x3, w2)
y = BatchNormalization<epsilon=0.1>(a, w2, w2, w2, w2)

y = ConvTranspose<strides=[2,2], pads=[1,0,0,1], output_padding=[1,0], group=1, dilations=[1,1]>(x,
    w2x2x2x2)

a = Conv<auto_pad="SAME_UPPER", kernel_shape=[2,2]>(x, w2x2x2x2)
y = ConvTranspose<output_shape=[5,5]>(a, w2x2x2x2)

y = MaxPool<kernel_shape=[2,2], strides=[2,1], pads=[0,1,0,1], dilations=[1,2], ceil_mode=1>(x)

a = AveragePool<kernel_shape=[3,2], strides=[1,2], pads=[1,0,1,0], count_include_pad=0,
    ceil_mode=1>(x)
y = GlobalAveragePool(a)

a = InstanceNormalization(x, w2, w2)  b = GroupNormalization<num_groups=2>(a, w2, w2)
y = LayerNormalization<axis=-1>(b, w4, w4)

a = Flatten<axis=1>(x)  b = Gemm<transB=1, transA=0, alpha=2.0>(a, w1x32, w1)  c = MatMul(b, w1x2)
y = Softmax<axis=1>(c)

a = Einsum<equation="...ij,jk->...ik">(x, w4x2)  b = Transpose<perm=[0,1,3,2]>(x)  c = MatMul(x, b)
d = Div(c, (2.0))  e = Softmax<axis=-1>(d)  f = MatMul(e, x)  y = MatMul(f, a)

y = Resize<mode="cubic", cubic_coeff_a=-0.5, antialias=1, exclude_outside=1>(x, , (1.0, 1.0, 2.0,
    0.5))

y = Resize<mode="nearest", nearest_mode="floor", axes=[2,3], keep_aspect_ratio_policy="stretch">(x,
    , , (3, 5))

y = Resize<mode="linear", coordinate_transformation_mode="align_corners">(x, , , (2, 2, 3, 5))

a = Slice(x, (3, 0), (0, 9), (2, -1), (-1, 2))  b, c = Split<axis=2>(a, (1, 2))
d, e = Split<axis=1, num_outputs=2>(b)  y = Concat<axis=1>(d, e, b)

a = Pad<mode="reflect">(x, (0, 0, 1, 2, 0, 0, -1, 1))  b = Pad<mode="wrap">(a, (1, 1), , (2))
c = Pad(b, (1, 1), (1.0), (-1))  y = Trilu<upper=0>(c, (1))

a = Gather<axis=2>(x, (0, -1))  i = ArgMax<axis=3, keepdims=1, select_last_index=1>(a)
y = GatherElements<axis=3>(a, i)

i = Reshape((0, 1), (2, 1))  a = GatherND<batch_dims=0>(x, i)  b = GatherND<batch_dims=1>(x, i)
c = ScatterND<reduction="add">(x, i, a)  y = Add(c, b)

s = Shape<start=1, end=3>(x)  t = Concat<axis=0>((0), s, (-1))  a = Reshape<allowzero=0>(x, t)
b = Unsqueeze(a, (1))  c = Expand(b, (1, 3, 1, 1, 1))  y = Tile(c, (1, 1, 2, 1, 1))

n = Size(x)  z = Squeeze((0), (0))  d = Squeeze((16))  r = Range(z, n, d)
c = ConstantOfShape((2, 4))  f = Cast<to=1>(r)  g = Mul(c, f)
y = CumSum<exclusive=1, reverse=1>(g, z)

a = SpaceToDepth<blocksize=2>(x)  y = DepthToSpace<blocksize=2, mode="CRD">(a)

a = ReduceMean<keepdims=1>(x, (2, -1))  b = ReduceProd<noop_with_empty_axes=0>(a, (1))
c = ReduceLogSumExp<keepdims=0>(b)  y = ReduceL2(c)

a = Reshape(x, (2, 16, 2))
y, h, c = LSTM<hidden_size=1, direction="bidirectional", layout=0>(a, w2x4x2, w2x4x1, w2x8)

a = Reshape(x, (2, 16, 2))
y, h = GRU<hidden_size=1, linear_before_reset=1, layout=1>(a, w1x3x2, w1x3x1, w1x6, , w2x1x1)

a = Clip(x, (0.0), (1.0))  b = Pow(a, (3.0))  c = Mod<fmod=1>(b, x)  d = Less(c, a)
e = Where(d, a, b)  f = PRelu(e, w4)  g = Dropout(f, (0.5))  h = Elu<alpha=1.0>(g)  y = Max(h, a, b)

a = Div(x, (1.4142135))  b = Erf(a)  c = Add(b, (1.0))  d = Mul(x, c)  e = Mul(d, (0.5))
k = Constant<value_floats=[1.0]>()  y = Sub(e, k)

c = Equal((1), (1))
y = If(c) <then_branch = t () => (float p) { p = Relu(x) }, else_branch = e () => (float q) { q =
    Identity(x) }>
"""


def model(body: str, opset: int = 21) -> onnx.ModelProto:
    stored = [
        numpy_helper.from_array(np.ones([int(size) for size in name[1:].split("x")], "f"), name)
        for name in sorted(set(re.findall(r"\bw\d[\dx]*", body)))
    ]

    def constant(match: re.Match) -> str:
        is_real = "." in match[1]
        values = [(float if is_real else int)(value) for value in match[1].split(",")]
        kind = onnx.TensorProto.FLOAT if is_real else onnx.TensorProto.INT64
        stored.append(onnx.helper.make_tensor(str(len(stored)) + "k", kind, [len(values)], values))
        return f'"{stored[-1].name}"'

    body = re.sub(r"\(([-\d][-\d.,\s]*)\)", constant, body)
    head = f'<ir_version: 9, opset_import: ["": {opset}]> g (float[N,2,4,4] x) => (float[] y)'
    parsed = onnx.parser.parse_model(f"{head} {{ {body} }}")
    parsed.graph.initializer.extend(stored)
    return parsed


def models() -> Iterator[bytes]:
    yield from (model(body).SerializeToString() for body in BODIES.split("\n\n"))
    older = "a = Softmax<axis=1>(x) b = Unsqueeze<axes=[0]>(a) y = ReduceSum<axes=[1]>(b)"
    yield model(older, 11).SerializeToString()
