"""The time from a key press on the labelling page until Chromium has drawn the next question."""

import io
import os
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image
from playwright.sync_api import Page, sync_playwright

from benchmarks import modes
from benchmarks.common import load, load_images, machine, parser
from benchmarks.environment import use_light_encoders
from learnmart import ActiveReuse, Model
from learnmart.data.dataset import as_dataset
from learnmart.data.labels import classes_of, infer_task
from learnmart.encoders.resnet import resnet_encoder
from learnmart.learn.training import train_model
from learnmart.server.labelling.running import labelling
from learnmart.server.labelling.session import LabellingSession

TARGET_MILLISECONDS = 200
MODELS, ROWS_PER_MODEL = 10, 200
PAUSE_MILLISECONDS = 100

KEY_OF = "(label) => document.querySelector(`#choices [value='${label}']`)?.ariaKeyShortcuts"
# The page puts a question in place only once its picture is decoded. A task queued from the next
# animation frame runs after that frame is drawn.
WATCH = """() => {
    const before = document.getElementById("question");
    let pressed;
    addEventListener("keydown", (event) => (pressed = event.timeStamp), {capture: true});
    window.took = new Promise((resolve) => {
        new MutationObserver((_, observer) => {
            if (before.isConnected) return;
            observer.disconnect();
            requestAnimationFrame(() => setTimeout(() => resolve(performance.now() - pressed)));
        }).observe(before.parentNode, {childList: true});
    });
}"""


@dataclass
class Case:
    """A pool with its true labels, and models trained on other rows."""

    rows: Any
    labels: np.ndarray
    models: list[Model]


def dealt(rows: Any, labels: Sequence[Any], pool: int | None = None) -> Case:
    """Train the models on the first rows, and keep the next ones as the pool."""
    data, labels = as_dataset(rows), np.asarray(labels)
    options = {"task": infer_task(labels), "encoder": resnet_encoder() if data.kind == "image" else None}
    shares = np.arange(MODELS * ROWS_PER_MODEL).reshape(MODELS, -1)
    models = [train_model(data.take(share), labels[share], **options) for share in shares]
    rest = np.arange(shares.size, len(data))[:pool]
    return Case(data.take(rest), labels[rest], models)


def table(folder: Path, name: str) -> Case:
    frame = load(folder, name)
    return dealt(frame.drop(columns=["label", "group"]), frame["label"])


def text(folder: Path, name: str) -> Case:
    frame = load(folder, name)
    return dealt(list(frame["text"]), frame["label"])


def pictures(folder: Path) -> Case:
    encoded, labels = load_images(folder, "cifar10", "test")
    order = np.random.default_rng(0).permutation(len(labels))
    return dealt([encoded[at] for at in order], labels[order], pool=2000)


def photographs(folder: Path, count: int = 40) -> Case:
    """CIFAR-10 enlarged to a camera's size, with grain so that the files are as costly to decode."""
    case = pictures(folder)
    grain = np.random.default_rng(0).integers(0, 24, (3000, 4000, 1), dtype=np.uint8).repeat(3, axis=2)

    def enlarged(row: int) -> bytes:
        content, levels = io.BytesIO(), np.asarray(case.rows.open(row).resize((4000, 3000)))
        Image.fromarray(np.minimum(levels, 231) + grain).save(content, "JPEG", quality=90)
        return content.getvalue()

    return Case([enlarged(row) for row in range(count)], case.labels[:count], case.models)


CASES: dict[str, Callable[[Path], Case]] = {
    "amazon": lambda folder: text(folder, "amazon"),
    "newsgroups": lambda folder: text(folder, "newsgroups"),
    "adult": lambda folder: table(folder, "adult"),
    "beijing_pm25": lambda folder: table(folder, "beijing_pm25"),
    "cifar10": pictures,
    "photographs": photographs,
}


def presses(page: Page, case: Case, count: int) -> Iterator[tuple[float, float]]:
    """Answer truthfully, faster than a person can, and give each wait with the server's CPU time in it."""
    for _ in range(count):
        truth = case.labels[int(page.locator("#question").get_attribute("data-row"))]
        key = page.evaluate(KEY_OF, str(truth))
        if not key:
            page.fill("#value, #find", str(truth))
        page.wait_for_timeout(PAUSE_MILLISECONDS)
        page.wait_for_selector("[data-unseen]", state="detached")
        page.evaluate(WATCH)
        started = time.process_time()
        page.keyboard.press(key or "Enter")
        yield page.evaluate("window.took"), 1000 * (time.process_time() - started)


def measure(page: Page, name: str, case: Case, count: int) -> list[object]:
    classes = classes_of(case.labels) if case.models[0].manifest.classes else None
    count = min(count, len(case.labels) - 1)
    with tempfile.TemporaryDirectory() as folder:
        reuse = ActiveReuse(case.rows, case.models, classes=classes, state=Path(folder, "answers.json"))
        session = LabellingSession(reuse, Path(folder, "model.lw"))
        session.glance_milliseconds = 0  # to answer sooner than a person may, while the estimate still runs
        with labelling(session) as address:
            page.goto(address)
            took, worked = np.transpose(list(presses(page, case, count)))
        assert reuse.labels_used == count
    times = [round(value) for value in (*np.quantile(took, [0.5, 0.95, 1]), np.median(worked))]
    late = f"{(took > TARGET_MILLISECONDS).sum()} of {count}"
    return [
        name,
        reuse.data.kind,
        f"{len(case.labels):,}",
        len(reuse.classes) or "-",
        *times,
        late,
        f"{os.getloadavg()[0]:.1f}",
    ]


def main() -> None:
    use_light_encoders()
    arguments = parser(__doc__)
    arguments.add_argument("--labels", type=int, default=100, help="how many questions to answer")
    arguments.add_argument("--only", nargs="+", choices=CASES, default=list(CASES))
    arguments.add_argument(
        "--browser", default=shutil.which("chromium"), help="Chromium's or Chrome's program"
    )
    options = arguments.parse_args()
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=options.browser, chromium_sandbox=os.geteuid() != 0
        )
        page = browser.new_page(viewport={"width": 1200, "height": 800})
        rows = [measure(page, name, CASES[name](options.data), options.labels) for name in options.only]
        print(f"Chromium {browser.version}, {machine()}\n")
    header = [
        "Data",
        "Kind",
        "Rows",
        "Classes",
        "Median, ms",
        "95th, ms",
        "Worst, ms",
        "Server CPU, ms",
        f"Over {TARGET_MILLISECONDS} ms",
        "Load",
    ]
    modes.show(pd.DataFrame(rows, columns=header), "labelling")


if __name__ == "__main__":
    main()
