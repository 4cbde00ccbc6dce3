"""The real stack against plain uploads to the same MinIO, all on this machine's cores."""

import os
import queue
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from io import BytesIO
from itertools import count
from pathlib import Path

import numpy as np
import psutil
from minio import Minio as MinioClient

from benchmarks.timing import in_threads, timed
from fleetsift.pushing import Push
from fleetsift_api.v1 import curator_pb2
from fleetsift_client import codec
from fleetsift_client.episode import Episode, Series
from fleetsift_client.gateway import Gateway, Remote
from fleetsift_common.backends import Backends
from tools.gateways import Cluster, settings_of
from tools.process import wait_until
from tools.servers import Kafka, Minio, Postgres

EPISODES = 10_000
JOINTS = tuple(f"panda_joint{n}" for n in range(1, 8))
HOME = np.array([0, -0.4, 0, -2, 0, 1.8, 0.8])
_numbers = count(os.getpid() * 10**6)


def episodes(number, task):
    """Simulated Panda reaches of about 30 KB: 330 frames of joints, effort and actions."""
    rng, time_s = np.random.default_rng(next(_numbers)), np.arange(330) / 30
    phase = time_s / time_s[-1]
    made = []
    for _ in range(number):
        reach = np.outer(10 * phase**3 - 15 * phase**4 + 6 * phase**5, rng.normal(0.6, 0.1, 7))
        joints = (HOME + reach + rng.normal(0, 1e-4, reach.shape)).astype(np.float32)
        series = {"joints": Series(joints, JOINTS, "rad"), "effort": Series(9 * np.sin(joints), JOINTS)}
        series["action"] = Series(np.roll(joints, -1, 0), JOINTS, "rad")
        index = next(_numbers)
        made.append(
            Episode(f"e{index}", time_s + rng.random(), series, task=task, robot="panda", operator=f"sim-{index % 50}")
        )
    return made


@contextmanager
def real_stack():
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        servers = [stack.enter_context(server(folder)) for server in (Kafka, Postgres, Minio)]
        yield folder, servers, stack.enter_context(Cluster(folder, *servers, curators=1))


def plain_client(minio):
    client = MinioClient(minio.url.partition("//")[2], minio.user, minio.password, secure=False, region="us-east-1")
    if not client.bucket_exists("plain"):
        client.make_bucket("plain")
    return client


def push(gateway, batch):
    run = Push(gateway, print)
    run.send(batch)
    assert sum(1 for _ in run.scored()) == len(batch)
    assert not run.failed
    assert not run.defective


def cpu_s(pid):
    family = [psutil.Process(pid), *psutil.Process(pid).children()] if pid != os.getpid() else [psutil.Process()]
    return sum(sum(each.cpu_times()[:2]) for each in family)


def throughput(cluster, servers, gateway):
    kafka, postgres, minio = servers
    client, batch = plain_client(minio), episodes(EPISODES, "throughput")
    blobs = [(each.id, codec.encode(each)) for each in batch]
    push(gateway, episodes(2000, "warm-up"))
    plain_s = timed(
        lambda: in_threads(lambda each: client.put_object("plain", each[0], BytesIO(each[1]), len(each[1])), blobs)
    )
    stages = {"client": os.getpid(), "ingest": cluster.ingest.pid, "Kafka": kafka.brokers[0].pid}
    stages |= {"curator": cluster.curators[0].pid, "scorer": cluster.scorer.pid}
    stages |= {"PostgreSQL": postgres.pid, "MinIO": minio.pid}
    before = {name: cpu_s(pid) for name, pid in stages.items()}
    gateway_s = timed(lambda: push(gateway, batch))
    costs = (f"{name} {(cpu_s(pid) - before[name]) / EPISODES * 1e3:.2f}" for name, pid in stages.items())
    print(
        f"Push to scored and stored, {EPISODES:,} episodes of {len(blobs[0][1]) / 1e3:.0f} KB: "
        f"{EPISODES / gateway_s:,.0f}/s; plain PUT {EPISODES / plain_s:,.0f}/s; {plain_s / gateway_s:.2f}x"
    )
    print(f"CPU per episode, ms: {', '.join(costs)}")
    return EPISODES / gateway_s


def latency(cluster, gateway, rate):
    """From the acknowledgement until the catalog shows the episode, which is asked every 20 ms."""
    blobs, acknowledged = [codec.encode(each) for each in episodes(int(10 * rate), "latency")], queue.SimpleQueue()

    def paced():
        started = time.perf_counter()
        for number, blob in enumerate(blobs):
            time.sleep(max(0, started + number / rate - time.perf_counter()))
            yield blob

    def send():
        for outcome in gateway.upload(paced()):
            acknowledged.put((outcome.episode_id, time.perf_counter()))

    threading.Thread(target=send).start()
    waiting, delays, deadline = {}, [], time.monotonic() + 120
    with Backends(settings_of(cluster.env)) as backends:
        while len(delays) < len(blobs):
            assert time.monotonic() < deadline
            time.sleep(0.02)
            waiting.update(acknowledged.get() for _ in range(acknowledged.qsize()))
            stored = backends.episodes.find(list(waiting))
            delays += [time.perf_counter() - waiting.pop(episode_id) for episode_id in stored]
    median, worst = np.percentile(delays, [50, 99])
    print(f"Acknowledgement to score at {rate:,.0f}/s: median {median:.2f} s, 99th percentile {worst:.2f} s")


def many_robots(cluster, robots=1000, each=3):
    """Every robot has a connection, a token and an open stream of its own."""
    with Backends(settings_of(cluster.env)) as backends:
        gateways = [Gateway(Remote(cluster.address, backends.tokens.create(f"sim-robot-{n}"))) for n in range(robots)]
        blobs = [codec.encode(episode) for episode in episodes(robots * each, "fleet")]
        all_open = threading.Barrier(robots, timeout=120)

        def stream(number):
            requests = queue.SimpleQueue()
            outcomes = gateways[number].upload(iter(requests.get, None))
            for turn, blob in enumerate(blobs[number::robots]):
                requests.put(blob)
                assert next(outcomes).error is None
                if turn == 0:
                    all_open.wait()
            requests.put(None)
            assert not list(outcomes)

        started = time.perf_counter()
        with ThreadPoolExecutor(robots) as pool:
            list(pool.map(stream, range(robots)))
        wait_until(lambda: backends.log.lag() == 0, "the workers")
    print(f"{robots:,} connected robots: {len(blobs):,} episodes stored in {time.perf_counter() - started:.1f} s")
    for gateway in gateways:
        gateway.close()


def main():
    with real_stack() as (_, servers, cluster), Gateway(Remote(cluster.address)) as gateway:
        rate = throughput(cluster, servers, gateway)
        latency(cluster, gateway, rate / 2)
        seconds = timed(lambda: gateway.call(gateway.curator.Publish, curator_pb2.PublishRequest(), 600))
        print(f"Releasing all of those: {seconds:.1f} s")
        many_robots(cluster)
        services = {"ingest": cluster.ingest, "scorer": cluster.scorer, "curator": cluster.curators[0]}
        print("Peak memory, MB:", ", ".join(f"{name} {each.peak_memory_mb():.0f}" for name, each in services.items()))


if __name__ == "__main__":
    main()
