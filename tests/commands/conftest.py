import pytest

from harness.commands import run_here


@pytest.fixture
def cluster(azure):
    """A control plane on 1.33.10. The user pool is listed first, to show that the order is tfhelp's."""
    cluster = azure.aks.add_cluster("1.33.10")
    cluster.add_pool("main", "1.33.9")
    cluster.add_pool("system", "1.33.9", "System")
    return cluster


@pytest.fixture
def main(cluster):
    return cluster.pools["main"]


@pytest.fixture
def upgrade(azure, cluster):
    def run(*args, env=None):
        outcome = run_here(
            ["aks-upgrade", "--cluster-id", cluster.id, "--json", "-v", *args], azure.clock, env
        )
        assert not [secret for secret in azure.secrets if secret in outcome.text]
        assert outcome.json["ok"] == (outcome.code == 0)
        return outcome

    return run
