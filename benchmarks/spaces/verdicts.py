"""`fits` and its reason, for a user's own source, a sibling of it, and unrelated data."""

import argparse
import itertools
from collections import defaultdict
from collections.abc import Iterator

import pandas as pd

from benchmarks import common, fits, modes
from benchmarks.spaces import samples
from learnmart.encoders.registry import open_encoder
from learnmart.search.index import SpecIndex
from tests.harness.encoded import specify_features

REPEATS = 6


def families(options: argparse.Namespace) -> Iterator[tuple[str, fits.Family]]:
    data, tuning = options.data, options.tuning
    intents, reviews = samples.intents(data, tuning), samples.reviews(data, tuning)
    # With 15 intents to a domain, a small owner would have no class of ten rows.
    halved = intents.assign(label=pd.factorize(intents.label)[0] % 2)
    news = samples.sentences(data).query("language == @samples.ENGLISH")

    def sources(frame: pd.DataFrame, by: str, encoder: str) -> list[fits.Source]:
        return [
            fits.Source(samples.vectors(rows, encoder), rows.label.to_numpy())
            for _, rows in frame.groupby(by)
        ]

    def pairs(frame: pd.DataFrame, encoder: str):
        return fits.class_pairs(samples.vectors(frame, encoder), frame.label.to_numpy(str))

    def family(encoder: str, split, *strangers: pd.DataFrame) -> fits.Family:
        return fits.Family(
            None, open_encoder(encoder), split, [samples.vectors(each, encoder) for each in strangers]
        )

    domains = [rows for _, rows in halved.groupby("domain")]
    yield (
        "clinc domains, english",
        family("english", fits.halves(sources(halved, "domain", "english")), news, reviews),
    )
    yield "clinc pairs, english", family("english", pairs(intents, "english"), news, reviews)
    yield (
        "amazon, english",
        family("english", fits.halves(sources(reviews, "domain", "english")), news, *domains),
    )
    if tuning:
        yield "topic pairs, english", family("english", pairs(news, "english"), reviews, *domains)
        yield (
            "topic pairs, multilingual",
            family("multilingual", pairs(news, "multilingual"), domains[0].head(200)),
        )
    else:
        yield (
            "newsgroups, english",
            family("english", pairs(samples.posts(data), "english"), reviews, *domains),
        )
        few = pd.concat(rows.head(200) for rows in domains[:4])
        yield (
            "clinc domains, multilingual",
            family("multilingual", fits.halves(sources(few, "domain", "multilingual")), news),
        )
        # Two unrelated kinds of post, both with mentions and a link.
        asked, told = (
            "@user @user " + each.text + " http" for each in (intents, news.assign(text=news.text.str[:40]))
        )
        for name in ("words", "english"):
            tweets = sources(halved.assign(text=asked).groupby("domain").head(200), "domain", name)
            yield f"posts with mentions, {name}", family(name, fits.halves(tweets), news.assign(text=told))
    photographs, styles = samples.photographs(data, tuning), samples.styles(data)
    yield (
        "tiny-imagenet, dinov2",
        family("dinov2", pairs(photographs, "dinov2"), *(rows for _, rows in styles.groupby("domain"))),
    )
    if not tuning:
        yield (
            "pacs styles, dinov2",
            family("dinov2", fits.halves(sources(styles, "domain", "dinov2")), photographs),
        )


def style_reasons(options: argparse.Namespace) -> str:
    """What each style of pacs, and photographs of other things, are told of a model of each other style."""
    encoder, styles = open_encoder("dinov2"), dict(iter(samples.styles(options.data).groupby("domain")))
    users = styles | {"other things": samples.photographs(options.data, options.tuning)}
    rows = {name: samples.vectors(frame, "dinov2") for name, frame in users.items()}
    said = defaultdict(list)
    for owner, user in itertools.product(styles, users):
        index = SpecIndex()
        index.add(0, specify_features(rows[owner][::2], styles[owner].label[::2], space=encoder, exact=True))
        (match,) = index.search(specify_features(rows[user][1::2], space=encoder, exact=True)).matches
        verdict = "fits" if match.fits else "unlike" if "unlike" in match.reason else "partly"
        said[owner].append(f"{verdict}, {match.reason[-6:-2]}")
    return common.markdown_table(["Owner", *users], ([owner, *cells] for owner, cells in said.items()))


def report(options: argparse.Namespace) -> str:
    lines = []
    for name, family in families(options):
        lines += fits.rates(name, family, REPEATS)
    modes.show(pd.DataFrame(lines), None if options.tuning else "fits-encoders")
    return style_reasons(options)
