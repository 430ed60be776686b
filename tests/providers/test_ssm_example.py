from fakecloud.aws.cloud import FakeAws
from fakecloud.guest.machine import require_guest


def test_edited_user_data_runs_once(example, tmp_path):
    require_guest()
    root = example("ssm-rerun")
    with FakeAws(tmp_path) as aws:
        root.env |= aws.env | {"TFHELP_POLL_INTERVAL": "0.2"}
        assert root.apply(ami="ami-0123456789abcdef0").code == 0
        [web] = aws.ec2.instances.values()
        assert (web.guest.read("/var/log/releases"), root.plan_is_empty()) == ("release 1\n", True)

        edited = root.apply(release=2)

        assert (edited.code, web.guest.read("/var/log/releases")) == (0, "release 1\nrelease 2\n")
        assert f"{web.id}  changed" in edited.stdout  # so it was not the restart that ran it
        assert (len(aws.seen("ec2:StopInstances")), root.plan_is_empty()) == (1, True)
