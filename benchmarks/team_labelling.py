"""Five browsers label at once through `learnmart adapt --web`, which is killed at random and restarted."""

import asyncio
import json
import os
import random
import re
import shutil
import signal
import sys
import tempfile
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd
from playwright.async_api import BrowserType, Page, async_playwright

from benchmarks import modes
from benchmarks.common import load, machine, parser
from benchmarks.labelling import KEY_OF, TARGET_MILLISECONDS
from learnmart import ActiveReuse

OWNER, GUESTS = "owner", ["first", "second", "third", "fourth"]
ROWS = 3_000
THINKING_SECONDS = 0.5, 1.5
# The number of people, the overlap, and the labels that are there before they start.
CASES = {
    "team": (5, 0.0, 200),
    "overlap": (5, 0.2, 0),
    "alone": (1, 0.0, 200),
}

# Resolves once the page has dealt with the next key press, after the frame that draws the outcome.
WATCH = """() => {
    let pressed;
    addEventListener("keydown", (event) => (pressed = event.timeStamp), {capture: true, once: true});
    window.outcome = new Promise((resolve) => {
        new MutationObserver((_, observer) => {
            if (document.body.ariaBusy === "true") return;
            observer.disconnect();
            const {className, textContent} = document.getElementById("notice");
            const report = () => resolve([!className, textContent, performance.now() - pressed]);
            requestAnimationFrame(() => setTimeout(report));
        }).observe(document.body, {attributeFilter: ["aria-busy"]});
    });
}"""


@dataclass
class Tally:
    """What the browsers saw. A wait is `cold` if it is a person's first since the server started."""

    shown: defaultdict[int, set[str]] = field(default_factory=lambda: defaultdict(set))
    acknowledged: dict[tuple[str, int], str] = field(default_factory=dict)
    waits: list[float] = field(default_factory=list)
    cold: list[float] = field(default_factory=list)
    cut_off: int = 0
    refusals: list[str] = field(default_factory=list)


class Server:
    """The real command, in a process of its own."""

    def __init__(self, folder: Path, overlap: float, labelled: bool) -> None:
        flags = ["--class-file", "classes.txt", "--budget", "100000", "--overlap", str(overlap), "-k", "0"]
        flags += ["--web", "--no-open", "--labeller", OWNER, *(f"--invite={name}" for name in GUESTS)]
        if labelled:
            flags += ["--label", "label"]
        self._command = ["-m", "learnmart", "adapt", "rows.csv", "-o", "m.lw", "--market", "market", *flags]
        self._folder, self.starts = folder, 0
        self.addresses: dict[str, str] = {}
        self.running, self.pressed = asyncio.Event(), asyncio.Event()

    async def start(self) -> None:
        self._process = await asyncio.create_subprocess_exec(
            sys.executable, *self._command, cwd=self._folder, stderr=asyncio.subprocess.PIPE
        )
        said = (await self._process.stderr.readuntil(b"to stop.")).decode()
        self.addresses |= {OWNER: re.search(r"Label at (\S+)", said)[1]}
        self.addresses |= dict(re.findall(r"Link for (\w+): (\S+)", said))
        self.starts += 1
        self.running.set()

    async def next_press(self) -> None:
        self.pressed.clear()
        await asyncio.wait_for(self.pressed.wait(), 60)

    async def kill(self) -> None:
        self.running.clear()
        if self._process.returncode is None:
            self._process.send_signal(signal.SIGKILL)
        await self._process.wait()


async def label(page: Page, name: str, server: Server, truth: list[str], tally: Tally, seed: int) -> None:
    """Answer truthfully, and press again what was not acknowledged. Only the owner's address changes."""
    chance, address, starts = random.Random(f"{name}{seed}"), None, 0
    while True:
        await server.running.wait()
        if address != server.addresses[name]:
            await page.goto(address := server.addresses[name])
        row = int(await page.get_attribute("#question", "data-row"))
        tally.shown[row].add(name)
        key = await page.evaluate(KEY_OF, truth[row])
        if not key:
            await page.fill("#find", truth[row])
        await asyncio.sleep(chance.uniform(*THINKING_SECONDS))
        await page.wait_for_selector("[data-unseen]", state="detached")
        if not server.running.is_set() or address != server.addresses[name]:
            continue
        await page.evaluate(WATCH)
        server.pressed.set()
        await page.keyboard.press(key or "Enter")
        accepted, notice, took = await page.evaluate("window.outcome")
        if accepted:
            tally.acknowledged[name, row] = truth[row]
            (tally.waits if starts == server.starts else tally.cold).append(took)
            starts = server.starts
        elif "not answering" in notice:
            tally.cut_off += 1
        else:
            tally.refusals.append(notice)


async def play(
    pages: list[Page], server: Server, truth: list[str], kills: int, seconds: float, seed: int
) -> Tally:
    """Each kill comes within 40 ms of a key press, so that it often cuts an answer off."""
    tally, chance = Tally(), random.Random(seed)
    await server.start()
    people = [
        asyncio.create_task(label(page, name, server, truth, tally, seed))
        for page, name in zip(pages, [OWNER, *GUESTS], strict=False)
    ]
    try:
        for kill in range(kills):
            if kill:
                await server.start()
            await asyncio.sleep(seconds * chance.uniform(0.5, 1.5))
            await server.next_press()
            while not tally.waits:  # on a slow machine, there may be nothing to time yet
                await server.next_press()
            await asyncio.sleep(chance.uniform(0, 0.04))
            await server.kill()
        await asyncio.sleep(0.5)
        for person in people:
            if person.done():
                person.result()
    finally:
        for person in people:
            person.cancel()
        await server.kill()
    return tally


def examine(folder: Path, texts: list[str], tally: Tally) -> list[int]:
    """Acknowledged answers that are lost, answers that the file holds twice, and rows shown to several."""
    state = folder / "m.answers.json"
    reuse = ActiveReuse(texts, state=state, encoder="words")
    reuse.set_budget(None)  # any write drops a line that the last kill cut short
    kept = {(each.by, each.row): each.label for each in reuse.records() if each.source == "asked"}
    lost = sum(kept.get(answer) != label for answer, label in tally.acknowledged.items())
    # Read from the file itself, since the library would show an answer that was stored twice as one.
    steps = json.loads(state.read_bytes())["steps"]
    stored = Counter((step["by"], step["row"]) for step in steps if step["do"] == "answer")
    assert len(stored) == len(kept)
    people = Counter(map(len, tally.shown.values()))
    return [lost, stored.total() - len(stored), people[2], people.total() - people[1] - people[2]]


async def measure(pages: list[Page], case: str, options) -> list[object]:
    people, overlap, known = CASES[case]
    frame = load(options.data, "clinc").query("label != 'oos'").head(ROWS)
    texts, truth = frame["text"].tolist(), frame["label"].astype(str).tolist()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        labels = truth[:known] + [""] * (len(texts) - known)
        pd.DataFrame({"text": texts} | ({"label": labels} if known else {})).to_csv(
            folder / "rows.csv", index=False
        )
        (folder / "classes.txt").write_text("\n".join(sorted(set(truth))))
        tally = await play(
            pages[:people],
            Server(folder, overlap, bool(known)),
            truth,
            options.kills,
            options.seconds,
            options.seed,
        )
        faults = examine(folder, texts, tally)
    if tally.refusals:
        print(f"Refused in {case}: {tally.refusals}")
    waits = np.array(tally.waits)
    times = [round(each) for each in (*np.quantile(waits, [0.5, 0.95, 1]), max(tally.cold))]
    late = f"{(waits > TARGET_MILLISECONDS).sum()} of {len(waits)}"
    counts = [options.kills, tally.cut_off, len(tally.acknowledged)]
    return [people, f"{overlap:.0%}", known, *counts, *faults, *times[:3], late, times[3]]


async def browse(chromium: BrowserType, program: str) -> Page:
    browser = await chromium.launch(executable_path=program, chromium_sandbox=os.geteuid() != 0)
    return await browser.new_page(viewport={"width": 1280, "height": 800})


async def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--only", nargs="+", choices=CASES, default=list(CASES))
    arguments.add_argument("--kills", type=int, default=3)
    arguments.add_argument(
        "--seconds", type=float, default=10, help="the mean time between a start and a kill"
    )
    arguments.add_argument("--seed", type=int, default=0)
    arguments.add_argument(
        "--browser", default=shutil.which("chromium"), help="Chromium's or Chrome's program"
    )
    options = arguments.parse_args()
    async with async_playwright() as playwright:
        pages = [await browse(playwright.chromium, options.browser) for _ in (OWNER, *GUESTS)]
        rows = [await measure(pages, case, options) for case in options.only]
    header = ["Browsers", "Overlap", "Labels before", "Kills", "Cut off", "Acknowledged", "Lost", "Doubled"]
    header += ["Rows to two", "To more", "Median, ms", "95th, ms", "Worst, ms"]
    header += [f"Over {TARGET_MILLISECONDS} ms", "Worst after a start, ms"]
    print(machine(), end="\n\n")
    modes.show(pd.DataFrame(rows, columns=header), "team-labelling")


if __name__ == "__main__":
    asyncio.run(main())
