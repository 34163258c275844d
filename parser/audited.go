package parser

import (
	"slices"
	"strings"
)

// takeLengths lists, by domain, the operators whose parsers never take a bound for a run-time length. Any other is
// refused when it meets one.
//
// Value.Shape holds bounds. Before an operator joins the list, each use of Shape in its parser must either follow a
// needFixed of that axis, or become Extents, whose Value is the length of the run. The random graphs and
// TestEveryOperatorHonoursOrRefusesLengths then compare its results with those for fixed shapes.
var takeLengths = map[string][]string{
	onnxDomain: strings.Fields(`Abs Acos Acosh Add And ArgMax ArgMin Asin Asinh Atan Atanh Attention AveragePool
		BatchNormalization Bernoulli BitCast BitShift BitwiseAnd BitwiseNot BitwiseOr BitwiseXor Cast
		CastLike Ceil Celu CenterCropPad Clip Compress Concat ConcatFromSequence ConstantOfShape Conv
		ConvInteger ConvTranspose Cos Cosh CumProd CumSum DFT DeformConv DepthToSpace DequantizeLinear Det
		Div Dropout DynamicQuantizeLinear Einsum Elu Equal Erf Exp Expand Expm1 EyeLike Flatten Floor GRU
		Gather GatherElements GatherND GeGLU Gelu Gemm GlobalAveragePool GlobalLpPool GlobalMaxPool
		Greater GreaterOrEqual GridSample GroupNormalization HardSigmoid HardSwish Hardmax Identity If
		InstanceNormalization IsInf IsNaN LRN LSTM LayerNormalization LeakyRelu Less LessOrEqual Log Log1p
		LogSoftmax Loop LpNormalization LpPool MatMul MatMulInteger Max MaxPool MaxRoiPool Mean
		MeanVarianceNormalization Min Mish Mod Mul Neg NegativeLogLikelihoodLoss NonMaxSuppression NonZero
		Not OneHot Optional OptionalGetElement OptionalHasElement Or PRelu Pad Pow QLinearConv
		QLinearMatMul QuantizeLinear RMSNormalization RNN RandomNormalLike RandomUniformLike Range
		Reciprocal ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin
		ReduceProd ReduceSum ReduceSumSquare Relu Reshape Resize ReverseSequence RoiAlign RotaryEmbedding
		Round STFT Scan Scatter ScatterElements ScatterND Selu SequenceAt SequenceConstruct SequenceErase
		SequenceInsert SequenceLength SequenceMap Shape Shrink Sigmoid Sign SimplifiedLayerNormalization
		Sin Sinh Size Slice Softmax SoftmaxCrossEntropyLoss Softplus Softsign SpaceToDepth Split
		SplitToSequence Sqrt Squeeze Sub Sum SwiGLU Swish Tan Tanh TensorScatter TfIdfVectorizer
		ThresholdedRelu Tile TopK Transpose Trilu Unique Unsqueeze Upsample Where Xor`),
	mlDomain: strings.Fields(`ArrayFeatureExtractor Binarizer FeatureVectorizer Imputer LabelEncoder LinearClassifier
		LinearRegressor Normalizer OneHotEncoder SVMClassifier SVMRegressor Scaler TreeEnsemble
		TreeEnsembleClassifier TreeEnsembleRegressor ZipMap`),
	microsoftDomain: strings.Fields(`Attention BiasGelu CDist DequantizeLinear DynamicQuantizeLSTM DynamicQuantizeMatMul
		EmbedLayerNormalization FastGelu FusedConv FusedGemm FusedMatMul GatherBlockQuantized Gelu
		GroupQueryAttention MatMulIntegerToFloat MatMulNBits MoE MultiHeadAttention QAttention
		QEmbedLayerNormalization QGemm QLinearAdd QLinearAveragePool QLinearConcat QLinearConv
		QLinearGlobalAveragePool QLinearLeakyRelu QLinearMul QLinearReduceMean QLinearSigmoid
		QLinearSoftmax QLinearWhere QMoE QuantizeLinear QuickGelu RotaryEmbedding SkipLayerNormalization
		SkipSimplifiedLayerNormalization TransposeMatMul`),
	"ai.onnx.preview.training": {"Adagrad", "Adam", "Momentum"},
}

// dialectTakesLengths is takeLengths for Deeploy's operators, which have several domains.
var dialectTakesLengths = strings.Fields(`DebugPrint GeluGrad IntegerDiv RMSNorm RQGemm RQIntegerDiv RQMatMul RequantShift RequantizediGELU
		SGD SoftmaxGrad TrueIntegerDiv iGELU iHardswish iLayerNorm iNoNorm iRMSNorm iSoftmax`)

// refuseUnhandledLengths refuses a run-time length that the node's operator is not known to handle. The nodes of a
// function are asked in turn, and the builder guards a target's own operators.
func (n *node) refuseUnhandledLengths() {
	handled := takeLengths[n.proto.Domain]
	if dialectOperator(n.proto) != nil {
		handled = dialectTakesLengths
	}
	for _, input := range n.inputs {
		for i := 0; input != nil && i < len(input.tensors); i++ {
			if x := input.tensors[i]; x.IsDynamic() && !slices.Contains(handled, n.proto.OpType) &&
				n.functions.calledBy(n.proto) == nil && n.Custom[qualifiedName(n.proto)] == nil {
				n.needFixed(x, axesFrom(x, 0)...)
			}
		}
	}
}
