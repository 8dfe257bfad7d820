"""Exports real PyTorch networks to ONNX, to try the importer on what the exporter writes.

    python export_models.py FOLDER [NAME...]     untrained networks, at several opsets
    python export_models.py FOLDER --resnet18    timm/resnet18.a1_in1k from Hugging Face

Needs torch, torchvision, timm and onnx. With TIDLD_TORCH_EXPORTS=FOLDER, the system tests compare
every file in the folder with ONNX Runtime.
"""

import argparse
from pathlib import Path

import timm
import torch
from torch import nn
from torchvision import models


class UNet(nn.Module):
    """Enlarges once by a deconvolution and once by repeating pixels."""

    def __init__(self):
        super().__init__()
        self.down = nn.ModuleList(self.block(i, o) for i, o in ((3, 8), (8, 16), (16, 32)))
        self.up = nn.ModuleList(self.block(i, o) for i, o in ((32, 16), (24, 8)))
        self.enlarge = nn.ConvTranspose2d(32, 16, 2, 2)
        self.head = nn.Conv2d(8, 4, 1)

    @staticmethod
    def block(inputs, outputs):
        convolution = nn.Conv2d(inputs, outputs, 3, padding=1)
        return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.LeakyReLU(0.1))

    def forward(self, x):
        full = self.down[0](x)
        half = self.down[1](nn.functional.max_pool2d(full, 2))
        x = self.enlarge(self.down[2](nn.functional.avg_pool2d(half, 2)))
        rows, columns = half.size(2) - x.size(2), half.size(3) - x.size(3)
        x = nn.functional.pad(
            x, [columns // 2, columns - columns // 2, rows // 2, rows - rows // 2]
        )
        x = self.up[0](torch.cat([half, x], 1))
        x = nn.functional.interpolate(x, size=full.shape[2:], mode="nearest")
        return self.head(self.up[1](torch.cat([full, x], 1)))


class Segmenter(nn.Module):
    """torchvision's segmenters give a dict."""

    def __init__(self, make):
        super().__init__()
        self.network = make(weights=None, weights_backbone=None)

    def forward(self, x):
        return self.network(x)["out"]


class SSDLiteHeads(nn.Module):
    """SSDLite up to its offsets and class scores, without the anchors and the suppression."""

    def __init__(self):
        super().__init__()
        whole = models.detection.ssdlite320_mobilenet_v3_large(weights=None, weights_backbone=None)
        self.backbone, self.head = whole.backbone, whole.head

    def forward(self, x):
        heads = self.head(list(self.backbone(x).values()))
        return heads["bbox_regression"], heads["cls_logits"]


def with_small_head(network, features):
    """The usual layers of a VGG or AlexNet head, without their hundreds of megabytes."""
    network.classifier = nn.Sequential(
        nn.Dropout(), nn.Linear(features, 32), nn.ReLU(), nn.Linear(32, 10), nn.Softmax(1)
    )
    return network


# name: (network, side of the input, opsets)
NETWORKS = {
    "resnet18": (models.resnet18, 64, (7, 17)),
    "mobilenet_v2": (models.mobilenet_v2, 64, (9, 13, 18)),
    "squeezenet": (models.squeezenet1_1, 67, (9, 11, 17)),
    "googlenet": (lambda: models.googlenet(aux_logits=False, init_weights=False), 64, (10, 16)),
    "regnet_x": (models.regnet_x_400mf, 64, (12,)),
    "shufflenet_v2": (models.shufflenet_v2_x0_5, 64, (11, 18)),
    "mobilenet_v3": (models.mobilenet_v3_small, 64, (14,)),
    "mobilenet_v3_timm": (lambda: timm.create_model("mobilenetv3_small_100"), 64, (11, 17)),
    "efficientnet_b0": (models.efficientnet_b0, 64, (13, 18)),
    "regnet_y": (models.regnet_y_400mf, 64, (17,)),
    "lraspp": (lambda: Segmenter(models.segmentation.lraspp_mobilenet_v3_large), 128, (11, 17)),
    "deeplabv3": (
        lambda: Segmenter(models.segmentation.deeplabv3_mobilenet_v3_large),
        130,
        (13, 18),
    ),
    "ssdlite_heads": (SSDLiteHeads, 320, (11, 18)),
    "alexnet": (lambda: with_small_head(models.alexnet(), 256 * 6 * 6), 224, (8, 15)),
    "vgg11": (lambda: with_small_head(models.vgg11_bn(), 512 * 7 * 7), 224, (13,)),
    "unet": (UNet, 32, (11, 13, 18)),
}


def export(network, side, path, opset):
    picture = torch.randn(1, 3, side, side)
    names = {"input_names": ["input"], "output_names": ["output"]}
    open_batch = {"input": {0: "batch"}} if opset % 2 else None
    torch.onnx.export(
        network.eval(),
        (picture,),
        path,
        opset_version=opset,
        dynamo=False,
        dynamic_axes=open_batch,
        **names,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", help="which networks; all by default")
    parser.add_argument("--resnet18", action="store_true")
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    if arguments.resnet18:
        network = timm.create_model("resnet18.a1_in1k", pretrained=True)
        export(network, 224, arguments.folder / "resnet18.onnx", 17)
        return
    torch.manual_seed(1)
    for name in arguments.names or NETWORKS:
        make, side, opsets = NETWORKS[name]
        network = make()
        with torch.no_grad():  # gives each BatchNorm statistics, so that values do not fade away
            for layer in network.modules():
                if isinstance(layer, nn.BatchNorm2d):
                    layer.momentum = 1.0
            network(torch.randn(2, 3, side, side))
        for opset in opsets:
            export(network, side, arguments.folder / f"{name}-{opset}.onnx", opset)


if __name__ == "__main__":
    main()
