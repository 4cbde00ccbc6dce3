"""Against a real embedded gateway, through a proxy that can spoil the network."""

import hashlib
import os
import shutil
import ssl
import subprocess
import sys
import time
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pytest
import trustme

from fleetsift_api.v1 import curator_pb2
from fleetsift_client import Recorder, Remote, Spool, Uploader, codec, journal, limits
from fleetsift_client.backoff import delays
from fleetsift_client.disk import read_note
from fleetsift_client.gateway import Gateway
from tests.client.helpers import client_command, panda, reach, record, run_client, spooled, until
from tests.gateways import backends_of
from tools.gateways import Embedded
from tools.proxy import Proxy

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def gateway(tmp_path_factory):
    with Embedded(tmp_path_factory.mktemp("gateway"), {"FLEETSIFT_TOKEN_REFRESH_S": "0.1"}) as running:
        yield running


@pytest.fixture
def proxy(gateway):
    with Proxy(int(gateway.address.rpartition(":")[2])) as running:
        yield running


@pytest.fixture
def recorder(tmp_path):
    return panda(tmp_path / "spool")


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr("fleetsift_client.connection.delays", lambda: delays(0.01, 0.1))


def video_of(folder, size):
    path = folder / f"{size}.mp4"
    path.write_bytes(os.urandom(size))
    return path


def stored_copy(gateway, video):
    (path,) = Path(gateway.bucket).glob(f"raw/media/*/{hashlib.sha256(video.read_bytes()).hexdigest()}")
    return path.read_bytes()


def scored(gateway, ids):
    with Gateway(Remote(gateway.address)) as connection:
        return [answer.state == curator_pb2.STATE_SCORED for answer in connection.lookup([(one, "") for one in ids])]


def digests(gateway, episodes):
    """What the gateway calls these episodes. Sent after the uploader's, they name the same content or a conflict."""
    with Gateway(Remote(gateway.address)) as connection:
        return [(outcome.episode_id, outcome.digest) for outcome in connection.upload(episodes)]


def test_the_operator_hears_how_each_episode_did(gateway, tmp_path):
    recorder, rng = panda(tmp_path), np.random.default_rng(0)
    broken = reach(1)
    broken[50, 2] = np.nan
    with Uploader(tmp_path, gateway.address):
        for seed in range(100, 140):
            record(recorder, seed, task="heard")
        assert record(recorder, 140, task="heard").feedback(60)
        shaky = record(recorder, joints=reach() + rng.normal(0, 0.008, (100, 7)), task="heard").feedback(60)
        invalid = record(recorder, joints=broken, task="heard").feedback(60)
    assert (shaky.verdict, shaky.problems) == ("rejected", ())
    assert shaky.standing < 0.2
    assert shaky.advice
    assert shaky.advice.rstrip(".") in str(shaky)
    assert invalid.verdict == "invalid"
    assert "panda_joint3" in invalid.problems[0]
    assert str(invalid).count(invalid.problems[0]) == 1


def test_an_unfinished_episode_is_delivered_but_never_accepted(gateway, recorder):
    episode = recorder.episode("unfinished")
    for index, row in enumerate(reach()):
        episode.add(time=index / 50, joints=row)
    episode.abandon("the operator let go")
    with Uploader(recorder.spool.root, gateway.address):
        assert episode.feedback(60).verdict in ("rejected", "invalid")


def test_an_outage_and_cut_connections_lose_and_change_nothing(gateway, proxy, recorder):
    ids = [record(recorder, seed).id for seed in range(40)]
    encoded = [codec.encode(episode) for episode in spooled(recorder.spool.root)]
    proxy.down, proxy.cut_after, proxy.bytes_per_s = True, 150_000, 300_000
    with Uploader(recorder.spool.root, proxy.address) as uploader:
        until(lambda: proxy.connections > 3)
        assert "Waiting:   40" in (status := run_client("status", recorder.spool.root))
        assert f"last failure: {proxy.address}" in status
        proxy.down = False
        assert uploader.wait(60)
    until(lambda: all(scored(gateway, ids)))
    with Gateway(Remote(gateway.address)) as connection:
        assert {answer.state for answer in connection.lookup(digests(gateway, encoded))} == {curator_pb2.STATE_SCORED}
    assert list(recorder.spool.root.rglob(journal.NAME)) == []


def test_a_video_resumes_where_it_broke_off(gateway, proxy, recorder, tmp_path):
    video = video_of(tmp_path, 24 << 20)
    record(recorder, video=video)
    proxy.cut_after, proxy.bytes_per_s = 8 << 20, 30e6
    with Uploader(recorder.spool.root, proxy.address) as uploader:
        assert uploader.wait(60)
    assert stored_copy(gateway, video) == video.read_bytes()
    assert proxy.connections > 3


def test_a_link_that_breaks_before_a_megabyte_still_carries_a_video(gateway, proxy, recorder, tmp_path):
    video = video_of(tmp_path, 1_500_000)
    record(recorder, video=video)
    proxy.cut_after, proxy.bytes_per_s = 500_000, 2e6
    with Uploader(recorder.spool.root, proxy.address) as uploader:
        assert uploader.wait(30)
    assert stored_copy(gateway, video) == video.read_bytes()


def test_a_video_that_never_gets_through_holds_up_no_other_episode(proxy, recorder, tmp_path):
    record(recorder, video=video_of(tmp_path, 1000))
    stuck = record(recorder, video=video_of(tmp_path, 1_000_000))
    record(recorder)
    proxy.cut_after = 40_000  # less than one chunk
    with Uploader(recorder.spool.root, proxy.address):
        until(lambda: [entry.id for entry in recorder.spool.ready()] == [stuck.id])


def test_a_large_video_keeps_to_the_bandwidth_limit_and_holds_nothing_up(proxy, recorder, tmp_path):
    large = record(recorder, video=video_of(tmp_path, 30 << 20))
    started = time.monotonic()
    with Uploader(recorder.spool.root, proxy.address, bytes_per_s=300_000):
        until(lambda: proxy.forwarded > 200_000)
        assert record(recorder, seed=1).feedback(60)
        assert proxy.forwarded < 300_000 * (time.monotonic() - started) * 1.05 + 20_000
    assert [entry.id for entry in recorder.spool.ready()] == [large.id]


def test_a_revoked_token_destroys_nothing_and_its_replacement_is_picked_up(gateway, recorder, tmp_path, fleetsift):
    token = tmp_path / "token"
    token.write_text(fleetsift("tokens", "create", "rig", env=gateway.env).stdout)
    with Uploader(recorder.spool.root, gateway.address, token_file=token):
        assert record(recorder).feedback(60)
        fleetsift("tokens", "revoke", "rig", env=gateway.env)
        fresh = fleetsift("tokens", "create", "rig", env=gateway.env).stdout
        episode = record(recorder, video=video_of(tmp_path, 1000))
        until(lambda: "revoked" in read_note(recorder.spool.last_failure))
        token.unlink()
        until(lambda: "No such file" in read_note(recorder.spool.last_failure))
        assert ([entry.id for entry in recorder.spool.ready()], recorder.spool.aside()) == ([episode.id], [])
        token.write_text(fresh)
        assert episode.feedback(60).verdict != "set aside"
    assert recorder.spool.ready() == []


def test_a_token_file_in_another_encoding_is_named_and_stays_out_of_the_log(gateway, recorder, tmp_path):
    (tmp_path / "token").write_text("secret", "utf-16")
    record(recorder)
    with Uploader(recorder.spool.root, gateway.address, token_file=tmp_path / "token"):
        until(lambda: read_note(recorder.spool.last_failure))
    assert read_note(recorder.spool.last_failure) == "the token holds characters that no token has"


def test_a_refused_episode_is_set_aside_with_the_cause_and_the_rest_go_on(gateway, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "JOINTS", 600)  # as if the gateway's limit were lower than the client's
    wide = Recorder(tmp_path, joints=[f"j{index}" for index in range(600)])
    first, refused, last = record(panda(tmp_path)), record(wide, joints=np.zeros((2, 600))), record(panda(tmp_path))
    with Uploader(tmp_path, gateway.address) as uploader:
        assert uploader.wait(60)
        assert "limit of 512" in str(refused.feedback())
    until(lambda: scored(gateway, [first.id, refused.id, last.id]) == [True, False, True])
    assert f"{refused.id}: refused by the gateway: series[joints].names" in run_client("status", tmp_path)
    assert run_client("retry", tmp_path, refused.id) == "Queued 1 again.\n"
    assert [episode.id for episode in spooled(tmp_path)] == [refused.id]


@pytest.mark.parametrize(
    ("pattern", "damage", "cause"),
    [
        ("journal", lambda data: data[:900] + bytes(8) + data[908:], "journal is damaged after byte"),
        ("journal", lambda data: data[:-1], "journal is damaged after byte"),
        ("journal", lambda data: data.replace(b"journal 1", b"journal 2"), "upgrade the client"),
        ("?" * 64, lambda data: data[::-1], "video 'wrist' is damaged"),
        ("?" * 64, None, "cannot be read"),
    ],
)
def test_a_damaged_episode_is_neither_sent_nor_deleted(gateway, recorder, tmp_path, pattern, damage, cause):
    damaged, sound = record(recorder, video=video_of(tmp_path, 1000)), record(recorder)
    (file,) = recorder.spool.ready()[0].folder.glob(pattern)
    whole = file.read_bytes()
    file.write_bytes(damage(whole)) if damage else file.unlink()
    with Uploader(recorder.spool.root, gateway.address) as uploader:
        assert sound.feedback(60)
        assert uploader.wait(60)
        (entry,) = recorder.spool.aside()
        assert cause in entry.cause
        assert scored(gateway, [damaged.id]) == [False]
        assert not damage or (entry.folder / file.name).read_bytes() == damage(whole)

        (entry.folder / file.name).write_bytes(whole)
        recorder.spool.retry(entry)
        until(lambda: scored(gateway, [damaged.id]) == [True])


def test_a_daemon_shares_the_spool_and_another_takes_over_when_it_is_killed(gateway, recorder):
    command = client_command("upload", recorder.spool.root, "--to", gateway.address)
    with subprocess.Popen(command) as first:
        try:
            held = recorder.episode("held open")
            held.add(joints=np.zeros(7))
            assert record(recorder).feedback(60)
            second = subprocess.Popen(command, stderr=subprocess.PIPE, text=True)
            until(lambda: "standing by" in second.stderr.readline())
        finally:
            first.kill()
    with second:
        try:
            assert record(recorder).feedback(60)
            assert [entry.id for entry in recorder.spool.recording()] == [held.id]
            held.finish()
            assert held.feedback(60)
        finally:
            second.terminate()
    assert second.returncode == 0


def test_once_recovers_sends_and_says_if_something_was_left(gateway, tmp_path):
    shutil.copytree(Path(__file__).parent / "spool-v1", tmp_path, dirs_exist_ok=True)
    spool, upload = Spool(tmp_path), ("upload", tmp_path, "--to", gateway.address, "--once")
    ids = [entry.id for entry in spool.ready() + spool.recording()]
    assert "marked it unfinished" in run_client(*upload)
    until(lambda: scored(gateway, ids) == [True, True])
    (tmp_path / "ready" / "1_empty_0").mkdir()
    assert "1 set aside and not sent" in run_client(*upload, ok=False)


def test_a_video_passes_through_less_memory_than_its_size(gateway, tmp_path):
    with (tmp_path / "video").open("wb") as file:
        file.truncate(320 << 20)
    code = f"""if True:
        from fleetsift_client import Recorder, Uploader
        with Recorder("spool").episode() as episode:
            episode.attach("wrist", "video")
        with Uploader("spool", {gateway.address!r}) as uploader:
            assert uploader.wait(120) and not uploader.spool.aside()
        print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
    """
    assert int(subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path)) < 150_000  # kB


def test_an_erased_operator_hears_that_their_episode_was_not_kept(gateway, recorder):
    with recorder.episode("erased", operator="gone") as episode:
        for row, joints in enumerate(reach(1)):
            episode.add(time=row / 30, joints=joints)
    with backends_of(gateway) as backends:
        backends.erasures.erase("gone", datetime.now(UTC), {})
    with Uploader(recorder.spool.root, gateway.address):
        assert episode.feedback(timeout_s=60).verdict == "erased"


def test_the_control_loop_example_gets_feedback(gateway, tmp_path):
    command = [sys.executable, ROOT / "examples" / "control_loop.py", tmp_path, gateway.address]
    assert subprocess.check_output(command, text=True).startswith(("Accepted", "Rejected"))


def test_the_daemon_takes_mutual_tls_and_a_token_from_its_environment(recorder, tmp_path, fleetsift, monkeypatch):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(ca := tmp_path / "ca.pem")
    for name in ("127.0.0.1", "rig"):
        leaf = authority.issue_cert(name)
        leaf.cert_chain_pems[0].write_to_path(tmp_path / f"{name}.pem")
        leaf.private_key_pem.write_to_path(tmp_path / f"{name}.key")
    server = {"TLS_CERT": "127.0.0.1.pem", "TLS_KEY": "127.0.0.1.key", "TLS_CLIENT_CA": "ca.pem"}
    env = {f"FLEETSIFT_{name}": str(tmp_path / file) for name, file in server.items()}
    trust = ssl.create_default_context(cafile=ca)
    record(recorder)
    with Embedded(tmp_path, env | {"FLEETSIFT_REQUIRE_TOKENS": "1"}, trust) as secure:
        (tmp_path / "token").write_text(fleetsift("tokens", "create", "rig", env=secure.env).stdout)
        for name, file in {"CA": "ca.pem", "CERT": "rig.pem", "KEY": "rig.key", "TOKEN_FILE": "token"}.items():
            monkeypatch.setenv(f"FLEETSIFT_{name}", str(tmp_path / file))
        run_client("upload", recorder.spool.root, "--to", secure.address, "--once")
    assert recorder.spool.ready() == []
