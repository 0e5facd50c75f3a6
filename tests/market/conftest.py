from tests.market.places import location, market, store  # noqa: F401
