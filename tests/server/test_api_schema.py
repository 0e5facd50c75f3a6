"""Schemathesis makes up requests from the OpenAPI description, valid and not. None may give a 5xx."""

import os

import pytest
import schemathesis
from hypothesis import settings
from schemathesis.specs.openapi.checks import content_type_conformance, response_schema_conformance

from benchmarks.markets import empty_market, operator_token, submission
from learnmart.market.client import Market
from learnmart.server.limits import Limits
from tests.market.places import require_services, served

EXAMPLES = int(os.environ.get("LEARNMART_TEST_EXAMPLES", "5"))


@pytest.fixture(scope="module", params=["sqlite", "postgres"])
def api(request):
    if request.param == "postgres":
        require_services()
    with (
        empty_market(request.param) as location,
        served(location, limits=Limits(requests_per_second=1e6)) as url,
    ):
        with Market(location) as market:
            market.submit(submission("acme/reviews"))
        config = schemathesis.Config.from_dict(
            {"headers": {"Authorization": f"Bearer {operator_token(location)}"}}
        )
        yield schemathesis.openapi.from_url(f"{url}/openapi.json", config=config)


schema = schemathesis.pytest.from_fixture("api")


@schema.parametrize()
@settings(max_examples=EXAMPLES)
def test_no_request_breaks_the_server(case):
    checks = [schemathesis.checks.not_a_server_error, content_type_conformance, response_schema_conformance]
    response = case.call()
    case.validate_response(response, checks=checks)
