"""A service's log and its metrics, as a test reads them."""

import json

from prometheus_client.parser import text_string_to_metric_families


def lines(service, **fields):
    entries = map(json.loads, service.log.rpartition("\n")[0].splitlines())
    return [entry for entry in entries if fields.items() <= entry.items()]


def samples(client, root=""):
    answer = client.get(f"{root}/metrics")
    assert answer.headers["Content-Type"].startswith("text/plain; version=0.0.4")
    families = text_string_to_metric_families(answer.text)
    return {
        (sample.name, *(value for _, value in sorted(sample.labels.items()))): sample.value
        for family in families
        for sample in family.samples
    }
