"""Strangers get nothing, and robots only their own."""

import shutil
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from queue import SimpleQueue

import grpc
import pytest

from fleetsift.model.cohort import Cohort
from fleetsift_api.v1 import curator_pb2, curator_pb2_grpc
from fleetsift_cli.pushing import Push
from fleetsift_client import codec
from fleetsift_client.errors import FleetsiftError
from fleetsift_client.gateway import GatewayError
from fleetsift_common.rpc import needs_credentials, open_channel
from fleetsift_common.settings import Settings
from fleetsift_common.tls import server_tls
from fleetsift_scorer.service import scorer_service
from tests.gateway.samples import connect, deliver, publish, reach, released, status, upload, video
from tools.certificates import Certificates
from tools.gateways import Embedded
from tools.process import http_ok, wait_until
from tools.proxy import Proxy

Code = grpc.StatusCode


@pytest.fixture(scope="module")
def gateway(tmp_path_factory):
    env = {"REQUIRE_TOKENS": "1", "TOKEN_REFRESH_S": "0.2", "EPISODES_PER_S": "2", "STREAMS_PER_ROBOT": "2"}
    env = {f"FLEETSIFT_{name}": value for name, value in (env | {"LOG_LEVEL": "DEBUG", "LOOKUPS_PER_S": "20"}).items()}
    with Embedded(tmp_path_factory.mktemp("gateway"), env) as running:
        yield running


@pytest.fixture
def join(gateway, backends):
    """Connects with a new token."""
    with ExitStack() as stack:
        yield lambda name, admin=False: stack.enter_context(connect(gateway, backends.tokens.create(name, admin)))


def code_of(call):
    with pytest.raises(GatewayError) as raised:
        call()
    return raised.value.code


@pytest.mark.parametrize("token", ["", "fsk_wrong"])
def test_every_call_needs_a_good_token(gateway, token, tmp_path):
    with connect(gateway, token) as stranger:
        calls = [
            lambda: upload(stranger, [reach(1)]),
            lambda: stranger.upload_media(video(tmp_path / "v", 10)),
            lambda: stranger.lookup([("reach-0001", "")]),
            lambda: status(stranger),
            lambda: publish(stranger),
            lambda: list(stranger.stream(stranger.curator.ListVerdicts, curator_pb2.ListVerdictsRequest())),
            lambda: stranger.call(stranger.curator.Override, curator_pb2.OverrideRequest()),
            lambda: stranger.call(stranger.curator.Edit, curator_pb2.EditRequest()),
        ]
        assert {code_of(call) for call in calls} == {Code.UNAUTHENTICATED}


def test_a_robot_may_not_see_the_fleet_release_or_review(join):
    robot = join("arm-0")
    calls = [
        lambda: status(robot),
        lambda: publish(robot),
        lambda: list(robot.stream(robot.curator.ListVerdicts, curator_pb2.ListVerdictsRequest())),
        lambda: robot.call(robot.curator.Override, curator_pb2.OverrideRequest()),
        lambda: robot.call(robot.curator.Edit, curator_pb2.EditRequest()),
        lambda: robot.call(robot.curator.ListEdits, curator_pb2.ListEditsRequest()),
        lambda: robot.call(robot.curator.UndoEdit, curator_pb2.UndoEditRequest()),
    ]
    assert {code_of(call) for call in calls} == {Code.PERMISSION_DENIED}


def test_a_robot_may_drop_its_own_episode_but_not_anothers_nor_overrule_a_person(join):
    owner, other, lead = join("arm-own"), join("arm-other"), join("lead", admin=True)
    deliver(owner, [reach(1, id="partial", task="partial"), reach(2, id="kept", task="partial")])

    def decide(caller, episode_id, decision):
        request = curator_pb2.OverrideRequest(episode_id=episode_id, decision=decision)
        return lambda: caller.call(caller.curator.Override, request)

    decide(lead, "kept", "keep")()
    refused = [decide(other, "partial", "drop"), decide(owner, "partial", "keep"), decide(owner, "kept", "drop")]
    assert {code_of(call) for call in refused} == {Code.PERMISSION_DENIED}
    decide(owner, "partial", "drop")()
    partial, kept = lead.lookup([("partial", ""), ("kept", "")], standing=True)
    assert (partial.verdict, kept.verdict) == ("rejected", "accepted")
    assert partial.detail.startswith("Dropped by arm-own")


def test_a_robot_is_who_its_token_says_and_cannot_touch_anothers_episode(join, backends, tmp_path):
    owner, other = join("arm-1"), join("arm-2")
    episode = reach(1, id="owned", task="owned", robot_id="arm-2", videos={"top": video(tmp_path / "v", 100)})
    deliver(owner, [episode])
    assert other.lookup([("owned", "")], standing=True) == [
        curator_pb2.Feedback(episode_id="owned", state=curator_pb2.STATE_PENDING)
    ]
    assert upload(other, [replace(episode, id="borrowed")])[0].error.code is Code.FAILED_PRECONDITION
    assert deliver(other, [reach(2, id="owned", task="owned")])[0].state == curator_pb2.STATE_QUARANTINED
    publish(join("lead", admin=True))
    (kept,) = released(backends.store, Cohort("owned", "sawyer"), 1).values()
    assert codec.encode(kept) == codec.encode(replace(episode, robot_id="arm-1"))


def test_feedback_on_a_duplicate_does_not_show_another_robots_source(join):
    deliver(join("arm-first"), [reach(1, id="copy-1", task="copied", source="/home/ann/secret.csv")])
    deliver(second := join("arm-second"), [reach(1, id="copy-2", task="copied", source="/z.csv")])
    told, in_full = (each.lookup([("copy-2", "")], standing=True)[0] for each in (second, join("lead", admin=True)))
    assert (told.reason, "secret" in str(told)) == ("duplicate", False)
    assert "/home/ann/secret.csv" in in_full.detail


def test_tokens_by_command_and_revoking_ends_an_open_stream(gateway, fleetsift):
    token = fleetsift("tokens", "create", "arm-3", env=gateway.env).stdout.strip()
    episodes = SimpleQueue()
    with connect(gateway, token) as robot:
        outcomes = robot.upload(iter(episodes.get, None))
        episodes.put(codec.encode(reach(1, id="before-revoking")))
        assert next(outcomes).error is None
        fleetsift("tokens", "revoke", "arm-3", env=gateway.env)

        def is_denied():
            try:
                robot.lookup([("any", "")])
            except GatewayError as error:
                return "revoked" in str(error)

        wait_until(is_denied, "the revocation", 10)
        episodes.put(codec.encode(reach(1, id="after-revoking")))
        assert code_of(lambda: next(outcomes)) is Code.UNAUTHENTICATED
        episodes.put(None)
    listed = fleetsift("tokens", "list", env=gateway.env).stdout
    assert "revoked" in next(line for line in listed.splitlines() if "arm-3" in line)
    assert token not in listed + gateway.output()
    assert not any(token.encode() in path.read_bytes() for path in gateway.data_dir.rglob("*") if path.is_file())


def test_hostile_names_stay_inside_the_bucket(gateway, join, backends, tmp_path):
    robot = join("../../robot")
    videos = {"../../camera": video(tmp_path / "v", 100)}
    deliver(robot, [reach(1, id="hostile", task="../../x", robot="/etc/..", operator="../y", videos=videos)])
    publish(join("lead", admin=True))
    assert released(backends.store, Cohort("../../x", "/etc/.."), 1)["hostile"].operator == "../y"
    assert {path.name for path in gateway.data_dir.parent.iterdir()} == {"gateway", "gateway.log"}
    assert {path.name for path in (gateway.data_dir / "bucket").iterdir()} == {"raw", "curated"}


def test_a_robot_over_its_rate_is_told_to_retry_and_others_are_not(join):
    outcomes = upload(join("hasty"), [reach(n, id=f"hasty-{n}") for n in range(60)])
    assert all(each.error is None for each in outcomes[:20])
    assert outcomes[-1].error.code is Code.RESOURCE_EXHAUSTED
    assert not outcomes[-1].error.final
    assert upload(join("patient"), [reach(1, id="patient")])[0].error is None


def test_a_robot_that_asks_too_often_is_told_to_slow_down_and_its_push_does(join):
    def ask_often(connection):
        for _ in range(1000):
            connection.lookup([("any", "")])

    push = Push(robot := join("curious"), pytest.fail)
    push.send([reach(1, id="curious")])
    with pytest.raises(GatewayError, match="20 lookups a second") as raised:
        ask_often(robot)
    assert (raised.value.code, raised.value.final) == (Code.RESOURCE_EXHAUSTED, False)
    assert list(push.scored()) == ["curious"]
    assert len(join("incurious").lookup([("any", "")])) == 1
    ask_often(join("lead", admin=True))


def test_a_robot_has_a_limit_of_open_streams(join):
    robot, queues = join("many"), [SimpleQueue(), SimpleQueue()]
    streams = [robot.upload(iter(queue.get, None)) for queue in queues]
    for queue, stream in zip(queues, streams, strict=True):
        queue.put(codec.encode(reach(1, id="many")))
        next(stream)
    assert code_of(lambda: upload(robot, [reach(1, id="many")])) is Code.RESOURCE_EXHAUSTED
    for queue, stream in zip(queues, streams, strict=True):
        queue.put(None)
        assert list(stream) == []
    assert upload(robot, [reach(1, id="many")])[0].error is None


def test_off_loopback_it_refuses_to_start_without_tls(fleetsift, tmp_path):
    done = fleetsift("serve", "--host", "0.0.0.0", "--data-dir", tmp_path / "data", ok=False, timeout=60)
    assert "FLEETSIFT_TLS_CERT" in done.stderr
    assert not (tmp_path / "data").exists()


def test_off_loopback_or_behind_a_proxy_everything_wants_a_credential():
    for settings in (Settings(host="0.0.0.0", behind_proxy=True), Settings(behind_proxy=True)):
        assert server_tls(settings) is None
        assert needs_credentials(settings)
        with pytest.raises(FleetsiftError, match="FLEETSIFT_SCORER_TOKEN"):
            scorer_service(None, settings)
    assert not needs_credentials(Settings())


def test_mutual_tls_admits_only_certificates_of_its_authority_and_follows_renewals(tmp_path):
    ours, theirs = Certificates(tmp_path / "ours"), Certificates(tmp_path / "theirs")
    env = {
        "FLEETSIFT_TLS_CERT": str(ours.cert),
        "FLEETSIFT_TLS_KEY": str(ours.key),
        "FLEETSIFT_TLS_CLIENT_CA": str(ours.ca),
    }
    with Embedded(tmp_path, env, ours.context) as gateway:
        with connect(gateway, ca=ours.ca, cert=ours.cert, key=ours.key) as robot:
            assert deliver(robot, [reach(1)])[0].state == curator_pb2.STATE_SCORED
        for tls in (
            {},
            {"ca": ours.ca},
            {"ca": ours.ca, "cert": theirs.cert, "key": theirs.key},
            {"ca": theirs.ca, "cert": ours.cert, "key": ours.key},
        ):
            with connect(gateway, **tls) as stranger:
                assert code_of(lambda: status(stranger)) is Code.UNAVAILABLE
        check_renewal(gateway, ours, theirs, tmp_path)


def check_renewal(gateway, live, renewed, folder):
    """Everything changes, the authority too, under a running server, robot and calling service."""
    old = {name: Path(shutil.copy(getattr(live, name), folder)) for name in ("ca", "cert", "key")}
    settings = Settings(tls_ca=live.ca, tls_cert=live.cert, tls_key=live.key)
    with (
        Proxy(int(gateway.address.rpartition(":")[2])) as network,
        connect(network, ca=live.ca, cert=live.cert, key=live.key) as robot,
        open_channel(settings, network.address) as channel,
    ):
        service = curator_pb2_grpc.CuratorServiceStub(channel)
        assert status(robot) == service.Status(curator_pb2.StatusRequest(), timeout=60)
        live.key.write_bytes(b"")  # as in the middle of a copy
        assert status(robot) == service.Status(curator_pb2.StatusRequest(), timeout=60)
        shutil.copy(old["key"], live.key)
        shutil.copy(renewed.cert, live.cert)  # Its key has not arrived yet.
        assert http_ok(f"{gateway.url}/readyz", live.context)
        with connect(gateway, **old) as meanwhile:
            status(meanwhile)
        shutil.copy(renewed.key, live.key)
        shutil.copy(renewed.ca, live.ca)
        network.cut()
        assert status(robot) == service.Status(curator_pb2.StatusRequest(), timeout=60)
    assert http_ok(f"{gateway.url}/readyz", renewed.context)
    assert not http_ok(f"{gateway.url}/readyz", live.context)
    assert "the old ones stay" in gateway.output()
    with connect(gateway, **old | {"ca": renewed.ca}) as former:
        assert code_of(lambda: status(former)) is Code.UNAVAILABLE
