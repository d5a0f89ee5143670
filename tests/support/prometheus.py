"""A real Prometheus on this machine, with the example configuration and the chart's alerts."""

import json
import subprocess
from contextlib import contextmanager, suppress

import urllib3
import yaml

from hack import manifests
from hack.cluster.shell import wait_for
from hack.cluster.tools import tool
from tests.support.postgres import free_port

INTERVAL = "3s"


class Prometheus:
    def __init__(self, port):
        self._url = f"http://127.0.0.1:{port}/api/v1"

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

    def is_ready(self):
        with suppress(urllib3.exceptions.HTTPError, ValueError):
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
    (folder / "prometheus.yaml").write_text(json.dumps(config))
    (folder / "alerts.yaml").write_text(manifests.alerts_yaml(thresholds=thresholds))

    port = free_port()
    command = [tool("prometheus"), "--config.file=prometheus.yaml", "--storage.tsdb.path=data"]
    command += [f"--web.listen-address=127.0.0.1:{port}", "--log.level=warn"]
    with subprocess.Popen(command, cwd=folder) as process:
        try:
            prometheus = Prometheus(port)
            wait_for(prometheus.is_ready, "Prometheus to start")
            yield prometheus
        finally:
            process.terminate()


def _relay(cluster, job, namespace, port):
    """Reach the pods through the API server. Their selection and labels stay the example's."""
    relay = cluster.prometheus_scrape_config(namespace, port)
    routing = ("instance", "__metrics_path__", "__address__")
    job |= {key: relay[key] for key in ("scheme", "tls_config")}
    job["kubernetes_sd_configs"][0] |= relay["kubernetes_sd_configs"][0]
    job["relabel_configs"] += [
        r for r in relay["relabel_configs"] if r.get("target_label") in routing
    ]
