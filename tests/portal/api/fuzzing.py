"""The requests that are tried on one operation of the schema."""

import json
from contextlib import suppress
from urllib.parse import quote, urlencode

import requests
from hypothesis import HealthCheck, Phase, given, seed, settings
from hypothesis.errors import Unsatisfiable
from schemathesis import GenerationMode

from tests.portal.api import samples

BASE_URL = "http://localhost"  # Only a name: the requests are handed to Django in this process.
ONLY_GENERATE = settings(
    phases=[Phase.generate], database=None, deadline=None, suppress_health_check=list(HealthCheck)
)


class Trials:
    def __init__(self, operation):
        self.operation = operation
        name = operation.definition.raw["operationId"]
        self.sample = {
            "path": samples.path_parameters(name, [each.name for each in operation.path_parameters]),
            "query": samples.QUERIES.get(name, {}),
            "body": samples.BODIES[name] if list(operation.body) else {},
        }

    def accepted(self):
        return self._request(**self.sample)

    def generated(self, count, seeded_by):
        """What schemathesis makes of the schema, valid and invalid."""
        cases = []
        # A query or a body is read only behind the path of a real object.
        path = self.sample["path"] if list(self.operation.query) or self.sample["body"] else None
        for mode in GenerationMode:
            strategy = self.operation.as_strategy(mode, path_parameters=path)
            collect = given(strategy)(lambda case: cases.append(case))
            with suppress(Unsatisfiable):  # Where any text will do, none is invalid.
                seed(seeded_by)(settings(ONLY_GENERATE, max_examples=count)(collect))()
        assert cases
        for case in cases:
            yield requests.Request(**case.as_transport_kwargs(BASE_URL)).prepare()
            if isinstance(case.body, dict) and case.media_type == "application/json":
                for name, value in case.body.items():  # Alone, a field is not hidden by another's error.
                    yield self._request(**samples.replaced(self.sample, ("body", name), value))

    def awkward(self, count, random):
        """The sample, with awkward values in each of its places in turn."""
        offered = self.sample | {"query": dict.fromkeys(each.name for each in self.operation.query)}
        for place in samples.places(offered):
            if len(place) > 1 or (place == ("body",) and self.sample["body"]):
                for value in random.sample(samples.AWKWARD, min(count, len(samples.AWKWARD))):
                    yield self._request(**samples.replaced(self.sample, place, value))

    def _request(self, path, query, body):
        address = self.operation.path.format(**{name: quote(_bytes(value)) for name, value in path.items()})
        request = requests.Request(self.operation.method, BASE_URL)
        if "file" in self.sample["body"] and isinstance(body, dict):
            request.files = {
                name: (_bytes(value).decode(errors="replace") if name == "file" else None, _bytes(value))
                for name, value in body.items()
            }
        elif self.sample["body"]:
            request.data, request.headers = json.dumps(body), {"Content-Type": "application/json"}
        prepared = request.prepare()
        prepared.url = f"{BASE_URL}{address}?{urlencode({name: _bytes(query[name]) for name in query})}"
        return prepared


def _bytes(value):
    return str(value).encode(errors="surrogatepass")
