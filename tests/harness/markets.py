"""Throwaway markets, servers and learnwares, for the server's benchmarks and tests."""

import os
import secrets
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from functools import cache
from pathlib import Path
from unittest import mock
from urllib.parse import urlsplit

import numpy as np

from learnmart.data.dataset import Texts
from learnmart.learn.features import fit_features
from learnmart.market.backends import open_stored
from learnmart.market.protocol import Card, Reference, Submission, TokenRequest
from learnmart.models.blueprint import Blueprint
from learnmart.specs.specify import specify

BUCKET = "learnmart-tests"
NO_SERVICES = 'PostgreSQL and S3 are not running; start them with: eval "$(.ci/services start)"'


def have_services() -> bool:
    return "LEARNMART_TEST_POSTGRES" in os.environ


@contextmanager
def empty_market(store: str, *, alone: bool = False) -> Iterator[str]:
    """The location of a new market on "sqlite" or "postgres". Be `alone` to restart the database."""
    if store == "sqlite":
        with tempfile.TemporaryDirectory() as folder:
            yield str(Path(folder) / "market")
        return
    import fcntl

    server, name = os.environ["LEARNMART_TEST_POSTGRES"], f"market_{secrets.token_hex(6)}"
    with (
        Path(os.environ["LEARNMART_TEST_SERVICES"]).open() as lock,
        mock.patch.dict(os.environ, _aws_settings()),
    ):
        fcntl.flock(lock, fcntl.LOCK_EX if alone else fcntl.LOCK_SH)
        _make_bucket()
        execute(server, f"CREATE DATABASE {name}")
        try:
            yield f"{server.rpartition('/')[0]}/{name}?blobs=s3://{BUCKET}/{name}&index=pgvector"
        finally:
            execute(server, f"DROP DATABASE {name} WITH (FORCE)")


def execute(location: str, statement: str) -> list | None:
    import psycopg

    with psycopg.connect(location.partition("?")[0], autocommit=True) as connection:
        cursor = connection.execute(statement)
        return cursor.fetchall() if cursor.description else None


def operator_token(location: str) -> str:
    with closing(open_stored(location)) as market:
        return market.create_token(TokenRequest(role="operator")).secret


@contextmanager
def server_process(location: str, *flags: str, log: object = subprocess.DEVNULL) -> Iterator[tuple[str, int]]:
    """Run `learnmart serve` on a free loopback port, and yield its address and process id."""
    command = [sys.executable, "-m", "learnmart", "serve", "--market", location, "--port", "0", *flags]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log, text=True) as server:
        try:
            yield server.stdout.readline().split()[-1], server.pid
        finally:
            server.kill()


@cache
def reviews(topic: int, seed: int = 0) -> tuple[Texts, np.ndarray]:
    """Made-up texts in the words of one topic, and their labels."""
    random = np.random.default_rng([topic, seed])
    labels = np.array(["bad", "good"] * 30, dtype=object)
    words = [f"{'bcdfghjklmnpqrstvwxz'[topic % 20]}{topic}word{number}" for number in range(12)]
    return Texts([" ".join([*random.choice(words, 6), label + "ness"]) for label in labels]), labels


def submission(name: str, topic: int = 0, weights: int = 0, **card: object) -> Submission:
    """A small, real text model. `weights` decides its blobs, and `topic` its specification."""
    features, specification = _fitted(topic)
    blueprint, random = Blueprint(), np.random.default_rng(weights)
    scores = blueprint.linear(
        blueprint.features(features), random.normal(size=(features.dimensions, 2)), np.zeros(2)
    )
    model = blueprint.build(
        blueprint.probabilities(scores, "softmax"), task="classification", classes=["bad", "good"]
    )
    return Submission(Reference.parse(name), Card(**card), model.manifest, model.parts, specification)


@cache
def _fitted(topic: int):
    return fit_features(reviews(0)[0]), specify(*reviews(topic), task="classification", exact=True)


def _aws_settings() -> dict[str, str]:
    server = urlsplit(os.environ["LEARNMART_TEST_S3"])
    return {
        "AWS_ENDPOINT_URL": f"http://{server.hostname}:{server.port}",
        "AWS_ENDPOINT_URL_S3": f"http://{server.hostname}:{server.port}",
        "AWS_ACCESS_KEY_ID": server.username,
        "AWS_SECRET_ACCESS_KEY": server.password,
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
    }


@cache
def _make_bucket() -> None:
    import boto3

    client = boto3.client("s3")
    with suppress(client.exceptions.BucketAlreadyOwnedByYou, client.exceptions.BucketAlreadyExists):
        client.create_bucket(Bucket=BUCKET)
