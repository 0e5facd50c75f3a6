"""A link for each person who is invited to label, and the address that the links start with."""

import socket
from secrets import compare_digest, token_urlsafe

from learnmart.data.schema import label_key
from learnmart.errors import NotFoundError, UsageError
from learnmart.server.labelling.settings import SettingsFile
from learnmart.server.proxy import checked_url
from learnmart.storage import digest

EVERY_ADDRESS = ("0.0.0.0", "::")
PLAIN_HTTP = (
    "This is plain HTTP: anyone who can watch the network can read the links, the rows and the answers, "
    "and can then label in another's name. "
    "Share only on a network that you trust, or through a proxy with HTTPS."
)


def new_secret() -> str:
    return token_urlsafe(24)


class Links:
    """Only a secret's digest is kept, so a link is shown once, when it is made."""

    def __init__(
        self, settings: SettingsFile, host: str | None = None, public_url: str | None = None
    ) -> None:
        if host is not None and not host.strip():
            raise UsageError("The host is empty. Give this machine's address, or 0.0.0.0 for all of them.")
        self._settings, self.host = settings, host and host.strip().strip("[]")
        self.public_url = None if public_url is None else checked_url(public_url)
        self._port = 0

    @property
    def shared(self) -> bool:
        """Whether the links were asked to work from other machines."""
        return bool(self.host or self.public_url)

    @property
    def exposure(self) -> str:
        """Who can reach the links, and who can listen in."""
        if not self.shared:
            return (
                "The links work only on this machine. To share them, start again with --host or --public-url."
            )
        if not self.origin.startswith("https:"):
            return PLAIN_HTTP
        direct = f" Port {self._port} of {self.host} still speaks plain HTTP." if self.host else ""
        return f"The links go through {self.origin}, over HTTPS.{direct}"

    @property
    def origin(self) -> str:
        host = socket.gethostname() if self.host in EVERY_ADDRESS else self.host or "127.0.0.1"
        return self.public_url or f"http://{f'[{host}]' if ':' in host else host}:{self._port}"

    @property
    def names(self) -> list[str]:
        return list(self._settings.read().links)

    @property
    def earlier_port(self) -> int:
        """The port that the links were made for; 0 if there are none."""
        settings = self._settings.read()
        return settings.port if settings.links else 0

    def served_at(self, port: int) -> None:
        self._port = port
        if self.earlier_port not in (0, port):
            with self._settings.editing() as settings:
                settings.port = port

    def known(self, name: str) -> str | None:
        """How the name is spelt on its link, if it has one."""
        return next((each for each in self.names if label_key(each) == label_key(name)), None)

    def holder(self, secret: str) -> str | None:
        offered, links = digest(secret.encode()).encode(), self._settings.read().links
        return next((name for name, kept in links.items() if compare_digest(offered, kept.encode())), None)

    def make(self, name: str) -> str:
        """A new link for `name`, in the place of any earlier one."""
        secret = new_secret()
        with self._settings.editing() as settings:
            settings.links = settings.links | {name: digest(secret.encode())}
            settings.port = self._port
        return f"{self.origin}/{secret}/"

    def revoke(self, name: str) -> str:
        """End a person's link, and return their name as it was spelt there."""
        with self._settings.editing() as settings:
            known = self.known(name)
            if known is None:
                raise NotFoundError(f"“{name[:60]}” has no link, so there is none to revoke.")
            settings.links = {each: kept for each, kept in settings.links.items() if each != known}
        return known
