"""Export torchvision's detectors with their post-processing, and write each as a case with ONNX Runtime's outputs.

The weights are random, but scaled so that some boxes pass each threshold and others do not.

usage: make_detectors.py FOLDER
"""

import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch
from make_cases import write_data
from torch import Tensor, nn
from torchvision.models import detection

REGIONS = {"min_size": 160, "max_size": 224, "num_classes": 5, "rpn_post_nms_top_n_test": 100}
DETECTORS: dict[str, Callable[..., nn.Module]] = {
    "ssdlite": partial(detection.ssdlite320_mobilenet_v3_large, num_classes=5, detections_per_img=40),
    "faster_rcnn": partial(detection.fasterrcnn_resnet50_fpn, **REGIONS),
    "mask_rcnn": partial(detection.maskrcnn_resnet50_fpn, box_detections_per_img=20, **REGIONS),
}


def calibrate(model: nn.Module, images: Tensor) -> None:
    """Gives each batch normalisation the statistics of some images, and spreads the scores."""
    model.eval()
    for name, layer in model.named_modules():
        if isinstance(layer, nn.BatchNorm2d):
            layer.train().momentum = 1.0
            if name.endswith("bn3"):  # A random residual network would amplify rounding errors.
                nn.init.constant_(layer.weight, 0.2)
        elif isinstance(layer, nn.Linear) and name.endswith("cls_score"):
            nn.init.normal_(layer.weight, std=0.3)
    with torch.no_grad():
        model(images)
    model.eval()


def write_detector(case: Path, make: Callable[..., nn.Module]) -> None:
    case.mkdir()
    torch.manual_seed(0)
    model = make(weights=None, weights_backbone=None)
    images = nn.functional.interpolate(torch.rand(5, 3, 12, 16), (120, 150), mode="bilinear")
    calibrate(model, images[1:])
    torch.onnx.export(model, (images[:1],), case / "model.onnx", input_names=["image"], opset_version=17, dynamo=False)
    write_data(case, {"image": images[:1].numpy()})


def main() -> None:
    for name, make in DETECTORS.items():
        write_detector(Path(sys.argv[1]) / name, make)


if __name__ == "__main__":
    main()
