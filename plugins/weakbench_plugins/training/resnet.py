"""Pre-activation ResNets: He, Zhang, Ren and Sun, Identity Mappings in Deep Residual Networks, ECCV 2016."""

from torch import Tensor, nn

BLOCKS = {"resnet10": (1, 1, 1, 1), "resnet18": (2, 2, 2, 2), "resnet34": (3, 4, 6, 3)}
SMALL_IMAGE = 64


class Block(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: int) -> None:
        super().__init__()
        self.activate = nn.Sequential(nn.BatchNorm2d(inputs), nn.ReLU(inplace=True))
        self.residual = nn.Sequential(
            nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False),
            nn.BatchNorm2d(outputs),
            nn.ReLU(inplace=True),
            nn.Conv2d(outputs, outputs, 3, 1, 1, bias=False),
        )
        self.project = nn.Conv2d(inputs, outputs, 1, bias=False) if stride > 1 else None
        self.stride = stride

    def forward(self, x: Tensor) -> Tensor:
        active = self.activate(x)
        if self.project:
            # Sliced, since torch's strided 1 x 1 convolution overruns its memory on fewer than eight channels.
            x = self.project(active[:, :, :: self.stride, :: self.stride])
        result: Tensor = self.residual(active) + x
        return result


class Average(nn.Module):
    """Torch's adaptive pooling has no repeatable gradient on a GPU."""

    def forward(self, x: Tensor) -> Tensor:
        return x.mean(dim=(2, 3))


def resnet(name: str, channels: int, size: int, n_classes: int) -> nn.Module:
    """Small images get CIFAR's stem, which keeps their size, and larger ones ImageNet's, which quarters it."""
    layers: list[nn.Module] = [nn.Conv2d(3, channels, 3, 1, 1, bias=False)]
    if size > SMALL_IMAGE:
        layers = [
            nn.Conv2d(3, channels, 7, 2, 3, bias=False),
            nn.BatchNorm2d(channels),
            nn.ReLU(inplace=True),
            nn.MaxPool2d(3, 2, 1),
        ]
    for stage, count in enumerate(BLOCKS[name]):
        for place in range(count):
            stride = 2 if stage and not place else 1
            layers.append(Block(channels, channels := channels * stride, stride))
    ending = [nn.BatchNorm2d(channels), nn.ReLU(inplace=True), Average(), nn.Linear(channels, n_classes)]
    return nn.Sequential(*layers, *ending)
