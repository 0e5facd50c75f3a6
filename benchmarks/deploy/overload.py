"""`learnmart host` under abandoned requests, stalled uploads and large pictures. It reads Linux's /proc."""

import asyncio
import base64
import io
import json
import socket
import time
from contextlib import ExitStack

import numpy as np
from PIL import Image

from benchmarks import common
from benchmarks.deploy import models
from benchmarks.deploy.hosting import group_use, hosted, load

SECONDS, UPLOADS, UPLOAD_BYTES, TEXTS, PICTURE_SIZE = 3, 40, 15 * 2**20, 3_000, (8_000, 6_000)
# The server gives up a body that has paused for ten seconds.
SETTLING_SECONDS = 13


def route(name):
    return f"/v2/models/{name.replace(' ', '%20')}/predict"


def sent(port, name, body, length=None):
    """A connection on which this was sent, and nothing is read."""
    connection = socket.create_connection(("127.0.0.1", port))
    head = f"POST {route(name)} HTTP/1.1\r\nHost: here\r\nContent-Length: {length or len(body)}\r\n\r\n"
    connection.sendall(head.encode() + body)
    return connection


def run(options):
    rows = models.tables(options.data)["adult, converted pipeline"][1]
    small = {
        "converted pipeline": json.loads(rows[:100].to_json(orient="records")),
        "english": models.texts(options.data)["clinc, adapted on `english`"][1].tolist(),
    }
    large = json.dumps(common.load(options.data, "amazon").text[:TEXTS].tolist()).encode()
    photo = Image.open(io.BytesIO(models.pictures(options.data)["pacs, trained on `resnet18`"][1][0]))
    photo.resize(PICTURE_SIZE).save(file := io.BytesIO(), "JPEG")
    lines = []

    def measure(state):
        times = [asyncio.run(load(server.port, route(name), small[name], 1, SECONDS / 2)) for name in small]
        figures = (f"{1e3 * figure(each):.0f}" for each in times for figure in (np.median, np.max))
        lines.append([state, *figures, f"{group_use(server.pid)[1]:.0f}"])

    with hosted(*small, "resnet18") as server, ExitStack() as stalled:
        measure("At the start")
        with sent(server.port, "english", large), sent(server.port, "english", large):
            measure(f"Two requests of {TEXTS:,} reviews are running")
        for _ in range(UPLOADS):
            stalled.enter_context(sent(server.port, "english", b" " * UPLOAD_BYTES, UPLOAD_BYTES + 1))
        measure(f"Both are abandoned, and {UPLOADS} uploads stall at 15 MB")
        time.sleep(SETTLING_SECONDS)
        measure(f"{SETTLING_SECONDS} s later")
        asyncio.run(
            load(server.port, route("resnet18"), [base64.b64encode(file.getvalue()).decode()], 4, requests=1)
        )
        time.sleep(3)
        measure("3 s after four pictures of 48 megapixels")
    header = ["State", "Record: median ms", "Record: worst", "Text: median ms", "Text: worst", "Memory, MB"]
    return common.kept_table("deploy-overload", header, lines)
