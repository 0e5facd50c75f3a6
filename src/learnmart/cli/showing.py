"""`show`."""

from pathlib import Path
from typing import Any

import click
from rich.filesize import decimal as file_size

from learnmart.cli.common import json_option, market_option, print_json, print_table, say
from learnmart.market.client import Market
from learnmart.market.protocol import Listing
from learnmart.models.format.archive import read_archive
from learnmart.models.format.manifest import Manifest


@click.command()
@click.argument("ref", metavar="REF|FILE.lw")
@json_option
@market_option
def show(market: Market, ref: str, as_json: bool) -> None:
    """Describe one learnware or .lw file, with the weight and licence of each model inside it.

    A bare name means its newest version.

    \b
    Examples:
      learnmart show acme/reviews@1
      learnmart show mine.lw
    """
    if ref.lower().endswith(".lw") or Path(ref).is_file():
        _show_file(ref, as_json)
    else:
        _show_listing(market, market.show(ref), as_json)


def _show_file(path: str, as_json: bool) -> None:
    bundle = read_archive(path)
    manifest = bundle.manifest
    if as_json:
        own = {"ref": bundle.ref, "license": bundle.license, "kind": manifest.inputs.kind}
        stated = manifest.model_dump(mode="json", exclude={"format", "steps", "parts"})
        print_json(own | {"size": manifest.size} | stated | _sources(manifest))
    else:
        say(path + (f" ({bundle.ref})" if bundle.ref else ""))
        _describe(manifest, bundle.license, {})


def _show_listing(market: Market, listing: Listing, as_json: bool) -> None:
    versions = market.versions(listing.name)
    manifest = Manifest.from_bytes(market.backend.blob(listing.manifest))
    if as_json:
        numbers = [one.version for one in versions]
        print_json(listing.model_dump(mode="json") | _sources(manifest) | {"versions": numbers})
        return
    say(listing.ref + (" (yanked)" if listing.yanked else ""))
    if listing.description:
        say(listing.description)
    facts = {
        "Tags": ", ".join(listing.tags),
        "Specification": "inferred from the model" if listing.inferred else "",
        "Published": f"{listing.published:%Y-%m-%d %H:%M} UTC",
        "Versions": ", ".join(f"{one.version}{' (yanked)' if one.yanked else ''}" for one in versions),
    }
    _describe(manifest, listing.license, facts, listing)


def _sources(manifest: Manifest) -> dict[str, Any]:
    weights = manifest.source_weights or {}
    return {"sources": [one.model_dump() | {"weight": weights.get(one.name)} for one in manifest.sources]}


def _describe(
    manifest: Manifest, license: str | None, more: dict[str, str], listing: Listing | None = None
) -> None:
    shown = listing or manifest
    classes = ", ".join(map(str, shown.classes))
    facts = {
        "Kind": shown.inputs.kind,
        "Columns": ", ".join(f"{column.name} ({column.type})" for column in shown.inputs.columns),
        "Predicts": f"any of {classes}" if manifest.target.independent else classes or "a number",
        "Threshold": manifest.threshold_text,
        "Score": shown.score and f"{shown.score}, held out, with its 95% interval",
        "Rows": shown.rows and f"{shown.rows:,}",
        "Size": file_size(shown.size),
        "Licence": license or "not stated",
        **more,
    }
    say()
    for title, fact in facts.items():
        if fact:
            say(f"{title:<14}{fact}")
    if not manifest.sources:
        return
    weights = manifest.source_weights or {}
    lines = [
        [one.name, f"{weights[one.name]:.0%}" if one.name in weights else None, one.license or "not stated"]
        for one in sorted(manifest.sources, key=lambda one: -weights.get(one.name, -1))
    ]
    if weights and (rest := 1 - sum(weights.values())) >= 0.005:
        lines.append(["(learnt from the labels)", f"{rest:.0%}", None])
    say()
    print_table(["Adapted from", "Weight", "Licence"], lines)
