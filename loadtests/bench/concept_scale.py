"""Discovery and clustering of ever more images, each in a process of its own, so that its peak memory is its own."""

import subprocess
import sys
from pathlib import Path

import whyserve
from loadtests.bench.measure import duration, heading, line, once, peak_memory

COUNTS = 500, 5_000


def write_pictures(folder: Path, count: int) -> list[Path]:
    """Random views of the photos that ship with scikit-image."""
    import torch
    from PIL import Image
    from skimage import data
    from torchvision import transforms

    photos = [Image.fromarray(photo()) for photo in (data.chelsea, data.coffee, data.rocket, data.astronaut)]
    view = transforms.Compose([transforms.RandomResizedCrop(256, (0.2, 1)), transforms.RandomHorizontalFlip()])
    torch.manual_seed(0)
    folder.mkdir()
    for at in range(count):
        view(photos[at % len(photos)]).save(folder / f"{at}.jpg")
    return [folder / f"{at}.jpg" for at in range(count)]


def measure(repo: str, kind: str, model: str, files: str) -> None:
    inputs = sorted(Path(files).parent.iterdir())[: int(Path(files).name)] if files else None
    with whyserve.local(repo) as client:
        start = client.discover_concepts if kind == "discovery" else client.find_clusters
        seconds, result = once(lambda: start(model, inputs=inputs).result())
    made = f"{len(result)} concepts" if kind == "discovery" else f"{len(result.indices):,} maps"
    print(seconds, peak_memory(), made, sep="\n")


def run(repo: Path) -> None:
    from loadtests.bench.network_cases import resnet

    heading("Concept jobs on ResNet-18", "job", "data", "images", "result", "time", "for each image", "peak memory")
    files, whole, binary = write_pictures(repo / ".pictures", max(COUNTS)), resnet(18).module, resnet(18).module
    for name, weights in list(binary.fc.named_parameters()):  # an espresso or a cat, so that half are of one class
        weights.data = getattr(whole.fc, name).data[[967, 285]]
    for kind, module in (("discovery", whole), ("clustering", binary)):
        for count in COUNTS:
            whyserve.add_model(repo, name := f"{kind}-{count}", module, files[:count], preprocessing="imagenet")
            for given in ("", str(files[0].parent / str(count)))[: 1 + (count == max(COUNTS))]:
                command = sys.executable, "-m", __name__, str(repo), kind, name, given
                seconds, memory, made = subprocess.check_output(command, text=True).splitlines()
                times = duration(float(seconds)), duration(float(seconds) / count)
                line(kind, "files" if given else "reference", f"{count:,}", made, *times, memory)


if __name__ == "__main__":
    measure(*sys.argv[1:])
