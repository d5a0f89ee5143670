"""A real Prometheus and Alertmanager, with the example configuration and the chart's alerts."""

import json
from contextlib import contextmanager, suppress

import urllib3
import yaml

from hack import manifests
from hack.cluster.shell import background, wait_for
from hack.cluster.tools import tool
from hack.release import files
from tests.support.postgres import free_port

INTERVAL = "3s"


class Prometheus:
    def __init__(self, address, alertmanager):
        self._url = f"http://{address}/api/v1"
        self._alertmanager = f"http://{alertmanager}"

    def get(self, endpoint, **fields):
        answer = urllib3.request("GET", f"{self._url}/{endpoint}", fields=fields, timeout=60).json()
        assert answer["status"] == "success", answer
        return answer["data"]

    def query(self, expression):
        return self.get("query", query=expression)["result"]

    def firing(self):
        alerts = self.get("alerts")["alerts"]
        return [alert["labels"] for alert in alerts if alert["state"] == "firing"]

    def wait_firing(self, *names):
        """Until exactly these alerts fire, each once."""

        def are_firing():
            return sorted(alert["alertname"] for alert in self.firing()) == sorted(names)

        wait_for(are_firing, f"the firing alerts to be {names}")

    def delivered(self):
        """The alerts that Alertmanager has received, by name."""
        alerts = urllib3.request("GET", f"{self._alertmanager}/api/v2/alerts", timeout=60).json()
        return {alert["labels"]["alertname"]: alert for alert in alerts}

    def is_ready(self):
        with suppress(urllib3.exceptions.HTTPError, ValueError):
            self.delivered()
            return self.get("rules")["groups"]


@contextmanager
def prometheus_for(scenario, folder, **thresholds):
    config = yaml.safe_load((manifests.MANIFESTS / "examples/prometheus.yaml").read_text())
    config["global"] = {"scrape_interval": INTERVAL, "evaluation_interval": "1s"}
    operator, workers = config["scrape_configs"]
    own_release = f",app.kubernetes.io/instance={scenario.operator.name}"
    operator["kubernetes_sd_configs"][0]["selectors"][0]["label"] += own_release
    _relay(scenario.cluster, operator, scenario.operator.namespace, 8080)
    _relay(scenario.cluster, workers, scenario.namespace, 3001)
    address, alertmanager = (f"127.0.0.1:{free_port()}" for _ in range(2))
    config["alerting"] = {"alertmanagers": [{"static_configs": [{"targets": [alertmanager]}]}]}
    routing = {"route": {"receiver": "on-call"}, "receivers": [{"name": "on-call"}]}
    chart = scenario.stage.release.folder / files.CHART
    (folder / "alerts.yaml").write_text(manifests.alerts_yaml(chart, thresholds=thresholds))

    alone = ["--storage.path=silences", "--cluster.listen-address="]
    with (
        _server("prometheus-alertmanager", routing, alertmanager, folder, *alone),
        _server("prometheus", config, address, folder, "--storage.tsdb.path=data"),
    ):
        prometheus = Prometheus(address, alertmanager)
        wait_for(prometheus.is_ready, "Prometheus and Alertmanager to start")
        yield prometheus


def _server(name, config, address, folder, *options):
    (folder / f"{name}.yaml").write_text(json.dumps(config))
    common = [f"--config.file={name}.yaml", f"--web.listen-address={address}", "--log.level=warn"]
    return background(tool(name), *common, *options, cwd=folder)


def _relay(cluster, job, namespace, port):
    """Reach the pods through the API server. Their selection and labels stay the example's."""
    relay = cluster.prometheus_scrape_config(namespace, port)
    routing = ("instance", "__metrics_path__", "__address__")
    job |= {key: relay[key] for key in ("scheme", "tls_config")}
    job["kubernetes_sd_configs"][0] |= relay["kubernetes_sd_configs"][0]
    job["relabel_configs"] += [
        r for r in relay["relabel_configs"] if r.get("target_label") in routing
    ]
