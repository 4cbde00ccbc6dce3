"""`fleetsift watch` beside lerobot's own writer, and beside a logger that writes CSV."""

import re
import sys

import numpy as np

import fleetsift as library
from fleetsift.readers.video import decode_frames
from tests.datasets.samples import motion
from tests.gateway.samples import connect, publish, status
from tests.gateways import backends_of
from tools.process import Process, wait_until


class Watch(Process):
    def __init__(self, folder, gateway, scratch, *options):
        command = [sys.executable, "-m", "fleetsift", "watch", folder, "--to", gateway.address, "--settle", 1, *options]
        super().__init__(command, scratch / "watch.log", lambda: True, {"XDG_STATE_HOME": str(scratch / "state")})

    def feedback(self):
        """The name of each episode whose feedback has been printed, in order."""
        return re.findall(r"([\w.]+): (?:Accepted|Rejected|Invalid|Scored)", self.output())

    def wait_for(self, text):
        wait_until(lambda: text in self.output() or not self.running, text, 60)
        assert text in self.output(), self.output()


def rows(number):
    return [f"{at / 20},{x},{y},{z}\n" for at, (x, y, z, *_) in enumerate(motion(number, np.arange(40) / 39))]


def held(gateway):
    with connect(gateway) as connection:
        found = status(connection)
    return sum(cohort.accepted + cohort.rejected + cohort.invalid for cohort in found.cohorts), found.quarantined


def test_each_episode_is_sent_once_while_lerobot_records_deletes_and_resumes(lerobot, embedded, fleetsift, tmp_path):
    root, labels = tmp_path / "recorded", ("--joint-unit", "deg", "--robot-id", "rig-7", "--tag", "site=lab")
    with Watch(root, embedded, tmp_path, *labels) as watch, lerobot.session(root) as do:
        for number in (0, 1):
            do(f"record {number}")
            watch.wait_for(f"#episode_00000{number}: ")  # The session is still open, and its files have no footer.
        watch.kill()
        do("record 2", "record 3")
        watch.start()
        watch.wait_for("#episode_000003: ")
        do("finish")
        pushed = fleetsift("push", root, "--to", embedded.address, "--wait", *labels, env=watch.env)
        assert "Skipped 4 episodes" in pushed.stderr
        assert held(embedded) == (4, 0)

        watch.kill()
        do("delete 1", "record 4")
        watch.start()
        watch.wait_for("1 of the episodes sent are no longer here")
        wait_until(lambda: held(embedded)[0] > 4, "the episode recorded after the deletion")
        do("finish")
        assert held(embedded) == (5, 0)
        assert "Traceback" not in watch.output()

    with connect(embedded) as connection:
        wait_until(lambda: not status(connection).cohorts[0].waiting, "the analysis of the videos")
        publish(connection)
    release = library.open_release(embedded.bucket, cache=tmp_path / "cache")
    assert len(release) == 5
    for episode in release.episodes():
        frames = np.array(list(decode_frames(episode.videos["observation.images.top"].path))).mean(axis=(1, 2))
        number = len(episode.time) - 30
        assert np.abs(frames[:, :2] - [(20 * number + 20, 5 * row + 20) for row in range(30 + number)]).max() < 4
        assert (episode.robot_id, episode.tags["site"]) == ("rig-7", "lab")


def test_a_file_is_sent_once_it_is_closed_and_a_gateway_that_is_down_loses_nothing(embedded, tmp_path):
    (folder := tmp_path / "logs").mkdir()
    with Watch(folder, embedded, tmp_path) as watch, (folder / "open.csv").open("w") as logger:
        print("time,x,y,z\n", *rows(0)[:20], sep="", end="", file=logger, flush=True)
        (folder / "closed.csv").write_text("".join(["time,x,y,z\n", *rows(1)]))
        watch.wait_for("closed.csv: ")
        assert held(embedded) == (1, 0)
        embedded.kill()
        (folder / "closed.csv").rename(folder / "renamed.csv")
        logger.writelines(rows(0)[20:])
        logger.close()
        watch.wait_for("Trying again")
        embedded.start()
        wait_until(lambda: "open.csv" in watch.feedback(), "the feedback")
        assert (watch.feedback(), held(embedded)) == (["closed.csv", "open.csv"], (2, 0))


def test_a_file_that_grows_replaces_its_shorter_copy_and_one_that_is_overwritten_does_not(embedded, tmp_path):
    def table(number, length):
        cells = (row.strip().partition(",") for row in rows(number)[:length])
        return "\n".join(["x,y,z,time", *(f"{position},{time}" for time, _, position in cells)])

    (folder := tmp_path / "logs").mkdir()
    with backends_of(embedded) as backends:
        robots_token = backends.tokens.create("rig-7")
    with Watch(folder, embedded, tmp_path, "--token", robots_token) as watch:
        # The third lacks only the last digit of a time. Its motion is the fourth's, so one of them is a duplicate.
        for sent, text in enumerate([table(0, 32), table(0, 40), table(1, 40)[:-1], table(1, 40)], 1):
            (folder / "run.csv").write_text(text)
            wait_until(lambda sent=sent: len(watch.feedback()) == sent, "the feedback", 60)
        watch.wait_for("Dropped the shorter copy")
        assert watch.output().count("Dropped the shorter copy") == 1
    with connect(embedded) as connection:
        publish(connection)
    release = library.open_release(embedded.bucket, cache=tmp_path / "cache")
    assert [len(episode.time) for episode in release.episodes()] == [40, 40]
