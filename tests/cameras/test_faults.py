"""Each fault is named with its camera and time, and what only looks like one is not."""

import base64
import json
import re
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.ndimage import affine_transform, gaussian_filter

import fleetsift
from fleetsift.analysers.cameras import measure
from fleetsift.analysers.cameras.analyser import Cameras
from fleetsift.analysers.cameras.features import as_signed_bytes
from fleetsift.analysers.cameras.flow import optical_flow
from fleetsift.analysers.cameras.sync import match_motion
from fleetsift.analysers.scoring import LocalScorer
from fleetsift.analysers.workers import run_here
from fleetsift.curation import Curation
from fleetsift.datasets.prepared import PlannedEpisode, prepare
from fleetsift.readers.video_writing import encode_frames
from fleetsift.robots.profiles import Profiles
from fleetsift.selection.checks import camera_copies
from fleetsift.selection.index import unsorted_index
from fleetsift.simulate import CAMERA_FAULTS, simulate_fleet
from fleetsift.simulate.cameras import FPS, draw, film
from fleetsift_client.episode import Video

SCORER = LocalScorer(Profiles())
EPISODES = list(simulate_fleet(8, operators=1, skill=0.8, defects=0, frames=100, seed=7))
EPISODE = EPISODES[-1]


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sound")
    return SCORER.table([film(episode, folder) for episode in EPISODES])


@pytest.fixture(scope="module")
def clips():
    return draw(EPISODE, ["top", "wrist"])


@pytest.fixture
def filmed(tmp_path):
    def with_videos(episode=EPISODE, time=None, fps=FPS, **cameras):
        for name, frames in cameras.items():
            encode_frames(frames, fps, tmp_path / f"{episode.id}-{name}.mp4")
        videos = {name: Video.from_file(tmp_path / f"{episode.id}-{name}.mp4", time) for name in cameras}
        return replace(episode, videos=videos)

    return with_videos


def analysed(episode):
    return run_here(Cameras(Profiles()), [episode], {}, None).to_pylist()[0]


def problems(episode):
    return [(each["code"], each["time_s"] and round(each["time_s"], 1)) for each in analysed(episode)["problems"]]


def said(verdicts):
    """For each episode, all that the camera checks say of it."""
    rows = verdicts.to_pylist()
    texts = (("detail", "reason"), ("review_flags", "review_reasons"))
    return [" ".join(row[text] for text, codes in texts if "camera_" in row[codes]) for row in rows]


def judged(sound, episode):
    """The verdict of an episode that takes the place of the last sound one, and what is said of it."""
    verdicts = fleetsift.select(pa.concat_tables([sound[:-1], SCORER.table([episode])]))
    *others, own = said(verdicts)
    assert not any(others)
    return verdicts["verdict"][-1].as_py(), own


def test_sound_cameras_are_left_alone(sound):
    assert not any(said(fleetsift.select(sound)))


WORDS = {
    "black": "black",
    "frozen": "frozen",
    "undecodable": "cannot be decoded at",
    "swapped": "shows the view of",
    "out_of_step": "out of step",
    "lost_frames": "frames for 100 samples",
    "blurred": "blurred",
    "turned": "upside down|turned by|on its side",
    "missing": "missing",
    "covered": "covered",
    "too_short": "ends at",
    "moved": "has moved",
    "knocked": "moved at",
}


@pytest.mark.parametrize("fault", WORDS)
def test_a_planted_fault_is_named_with_its_camera(fault, sound, tmp_path):
    episode = film(EPISODE, tmp_path, fault=fault)
    _, text = judged(sound, episode)
    assert re.search(WORDS[fault], text)
    assert re.search(rf"(camera|view of) {episode.tags['faulty_camera']}\b", text)


def test_every_fault_is_tried():
    assert {*WORDS, "other_footage"} == CAMERA_FAULTS.keys()


@pytest.mark.parametrize("camera", ["top", "wrist"])
@pytest.mark.parametrize(("first", "words"), [(0, "has moved"), (45, "moved at 1.5 s")])
def test_a_camera_that_was_moved_is_kept_for_review(camera, first, words, sound, clips, filmed):
    frames = clips[camera].copy()
    frames[first:] = np.roll(frames[first:], 16, axis=2)
    verdict, text = judged(sound, filmed(**clips | {camera: frames}))
    assert (verdict, f"camera {camera} {words}" in text) == ("accepted", True)


def test_a_wrist_camera_that_is_upside_down_is_named_though_every_scene_is_new(filmed):
    def over_a_new_table(number, episode):
        table = gaussian_filter(np.random.default_rng(number).normal(128, 400, (160, 160)), 2).clip(0, 255)
        path = 50 + 60 * (episode.series["joints"].values[:, :2] - episode.series["joints"].values[0, :2])
        frames = np.array([affine_transform(table, [1, 1], corner, (48, 64), order=1) for corner in path], np.uint8)
        return filmed(episode, wrist=np.rot90(frames, 2 * (number == 5), (1, 2))[..., None].repeat(3, axis=3))

    *others, turned = said(
        fleetsift.select(SCORER.table([over_a_new_table(*each) for each in enumerate(EPISODES[:6])]))
    )
    assert not any(others) and "wrist is upside down" in turned


def test_footage_that_was_encoded_anew_is_traced_to_its_twin(sound, clips, filmed):
    borrowed = draw(EPISODES[0], ["wrist"])["wrist"] // 8 * 7  # Also darker, so that no pixel is the same.
    scores = pa.concat_tables([sound[:-1], SCORER.table([filmed(top=clips["top"], wrist=borrowed)])])
    _, *others, own = said(fleetsift.select(scores))
    assert not any(others) and re.search("wrist (shows|may show) another episode's footage throughout", own)


def test_borrowed_footage_of_the_wrong_length_is_named_and_its_owner_is_not(sound, tmp_path):
    series = {name: replace(each, values=each.values.repeat(2, axis=0)) for name, each in EPISODE.series.items()}
    longer = replace(EPISODE, time=np.arange(200) / FPS, series=series, videos=film(EPISODES[0], tmp_path).videos)
    verdict, text = judged(sound, longer)
    assert verdict == "invalid" and "ends at" in text and "shows another episode's footage" in text


def test_an_episode_that_is_sent_twice_is_a_duplicate_and_has_no_borrowed_footage(sound, tmp_path):
    assert judged(sound, replace(film(EPISODES[0], tmp_path), id="sent-again"))[1] == ""


@pytest.mark.parametrize("scripted", [False, True])
def test_twins_are_found_among_thousands_and_a_script_that_repeats_itself_has_none(scripted, sound):
    random, count = np.random.default_rng(0), 3000
    setups = random.normal(size=(count, 2 if scripted else 12))
    prints = (setups @ random.normal(size=(setups.shape[1], 36)) + 8 * random.normal(size=36)).repeat(2, axis=0)
    prints = np.array([as_signed_bytes(each) for each in prints]).round().astype(np.uint8).reshape(count, -1)
    prints[:20] = prints[20:40]
    columns = {
        "camera_fingerprints": [base64.b64encode(each).decode() for each in prints],
        "route": list(setups),
    }
    table = sound.take([0] * count)
    for name, cells in columns.items():
        table = table.set_column(table.column_names.index(name), name, pa.array(cells))
    index = unsorted_index(table)
    found = {row for each in camera_copies.check(index, index, np.zeros(count, bool)) for row in each.rows.tolist()}
    assert found >= set(range(40)) and len(found) < 40 + 0.02 * count


def test_of_two_episodes_with_one_file_the_one_that_it_does_not_fit_is_named(sound, tmp_path):
    hurried = replace(EPISODE, series=dict(EPISODE.series))
    for name, series in EPISODE.series.items():
        hurried.series[name] = replace(series, values=series.values[np.minimum(np.arange(100) * 2, 99)])
    _, text = judged(sound, replace(hurried, videos=film(EPISODES[0], tmp_path).videos))
    assert "another episode's footage" in text


def test_a_camera_that_is_far_behind_takes_its_episode_out(sound, clips, filmed):
    late = clips["top"][np.maximum(np.arange(100) - 18, 0)]
    verdict, text = judged(sound, filmed(top=late, wrist=clips["wrist"]))
    assert (verdict, " s after the joints" in text) == ("invalid", True)


@given(st.integers(0, 1000), st.integers(-40, 40))
def test_a_known_lag_is_measured_whatever_the_gain_and_the_noise(seed, lag):
    random = np.random.default_rng(seed)
    speed = np.maximum(np.interp(np.arange(400), np.arange(0, 401, 20), random.uniform(-1, 1, 21)), 0)
    seen = np.roll(speed, lag) * np.linspace(*random.uniform(1, 5, 2), 400) + random.uniform(0.2, 0.3, 400)
    no_flow = random.normal(size=(300, 3))
    found = match_motion(speed[50:-50], seen[50:-50], speed[50:-50, None], no_flow, 1 / FPS)
    assert found.lag_s == pytest.approx(lag / FPS, abs=1.5 / FPS)


@given(st.tuples(*[st.floats(-0.01, 0.01)] * 3))
def test_the_flow_of_a_picture_is_the_move_that_made_it(move):
    def picture(across, down, growth):
        y, x = np.meshgrid(np.arange(0.5, 24) / 24 - 0.5, np.arange(0.5, 32) / 32 - 0.5, indexing="ij")
        x, y = (x - across) / (1 + growth), (y - down) / (1 + growth)
        return 128 + 50 * np.sin(9 * x + 3 * y) + 50 * np.cos(7 * y - 2 * x)

    assert optical_flow(np.array([picture(0, 0, 0), picture(*move)]))[0] == pytest.approx(move, abs=5e-4)


def test_a_camera_that_lags_an_arm_that_stops_and_starts_is_not_frozen(filmed):
    rows = np.cumsum(np.arange(200) % 70 < 35) * 99 // 105
    series = {name: replace(each, values=each.values[rows]) for name, each in EPISODE.series.items()}
    episode = replace(EPISODE, time=np.arange(200) / FPS, series=series)
    late = draw(episode, ["wrist"])["wrist"][np.maximum(np.arange(200) - 18, 0)]
    assert problems(filmed(episode, wrist=late)) == []


@pytest.mark.parametrize(("picture", "code"), [(0, "camera_blackout"), (None, "camera_frozen")])
def test_a_fault_in_part_has_its_time_and_needs_no_peers(picture, code, clips, filmed):
    top = clips["top"].copy()
    top[36:60] = top[36] if picture is None else picture
    assert problems(filmed(top=top)) == [(code, 1.2)]


def test_a_fixed_camera_that_sees_nothing_move_is_not_frozen(clips, filmed):
    wall = np.repeat(clips["top"][:1], 100, axis=0)
    lit, passed = wall.copy(), wall.copy()
    lit[50:] = np.minimum(lit[50:], 200) + 40
    for frame in range(40, 60):  # The arm comes into view, and leaves again.
        passed[frame, 30:50, : 60 - 6 * abs(frame - 50)] = 240
    scores = SCORER.table([filmed(each, wall=wall, lit=lit, passed=passed) for each in EPISODES[:4]])
    assert not any("frozen" in text for text in said(fleetsift.select(scores)))


def test_a_wrist_camera_that_comes_to_a_plain_surface_is_not_covered(clips, filmed):
    frames = np.full_like(clips["top"], 120)
    for frame in range(100):
        frames[frame, 20:60, : max(0, 3 * (abs(frame - 50) - 15))] = 230
    assert problems(filmed(wrist=frames)) == []


def test_a_camera_that_is_black_in_all_episodes_costs_none_of_them(clips, filmed):
    result = Curation(SCORER.table([filmed(each, spare=0 * clips["top"]) for each in EPISODES[:4]]))
    assert set(result.verdicts["verdict"].to_pylist()) == {"accepted"}
    assert all("spare is black throughout" in text for text in said(result.verdicts))
    assert any("spare is black or blank in 4 of 4" in note for note in result.notes)


@pytest.mark.parametrize(("lost", "code"), [(1, None), (5, "camera_gaps"), (40, "camera_lost_frames")])
def test_a_gap_in_the_capture_times_counts_by_its_length(lost, code, clips, filmed):
    kept = np.delete(np.arange(100), slice(31, 31 + lost))
    assert problems(filmed(time=kept / FPS, top=clips["top"][kept])) == ([(code, 1.0)] if code else [])


def test_a_slower_camera_on_a_clock_far_from_zero_is_sound(clips, filmed):
    episode = replace(EPISODE, time=EPISODE.time + 1.8e9)
    assert problems(filmed(episode, 1.8e9 + np.arange(34) / 10, 10, top=clips["top"][::3])) == []
    assert problems(filmed(episode, None, 10, top=clips["top"][::3])) == []


def test_the_scene_is_still_only_where_every_camera_is(clips, filmed):
    frames = np.arange(100)
    top, wrist = (clips[name][np.clip(frames, first, 70)] for name, first in (("top", 45), ("wrist", 30)))
    assert analysed(filmed(top=top, wrist=wrist))["scene_still"] == pytest.approx([0, 1.0, 2.33, 3.3], abs=0.15)


def test_a_rest_between_two_things_that_happen_without_the_arm_is_still(clips, filmed):
    series = {name: replace(each, values=each.values[[0] * 100]) for name, each in EPISODE.series.items()}
    frames = np.array([np.roll(clips["top"][0], min(frame, 30) + max(frame, 70), axis=1) for frame in range(100)])
    spans = analysed(filmed(replace(EPISODE, series=series), top=frames))["scene_still"]
    assert spans == pytest.approx([1.0, 2.33], abs=0.15)


@settings(max_examples=25)
@given(st.integers(1, 110), st.sampled_from([10, 30]), st.none() | st.floats(-1, 1.5), st.integers(-1, 1))
def test_what_is_not_invalid_can_be_exported(tmp_path_factory, count, fps, start_s, extra_times):
    encode_frames(np.zeros((count, 16, 16, 3), np.uint8), fps, path := tmp_path_factory.getbasetemp() / "any.mp4")
    time = None if start_s is None else start_s + np.arange(count + extra_times) / fps
    episode = replace(EPISODE, videos={"top": Video.from_file(path, time)})
    row = SCORER.table([episode]).append_column("cohort_task", [["all"]])
    if not any(each["severity"] == "invalid" for each in row["problems"][0].as_py()):
        prepare(episode, *PlannedEpisode.each_of(row), find_pauses=True)


def test_files_that_are_no_video_and_episodes_with_no_motion_raise_nothing(clips, filmed, tmp_path):
    episode = filmed(top=clips["top"])
    whole = (path := episode.videos["top"].path).read_bytes()
    for rows in (slice(0), slice(1), slice(2), slice(None, None, -1)):
        series = {name: replace(each, values=each.values[rows] * np.nan) for name, each in episode.series.items()}
        assert analysed(replace(episode, time=episode.time[rows], series=series))["camera_names"] == '["top"]'
    for data in (b"", b"not a video", whole[: len(whole) // 2]):
        path.write_bytes(data)
        assert problems(episode) == [("camera_undecodable", 0)]
    path.unlink()
    assert problems(episode) == [("camera_undecodable", None)]


@pytest.mark.parametrize(("limit", "value"), [("MOST_FRAMES", 99), ("MOST_PIXELS", 128 * 96 - 1)])
def test_a_video_past_a_limit_is_refused_without_being_decoded(limit, value, clips, filmed, monkeypatch):
    monkeypatch.setattr(measure, limit, value)
    monkeypatch.setattr(measure, "intact_frames", None)
    assert problems(filmed(top=clips["top"])) == [("camera_too_large", None)]


_PEAK = """
import sys, tracemalloc
from fleetsift.analysers.cameras.frames import measure_frames
from fleetsift.readers.video import intact_frames
for path in sys.argv[1:]:
    tracemalloc.start()
    measure_frames(intact_frames(path), 128, 1 / 30)
    print(tracemalloc.get_traced_memory()[1])
    tracemalloc.stop()
"""


def test_memory_holds_a_few_numbers_for_each_frame_and_no_pictures(clips, tmp_path):
    for count in (200, 2000):
        encode_frames((clips["top"][frame % 100] for frame in range(count)), FPS, tmp_path / f"{count}.mp4")
    done = subprocess.run([sys.executable, "-c", _PEAK, *sorted(tmp_path.iterdir())], capture_output=True, check=True)
    short, long = map(int, done.stdout.split())
    assert long - short < 1800 * 200


def test_a_table_with_damaged_camera_columns_is_still_selected(sound):
    for name, cell in (
        ("camera_names", "["),
        ("camera_names", "7"),
        ("camera_views", "é" * 400),
        ("camera_fingerprints", "!" * 96),
        ("camera_stats", [1.0]),
    ):
        damaged = sound.set_column(sound.column_names.index(name), name, pa.array([cell] * len(sound)))
        assert len(fleetsift.select(damaged)) == len(sound)


def test_simulate_plants_faults_that_curate_finds_and_the_rest_exports(fleetsift, tmp_path):
    options = ("--cameras", 2, "--camera-faults", 0.3, "--defects", 0, "--frames", 60, "--skill", 0.9)
    fleetsift("simulate", "--episodes", 12, *options, "--out", tmp_path / "in")
    fleetsift("curate", tmp_path / "in", "--out", tmp_path / "out")
    rows = pa.csv.read_csv(tmp_path / "out/verdicts.csv").to_pylist()
    spoilt = [row for row in rows if row["tag.camera_fault"]]
    assert spoilt and all(row["faulty_camera"] in row["detail"] + row["review_flags"] for row in map(_plain, spoilt))
    info = json.loads((tmp_path / "out/dataset/meta/info.json").read_text())
    assert info["total_episodes"] == sum(row["verdict"] == "accepted" for row in rows) > 0


def _plain(row):
    return {name.removeprefix("tag."): value or "" for name, value in row.items()}


def test_real_videos_are_not_flagged_but_for_a_black_and_a_frozen_camera(data):
    assert not any(said(fleetsift.select(fleetsift.score(data / "groot-gr1"))))
    (row,) = (row for row in fleetsift.score(data / "lerobot-v21-bimanual").to_pylist() if row["camera_names"])
    assert "cam0 is black throughout" in str(row) and "cam1 is frozen" in str(row)
