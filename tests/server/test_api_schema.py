"""Schemathesis makes up requests from the OpenAPI description, valid and not. None may give a 5xx."""

import pytest
from hypothesis import given, settings

from learnmart.market.client import Market
from learnmart.server.limits import Limits
from tests.harness.markets import operator_token, submission
from tests.market.places import location, served, store  # noqa: F401


@pytest.mark.parametrize(
    ("store", "mode"), [("sqlite", "negative"), ("postgres", "positive")], indirect=["store"]
)
def test_no_made_up_request_breaks_the_server(location, mode):  # noqa: F811
    import schemathesis
    from schemathesis.checks import not_a_server_error
    from schemathesis.specs.openapi.checks import content_type_conformance, response_schema_conformance

    checks = [not_a_server_error, content_type_conformance, response_schema_conformance]
    with Market(location) as market:
        market.submit(submission("acme/reviews"))
    headers, statuses = {"Authorization": f"Bearer {operator_token(location)}"}, set()
    with served(location, limits=Limits(requests_per_second=1e6)) as url:
        for result in schemathesis.openapi.from_url(f"{url}/openapi.json").get_all_operations():
            operation = result.ok()
            if not (operation.path_parameters or operation.query or operation.body):
                continue

            @settings(max_examples=5)
            @given(operation.as_strategy(schemathesis.GenerationMode(mode)))
            def send(case):
                statuses.add(case.call_and_validate(headers=headers, checks=checks).status_code)

            send()
    assert 422 in statuses
