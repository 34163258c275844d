"""Export full-size models of many families, with random weights, as test cases for compare.py."""

import argparse
import json
import tempfile
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from numpy.typing import NDArray
from onnx import numpy_helper
from onnxruntime import quantization
from torch import Tensor, nn

Exporter = Callable[[Path], None]


def save_inputs(folder: Path, *arrays: NDArray[Any], **data: object) -> None:
    (folder / "test_data_set_0").mkdir(parents=True, exist_ok=True)
    for index, array in enumerate(arrays):
        onnx.save_tensor(numpy_helper.from_array(array), folder / f"test_data_set_0/input_{index}.pb")
    (folder / "data.json").write_text(json.dumps(data))


def export(folder: Path, model: nn.Module, *inputs: Tensor) -> None:
    """Batch norms first learn the input's statistics, or random weights would make the activations vanish.

    Their scales become 1: a ResNet starts with some of 0, and Smelt would remove the layers before those.
    """
    norms = [module for module in model.modules() if isinstance(module, nn.BatchNorm2d)]
    for norm in norms:
        norm.momentum = 1.0
        nn.init.ones_(norm.weight)
    with torch.no_grad():
        if norms:
            model.train()(torch.cat([inputs[0], torch.randn_like(inputs[0])]))
        save_inputs(folder, *(tensor.numpy() for tensor in inputs))
        torch.onnx.export(model.eval(), inputs, folder / "model.onnx", opset_version=17, dynamo=False)


class Call(nn.Module):
    def __init__(self, inner: nn.Module, function: Callable[..., Tensor]) -> None:
        super().__init__()
        self.inner, self.function = inner, function

    def forward(self, *inputs: Tensor) -> Tensor:
        return self.function(self.inner, *inputs)


def conv(inputs: int, outputs: int, size: int = 1, stride: int = 1) -> nn.Module:
    window = nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False)
    return nn.Sequential(window, nn.BatchNorm2d(outputs), nn.SiLU())


class C2f(nn.Module):
    def __init__(self, inputs: int, outputs: int, depth: int = 1, shortcut: bool = False) -> None:
        super().__init__()
        half, self.shortcut = outputs // 2, shortcut
        self.first, self.last = conv(inputs, outputs), conv((2 + depth) * half, outputs)
        self.blocks = nn.ModuleList(nn.Sequential(conv(half, half, 3), conv(half, half, 3)) for _ in range(depth))

    def forward(self, x: Tensor) -> Tensor:
        parts = list(self.first(x).chunk(2, 1))
        for block in self.blocks:
            parts.append(parts[-1] + block(parts[-1]) if self.shortcut else block(parts[-1]))
        return self.last(torch.cat(parts, 1))


class Detector(nn.Module):
    """The shape of YOLOv8n, up to the distances of its boxes and the scores."""

    def __init__(self) -> None:
        super().__init__()
        stages = [
            nn.Sequential(conv(c // 2, c, 3, 2), C2f(c, c, n, True)) for c, n in ((32, 1), (64, 2), (128, 2), (256, 1))
        ]
        self.stages = nn.ModuleList([nn.Sequential(conv(3, 16, 3, 2), *stages[:2]), *stages[2:]])
        self.pyramid = nn.ModuleList([conv(256, 128), conv(512, 256)])
        self.neck = nn.ModuleList([C2f(384, 128), C2f(192, 64), C2f(192, 128), C2f(384, 256)])
        self.down = nn.ModuleList([conv(64, 64, 3, 2), conv(128, 128, 3, 2)])
        self.boxes, self.scores = (
            nn.ModuleList(nn.Sequential(conv(c, n, 3), conv(n, n, 3), nn.Conv2d(n, n, 1)) for c in (64, 128, 256))
            for n in (64, 80)
        )
        self.distance = nn.Conv2d(16, 1, 1, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        up = partial(nn.functional.interpolate, scale_factor=2)
        fine, middle, coarse = [x := stage(x) for stage in self.stages]
        pools = [self.pyramid[0](coarse)]
        for _ in range(3):
            pools.append(nn.functional.max_pool2d(pools[-1], 5, 1, 2))
        coarse = self.pyramid[1](torch.cat(pools, 1))
        middle = self.neck[0](torch.cat([up(coarse), middle], 1))
        fine = self.neck[1](torch.cat([up(middle), fine], 1))
        middle = self.neck[2](torch.cat([self.down[0](fine), middle], 1))
        coarse = self.neck[3](torch.cat([self.down[1](middle), coarse], 1))
        levels = zip((fine, middle, coarse), self.boxes, self.scores, strict=True)
        boxes, scores = torch.cat([torch.cat([b(y), s(y)], 1).flatten(2) for y, b, s in levels], 2).split((64, 80), 1)
        boxes = self.distance(boxes.unflatten(1, (4, 16)).transpose(1, 2).softmax(1)).flatten(1, 2)
        return torch.cat([boxes, scores.sigmoid()], 1)


def image_model(name: str, size: int, folder: Path) -> None:
    import timm

    export(folder, timm.create_model(name, exportable=True), torch.randn(1, 3, size, size))


def distilbert(folder: Path) -> None:
    from transformers import DistilBertConfig, DistilBertModel

    model = Call(DistilBertModel(DistilBertConfig()), lambda m, ids, mask: m(input_ids=ids, attention_mask=mask)[0])
    export(folder, model, torch.randint(1000, 30000, (1, 128)), torch.ones(1, 128, dtype=torch.int64))


def whisper(folder: Path) -> None:
    from transformers.models.whisper.modeling_whisper import WhisperConfig, WhisperEncoder

    export(folder, Call(WhisperEncoder(WhisperConfig()), lambda m, x: m(x)[0]), torch.randn(1, 80, 3000))


def mlp(folder: Path) -> None:
    layers = [layer for shape in ((784, 1024), (1024, 1024), (1024, 512)) for layer in (nn.Linear(*shape), nn.ReLU())]
    export(folder, nn.Sequential(*layers, nn.Linear(512, 10)), torch.randn(32, 784))


def forest(rows: int, folder: Path) -> None:
    from skl2onnx import to_onnx
    from sklearn.ensemble import GradientBoostingRegressor

    x = np.random.default_rng(0).standard_normal((4000, 30), dtype=np.float32)
    y = np.sin(x[:, :15] * x[:, 15:]).sum(1)
    trees = GradientBoostingRegressor(n_estimators=300, max_depth=6, max_features=3, subsample=0.5, random_state=0)
    model = to_onnx(trees.fit(x[rows:], y[rows:]), x, target_opset={"": 17, "ai.onnx.ml": 3})
    for port in (*model.graph.input, *model.graph.output):
        port.type.tensor_type.shape.dim[0].dim_value = rows
    save_inputs(folder, x[:rows])
    onnx.save(model, folder / "model.onnx")


def quantized(source: Exporter, dynamic: bool, folder: Path) -> None:
    """By ONNX Runtime's quantiser, in the format that it prefers on x86: uint8 activations and int8 weights."""
    source(folder)
    path = folder / "model.onnx"
    with tempfile.NamedTemporaryFile(suffix=".onnx") as floats:
        if dynamic:
            onnx.save(onnx.load(path), floats.name)
            quantization.quantize_dynamic(floats.name, path, weight_type=quantization.QuantType.QInt8)
            return
        quantization.quant_pre_process(path, floats.name, skip_symbolic_shape=True)
        image = numpy_helper.to_array(onnx.load_tensor(folder / "test_data_set_0/input_0.pb"))
        samples = iter([{onnx.load(path).graph.input[0].name: image}])
        reader = type("Reader", (), {"get_next": lambda _: next(samples, None)})()
        unsigned = quantization.QuantType.QUInt8
        quantization.quantize_static(floats.name, path, reader, per_channel=True, activation_type=unsigned)
        # Random weights magnify a step of rounding, so that any two engines differ.
        (folder / "data.json").write_text(json.dumps({"agree": 0.5}))


def detector(folder: Path) -> None:
    export(folder, Detector(), torch.randn(1, 3, 320, 320))


def lstm(folder: Path) -> None:
    export(folder, Call(nn.LSTM(80, 256, 2), lambda m, x: m(x)[0]), torch.randn(100, 1, 80))


def torchvision_model(name: str, shape: tuple[int, ...], folder: Path, **options: object) -> None:
    from torchvision.models import get_model

    model = Call(get_model(name, **options), lambda m, x: y["out"] if isinstance(y := m(x), dict) else y)
    export(folder, model, torch.randn(shape))


def transformer(family: str, example: Callable[[], Tensor], folder: Path, **sizes: object) -> None:
    import transformers

    config = transformers.AutoConfig.for_model(family, **sizes)
    inner = transformers.T5EncoderModel(config) if family == "t5" else transformers.AutoModel.from_config(config)
    x = example()
    if x.is_floating_point():
        export(folder, Call(inner, lambda m, x: m(x)[0]), x)
    else:
        export(folder, Call(inner, lambda m, ids, mask: m(ids, attention_mask=mask)[0]), x, torch.ones_like(x))


def u_net(folder: Path) -> None:
    def level(channels: int) -> nn.Module:
        def block(inputs: int) -> list[nn.Module]:
            return [nn.Conv2d(inputs, channels, 3, padding=1), nn.GroupNorm(8, channels), nn.LeakyReLU()]

        if channels == 128:
            return nn.Sequential(*block(64), *block(128))
        below = nn.Sequential(nn.MaxPool2d(2), level(2 * channels), nn.ConvTranspose2d(2 * channels, channels, 2, 2))
        skip = Call(below, lambda m, x: torch.cat([x, m(x)], 1))
        return nn.Sequential(*block(channels // 2), skip, *block(2 * channels))

    export(folder, nn.Sequential(conv(3, 8, 3), level(16), nn.Conv2d(16, 2, 1)), torch.randn(1, 3, 128, 128))


def upscaler(folder: Path) -> None:
    layers = [nn.Conv2d(1, 64, 5, padding=2), nn.PReLU(64), nn.Conv2d(64, 32, 3, padding=1, padding_mode="reflect")]
    layers += [nn.InstanceNorm2d(32, affine=True), nn.Tanh(), nn.Conv2d(32, 9, 3, padding=1), nn.PixelShuffle(3)]
    export(folder, nn.Sequential(*layers), torch.randn(1, 1, 128, 128))


def conformer(folder: Path) -> None:
    sizes = {"hidden_size": 144, "num_attention_heads": 4, "intermediate_size": 576, "num_hidden_layers": 4}
    transformer("wav2vec2-bert", partial(torch.randn, 1, 100, 160), folder, **sizes)


def gru(folder: Path) -> None:
    export(folder, Call(nn.GRU(64, 128, 2, bidirectional=True), lambda m, x: m(x)[0]), torch.randn(100, 4, 64))


def tokens() -> Tensor:
    return torch.randint(1000, (1, 64))


MODELS: dict[str, Exporter] = {
    "mobilenet_v3": partial(image_model, "mobilenetv3_large_100", 224),
    "efficientnet_lite0": partial(image_model, "efficientnet_lite0", 224),
    "resnet18_int8": partial(quantized, partial(image_model, "resnet18", 224), False),
    "mobilenet_v2_int8": partial(quantized, partial(image_model, "mobilenetv2_100", 224), False),
    "yolo": detector,
    "convnext_tiny": partial(image_model, "convnext_tiny", 224),
    "deit_tiny": partial(image_model, "deit_tiny_patch16_224", 224),
    "lraspp": partial(torchvision_model, "lraspp_mobilenet_v3_large", (1, 3, 320, 320), weights_backbone=None),
    "lstm": lstm,
    "mlp_32": mlp,
    "forest_1": partial(forest, 1),
    "forest_1000": partial(forest, 1000),
    "distilbert": distilbert,
    "distilbert_dynamic_int8": partial(quantized, distilbert, True),
    "whisper_tiny_encoder": whisper,
}

OTHER_FAMILIES: dict[str, Exporter] = {
    "efficientnet_b0": partial(image_model, "efficientnet_b0", 224),
    "regnet_y": partial(image_model, "regnety_004", 224),
    "ghostnet": partial(image_model, "ghostnet_100", 224),
    "mobilevit": partial(image_model, "mobilevit_xxs", 256),
    "levit": partial(image_model, "levit_128s", 224),
    "shufflenet": partial(torchvision_model, "shufflenet_v2_x1_0", (1, 3, 224, 224)),
    "squeezenet": partial(torchvision_model, "squeezenet1_1", (1, 3, 224, 224)),
    "densenet": partial(torchvision_model, "densenet121", (1, 3, 128, 128)),
    "googlenet": partial(torchvision_model, "googlenet", (1, 3, 224, 224), aux_logits=False, init_weights=False),
    "u_net": u_net,
    "upscaler": upscaler,
    "swin": partial(transformer, "swin", partial(torch.randn, 1, 3, 224, 224), depths=[2, 2, 2, 1], embed_dim=48),
    "segformer": partial(transformer, "segformer", partial(torch.randn, 1, 3, 256, 256)),
    "gpt2": partial(transformer, "gpt2", tokens, n_layer=4, n_embd=384, n_head=6, vocab_size=1000, use_cache=False),
    "t5_encoder": partial(transformer, "t5", tokens, num_layers=3, vocab_size=1000),
    "wav2vec2": partial(transformer, "wav2vec2", partial(torch.randn, 1, 16000), num_hidden_layers=1),
    "conformer": conformer,
    "gru": gru,
    "mobilenet_v3_int8": partial(quantized, MODELS["mobilenet_v3"], False),
    "yolo_int8": partial(quantized, detector, False),
    "deit_tiny_int8": partial(quantized, MODELS["deit_tiny"], False),
    "lstm_dynamic_int8": partial(quantized, lstm, True),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    known = MODELS | OTHER_FAMILIES
    parser.add_argument("names", nargs="*", help=f"of: {', '.join(known)}")
    parser.add_argument("--others", action="store_true", help="by default the other families, and not the first 15")
    parser.add_argument("--output", type=Path, required=True)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    for name in options.names or (OTHER_FAMILIES if options.others else MODELS):
        torch.manual_seed(0)
        known[name](options.output / name)
        print(name, flush=True)


if __name__ == "__main__":
    main()
