"""thingsvision's way from a folder of images to the 16 layer RDMs of wrn_heavier.

thingsvision needs Python 3.11 and torch 2.0, so `benchmarks.extraction` runs this file in the
environment that $THINGSVISION_PYTHON names: python with_thingsvision.py IMAGES OUT
"""

import sys
import time

import numpy as np
from thingsvision import get_extractor
from thingsvision.core.rsa import compute_rdm
from thingsvision.utils.data import DataLoader, ImageDataset
from torchvision import transforms

images, out = sys.argv[1:]
start = time.perf_counter()
extractor = get_extractor("wide_resnet50_2.racm_in1k", pretrained=True, device="cpu", source="timm")
normalise = transforms.Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))
prepare = transforms.Compose([transforms.Resize(224), transforms.ToTensor(), normalise])
dataset = ImageDataset(images, out, "pt", transforms=prepare)
blocks = [f"layer{stage}.{k}" for stage, n in enumerate([3, 4, 6, 3], 1) for k in range(n)]
features = extractor.extract_features(
    DataLoader(dataset, 32, "pt"), module_names=blocks, flatten_acts=True
)
rdms = [compute_rdm(features.pop(block), "correlation") for block in blocks]
seconds = time.perf_counter() - start
upper = np.triu_indices(len(dataset), 1)
np.savez(f"{out}/result.npz", seconds=seconds, rdms=[rdm[upper] for rdm in rdms])
