"""The ONNX operators that a model may use. Each is deterministic, ends, and touches no file."""

_STANDARD = """
    Abs Acos Acosh Add And ArgMax ArgMin Asin Asinh Atan Atanh Attention AveragePool BatchNormalization Cast
    CastLike Ceil Celu Clip Compress Concat Constant ConstantOfShape Conv ConvInteger ConvTranspose Cos Cosh
    CumSum DepthToSpace DequantizeLinear Div Dropout DynamicQuantizeLinear Einsum Elu Equal Erf Exp Expand
    EyeLike Flatten Floor GRU Gather GatherElements GatherND Gelu Gemm GlobalAveragePool GlobalLpPool
    GlobalMaxPool Greater GreaterOrEqual GroupNormalization HardSigmoid HardSwish Hardmax Identity
    InstanceNormalization IsInf IsNaN LRN LSTM LayerNormalization LeakyRelu Less LessOrEqual Log LogSoftmax
    LpNormalization LpPool MatMul MatMulInteger Max MaxPool Mean Min Mish Mod Mul Neg NonZero Not OneHot Or
    PRelu Pad Pow QLinearConv QLinearMatMul QuantizeLinear RMSNormalization RNN Range Reciprocal ReduceL1
    ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum ReduceSumSquare
    Relu Reshape Resize Round ScatterElements ScatterND Selu Shape Sigmoid Sign Sin Sinh Size Slice Softmax
    Softplus Softsign SpaceToDepth Split Sqrt Squeeze StringNormalizer Sub Sum Tan Tanh TfIdfVectorizer
    ThresholdedRelu Tile TopK Transpose Trilu Unsqueeze Where Xor
"""
_CLASSICAL = """
    ArrayFeatureExtractor Binarizer CategoryMapper Imputer LabelEncoder LinearClassifier LinearRegressor
    Normalizer OneHotEncoder SVMClassifier SVMRegressor Scaler TreeEnsembleClassifier TreeEnsembleRegressor
"""
# Tokenizer's patterns run on RE2, whose time is linear in the text.
_CONTRIBUTED = "CDist Tokenizer"

ALLOWED = frozenset(
    (domain, name)
    for domain, names in {"": _STANDARD, "ai.onnx.ml": _CLASSICAL, "com.microsoft": _CONTRIBUTED}.items()
    for name in names.split()
)

# Of these, the ones that may be given strings: to turn them into numbers, or to pass them on.
STRING_READERS = frozenset(
    {"CategoryMapper", "Equal", "LabelEncoder", "OneHotEncoder", "Shape", "TfIdfVectorizer"}
)
_MOVERS = """
    ArrayFeatureExtractor Concat Flatten Gather Identity Reshape Slice Split Squeeze StringNormalizer
    Tokenizer Unsqueeze
"""
STRING_MOVERS = frozenset(_MOVERS.split())
