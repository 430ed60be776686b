"""The fake must satisfy a client that we did not write, and tfhelp must sign in through that client."""

import os

import pytest

from harness.azure_cli import AZ, az, log_in
from harness.commands import run_process


@pytest.fixture(autouse=True)
def logged_in(azure, dead_end_proxy):
    azure.operations.retry_after = 1  # the CLI would wait 30 s between polls
    log_in(azure)


def test_cli_upgrades_a_pool(azure):
    pool = azure.aks.add_cluster("1.33.10").add_pool("main", "1.33.9")

    az(
        "aks",
        "nodepool",
        "upgrade",
        "-g",
        "shop",
        "--cluster-name",
        "prod",
        "-n",
        "main",
        "-k",
        "1.33.10",
        "--yes",
    )

    assert (pool.state, pool.node_version) == ("Succeeded", "1.33.10")


def test_cli_brings_new_data_only_by_an_upgrade_and_then_a_reimage(azure):
    web = azure.compute.add_set(2)
    web.update("new")
    target = ("-g", "shop", "-n", "web", "--instance-ids")

    az("vmss", "update-instances", *target, "0")
    assert web.booted == ["old", "old"]
    az("vmss", "reimage", *target, "0", "1")
    assert (web.booted, web.reimages) == (["new", "old"], [1, 1])


@pytest.mark.parametrize("unset", [[], ["ARM_TENANT_ID", "ARM_CLIENT_ID"]])
def test_tfhelp_signs_in_through_the_cli(azure, unset):
    cluster = azure.aks.add_cluster("1.33.10")
    pool = cluster.add_pool("main", "1.33.9")
    env = dict.fromkeys(["ARM_CLIENT_SECRET", "ARM_USE_CLI", *unset])
    env["PATH"] = f"{os.path.dirname(AZ)}{os.pathsep}{os.environ['PATH']}"

    outcome = run_process(["aks-upgrade", "--cluster-id", cluster.id, "--all-pools"], env)

    assert (outcome.code, pool.node_version) == (0, "1.33.10")
    assert "signed in with the Azure CLI" in outcome.stderr
