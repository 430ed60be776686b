from fakecloud.azure.clusters import BLOCKED_DRAIN


def test_one_apply_moves_every_pool_and_the_next_resumes_a_failure(azure, example):
    root = example("aks-upgrade")
    assert root.apply().code == 0
    [cluster] = azure.aks.clusters.values()
    settings = [pool.settings for pool in cluster.pools.values()]

    def versions():
        return {name: pool.node_version for name, pool in cluster.pools.items()}

    assert versions() == {"system": "1.33.9", "main": "1.33.9"}
    assert root.plan_is_empty()

    raised = root.apply(kubernetes_version="1.33.10")
    assert (raised.code, versions()) == (0, {"system": "1.33.10", "main": "1.33.10"})
    assert 'pool 2/2 "main": Succeeded at 1.33.10' in raised.stdout  # so it was not the provider that did it
    assert root.plan_is_empty()

    cluster.pools["main"].fails_with = BLOCKED_DRAIN
    assert (root.apply(kubernetes_version="1.34.1").code, versions()["main"]) == (1, "1.33.10")
    cluster.pools["main"].fails_with = None
    assert (root.apply().code, versions()) == (0, {"system": "1.34.1", "main": "1.34.1"})
    assert root.plan_is_empty()
    assert [pool.settings for pool in cluster.pools.values()] == settings
