"""Commands for a market's operator."""

import re
import shlex
from contextlib import closing
from functools import partial

import click

from learnmart.cli.common import json_option, market_option, note, print_json, print_table, say
from learnmart.data.names import counted
from learnmart.errors import FormatError, UsageError
from learnmart.market.backends import open_stored
from learnmart.market.client import Market
from learnmart.market.protocol import TokenRequest
from learnmart.validation import checked

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400}
_MINUTE = "%Y-%m-%d %H:%M"
_limit = partial(click.option, type=click.IntRange(min=1), show_default=True)


@click.command()
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option(
    "--port", type=click.IntRange(0, 65535), default=8000, show_default=True, help="0 takes a free one."
)
@click.option("--public-url", metavar="URL", help="The address at which a proxy offers it, with any path.")
@click.option("--private", is_flag=True, help="Require a token for reading too.")
@_limit("--max-upload", default=1024, metavar="MB", help="The largest model.")
@_limit("--rate", default=200, metavar="N", help="Requests a second from one address.")
@_limit("--check-time", default=60, metavar="SECONDS", help="For checking an upload.")
@_limit("--check-memory", default=4096, metavar="MB", help="For checking an upload.")
@market_option
def serve(
    market: Market,
    host: str,
    port: int,
    public_url: str | None,
    private: bool,
    max_upload: int,
    rate: int,
    check_time: int,
    check_memory: int,
) -> None:
    """Serve a market's API and pages over HTTP.

    Writing needs a token from `learnmart token create`. Logs go to standard error, as JSON lines.

    \b
    Example:
      learnmart serve --market ./market --port 8000
    """
    from learnmart.server import running
    from learnmart.server.app import create_app
    from learnmart.server.limits import MEGABYTE, Limits

    limits = Limits(
        upload_bytes=max_upload * MEGABYTE,
        requests_per_second=rate,
        check_seconds=check_time,
        check_memory_bytes=check_memory * MEGABYTE,
    )
    backend = open_stored(market.location)
    backend.check_health()
    app = create_app(backend, private=private, limits=limits, public_url=public_url)
    with running.listen(host, port) as listener:
        backend.ranker.load()
        say(f"Serving {backend.database.name} at {running.address_of(listener)}")
        if not backend.list_tokens():
            say(f"Nobody can write to it yet. {_how_to_make_a_token(market)}")
        running.serve(app, listener)


@click.group()
def token() -> None:
    """Create, list and revoke the tokens of a market's server."""


@token.command("create")
@click.option("--owner", metavar="NAME", help="It may publish and yank under NAME/.")
@click.option("--read-only", is_flag=True, help="It may only read, which matters on a --private server.")
@click.option("--operator", is_flag=True, help="It may do everything.")
@click.option("--expires", metavar="TIME", help="Its lifetime, such as 90d, 12h or 30m. Default: no end.")
@click.option("--note", "remark", default="", help="Who or what it is for.")
@json_option
@market_option
def create_token(
    market: Market,
    owner: str | None,
    read_only: bool,
    operator: bool,
    expires: str | None,
    remark: str,
    as_json: bool,
) -> None:
    """Create a token and print it. It cannot be shown again.

    \b
    Example:
      learnmart token create --owner acme --expires 90d --note "nightly build"
    """
    chosen = {"owner": owner is not None, "reader": read_only, "operator": operator}
    roles = [role for role in chosen if chosen[role]]
    if len(roles) != 1:
        raise UsageError("Say what the token may do, with one of --owner NAME, --read-only and --operator.")
    request = checked(TokenRequest, role=roles[0], owner=owner, seconds=_lifetime(expires), note=remark)
    created = market.backend.create_token(request)
    if as_json:
        print_json(created)
    else:
        say(created.secret)
        note(f"Created the token of {created.actor}. Keep it now: the market stores only its hash.")


@token.command("list")
@json_option
@market_option
def list_tokens(market: Market, as_json: bool) -> None:
    """List the tokens, without their secrets.

    \b
    Example:
      learnmart token list
    """
    tokens = market.backend.list_tokens()
    if as_json:
        print_json({"tokens": [{**each.model_dump(mode="json"), "state": each.state} for each in tokens]})
    elif not tokens:
        say(f"The market has no tokens. {_how_to_make_a_token(market)}")
    else:
        print_table(
            ["id", "role", "owner", "state", "expires (UTC)", "note"],
            [
                (t.id, t.role, t.owner, t.state, t.expires and f"{t.expires:{_MINUTE}}", t.note)
                for t in tokens
            ],
        )


@token.command("revoke")
@click.argument("token_id", metavar="ID")
@market_option
def revoke_token(market: Market, token_id: str) -> None:
    """Revoke a token, given its id or the token itself.

    \b
    Example:
      learnmart token revoke 3f9c0a7b41de
    """
    say(f"Revoked the token of {market.backend.revoke_token(token_id).actor}.")


@click.command()
@click.argument("ref", metavar="OWNER/NAME@VERSION")
@click.option("--yes", "-y", is_flag=True, help="Do not ask first.")
@market_option
def purge(market: Market, ref: str, yes: bool) -> None:
    """Remove a leaked version for good. Its number is never used again.

    To retire a version and keep it loadable, use `learnmart yank`.

    \b
    Example:
      learnmart purge acme/reviews@3
    """
    if not yes and "@" in ref:
        click.confirm(f"Remove {market.show(ref).ref} for good?", abort=True, err=True)
    market.purge(ref)
    say(f"Purged {ref}. Copies that were already downloaded or backed up are not affected.")


@click.command()
@click.option("--collect", is_flag=True, help="Also delete blobs that nothing uses.")
@json_option
@market_option
def verify(market: Market, collect: bool, as_json: bool) -> None:
    """Check that every version's blobs are there and undamaged.

    \b
    Example:
      learnmart verify --collect
    """
    report = market.verify(collect=collect)
    if as_json:
        print_json(report)
    else:
        for problem in report.problems:
            say(problem)
        say(f"Checked {counted(report.versions, 'version')} and {counted(report.blobs, 'blob')}.")
        if collect:
            say(f"Deleted {counted(report.collected, 'unused blob')}.")
        elif report.orphans:
            say(f"--collect would delete {counted(report.orphans, 'unused blob')}.")
    if report.problems:
        raise FormatError(
            f"The market has {counted(len(report.problems), 'problem')}. Restore it from a copy, "
            "or publish the damaged versions' content again."
        )


@click.command()
@click.argument("source")
@click.argument("target")
def copy(source: str, target: str) -> None:
    """Copy a whole market to a new place: move it, back it up or restore it.

    Each is a folder or a postgresql:// address. The source may be in use. The target must be empty, or an
    earlier copy that nobody has written to, which is then brought up to date.

    \b
    Examples:
      learnmart copy ./market ./backup
      learnmart copy ./market 'postgresql://db/market?blobs=s3://models/market'
    """
    from learnmart.market.store.copying import copy_market

    with closing(open_stored(source)) as old, closing(open_stored(target)) as new:
        say(f"Copied {counted(copy_market(old, new), 'version')} to {new.database.name}.")


@click.command()
@market_option
def index(market: Market) -> None:
    """Upgrade a market that an earlier release stored, and complete its search index.

    Any command upgrades a market when it first opens it. Run this one on a large PostgreSQL market, where
    that takes minutes, as the role that owns the tables.

    \b
    Example:
      learnmart index --market 'postgresql://db/market?blobs=s3://models/market'
    """
    from learnmart.market.store import indexing

    with closing(open_stored(market.location)) as backend:
        database = backend.database
        if not database.exists():
            say(f"There is nothing to do: {database.name} holds no market yet.")
            return
        database.create()
        with database.locked() as connection:
            indexing.refresh(connection)
            connection.commit()
        say(f"The search index of {database.name} is up to date.")


@click.command()
@click.option(
    "-n", "limit", type=click.IntRange(1, 1000), default=50, show_default=True, help="How many entries."
)
@click.option("--before", type=click.IntRange(0, 2**53), metavar="ID", help="Start below this entry.")
@json_option
@market_option
def audit(market: Market, limit: int, before: int | None, as_json: bool) -> None:
    """Show who wrote what, newest first.

    \b
    Example:
      learnmart audit -n 20
    """
    entries = market.backend.audit(before=before, limit=limit)
    if as_json:
        print_json({"entries": entries})
    elif not entries:
        say("Nothing has been written.")
    else:
        print_table(
            ["id", "time (UTC)", "who", "did", "what"],
            [
                (entry.id, f"{entry.time:{_MINUTE}}", entry.actor, entry.action, entry.subject)
                for entry in entries
            ],
        )


def _how_to_make_a_token(market: Market) -> str:
    # A database's address may hold its password.
    place = "ADDRESS" if market.location.startswith("postgres") else market.location
    command = shlex.join(["learnmart", "token", "create", "--owner", "NAME", "--market", place])
    return f"Make a token, which its owner then sets as LEARNMART_TOKEN, with: {command}"


def _lifetime(text: str | None) -> int | None:
    if text is None:
        return None
    match = re.fullmatch(r"([1-9][0-9]{0,8}) ?([smhd])", text.strip().lower())
    if match is None:
        raise UsageError(
            f"{text!r} is not a lifetime. Write a number and a unit, such as 90d, 12h, 30m or 45s."
        )
    return int(match[1]) * _SECONDS[match[2]]
