"""The flags that share the labelling page with other people."""

import functools
from typing import Any

from learnmart.cli.common import Command
from learnmart.cli.help import option_group
from learnmart.errors import UsageError

_option = option_group("Asking in a browser")
_NAMES = ("invite", "revoke", "host", "public_url")


def sharing_options(command: Command) -> Any:
    """Add the flags, and pass the command those that were given as `sharing`, for `serve_labelling`."""

    @_option("--invite", multiple=True, metavar="NAME", help="Print a link to the page for this person.")
    @_option("--revoke", multiple=True, metavar="NAME", help="End this person's link.")
    @_option("--host", metavar="ADDRESS", help="Share the links over plain HTTP, at this address of yours.")
    @_option("--public-url", metavar="URL", help="Share the links through the proxy at this address.")
    @functools.wraps(command)
    def with_sharing(*arguments: Any, **options: Any) -> Any:
        sharing = {name: value for name in _NAMES if (value := options.pop(name)) not in (None, ())}
        if sharing and not options["web"]:
            flag = next(iter(sharing)).replace("_", "-")
            raise UsageError(f"--{flag} is about the labelling page. Add --web.")
        return command(*arguments, sharing=sharing, **options)

    return with_sharing
