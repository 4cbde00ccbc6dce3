"""A cohort that is no longer live says so, and leads to the cohort that has its episodes."""

import pytest

from fleetsift import open_release
from fleetsift.model.cohort import plain_wording
from fleetsift.releases.lookup import add_tag
from fleetsift_client.errors import FleetsiftError
from fleetsift_curator.review import decide
from tests.gateway.samples import publisher, reach, store, survey


@pytest.fixture
def backends(backends):
    store(backends, [reach(n, task="pour water" if n % 2 else "pour tea") for n in range(4)])
    return backends


@pytest.fixture
def regroup(backends, tmp_path):
    def under(text):
        (tmp_path / "policy.toml").write_text(text)
        survey(backends, tmp_path / "policy.toml")  # long before the interval has passed

    return under


@pytest.fixture
def pull(backends, tmp_path):
    return lambda *args, **options: open_release(backends.store.location, *args, cache=tmp_path / "cache", **options)


def test_an_old_name_leads_to_its_successor_and_pinned_releases_still_open(backends, regroup, pull, fleetsift):
    publisher(backends).publish_all()
    add_tag(backends.store, pull("pour water").info, "paper")
    decide(backends, "reach-0001", "drop", "unsafe", "lead")
    regroup('[tasks.pour]\nmatch = ["pour *"]')

    notes = []
    for names in (["pour water"], ["pour water", "sawyer"], ["Pour  water!"], []):
        newest = pull(*names, note=notes.append)
        assert newest.info.task == "pour"
        assert newest.manifest["episode_id"].to_pylist() == ["reach-0000", "reach-0002", "reach-0003"]
    assert notes == ["pour water on sawyer is no longer live: its episodes are now in pour on sawyer"] * 3
    for pinned in (pull("pour water", release=1), pull(release="paper")):
        assert [episode.id for episode in pinned.episodes()] == ["reach-0001", "reach-0003"]
    with pytest.raises(FleetsiftError, match="choose --task"):
        pull(release=1)
    assert "retired; now in pour on sawyer" in fleetsift("releases", "list", backends.store.location).stdout


def test_a_cohort_that_is_split_names_its_successors_and_can_come_back(backends, regroup, pull):
    publisher(backends).publish_all()
    regroup('[tasks.pour]\nmatch = ["pour *"]')
    decide(backends, "reach-0001", "drop", "unsafe", "lead")
    regroup("")
    assert pull("pour water").manifest["episode_id"].to_pylist() == ["reach-0003"]
    with pytest.raises(FleetsiftError, match=r"no longer live: .* 'pour tea' on sawyer, 'pour water' on sawyer"):
        pull("pour")
    regroup('[tasks.drinks]\nmatch = ["pour *"]')
    assert {pull(task).info.task for task in ("pour", "pour tea", "pour water")} == {"drinks"}


def test_a_release_asks_the_catalog_no_more_for_many_unchanged_cohorts_than_for_few(backends):
    curator, reading, counts = publisher(backends), backends.database.reading, []
    for tasks in (0, 20):
        store(backends, [reach(1, id=f"e{n}", task=f"task {n}") for n in range(tasks)] or [reach(9)])
        curator.publish_all()
        asked = []
        backends.database.reading = lambda asked=asked: asked.append(1) or reading()
        assert not any(each.created for each in curator.publish_all().values())
        counts.append(len(asked))
    assert counts[0] == counts[1] > 0


def test_wordings_differ_by_their_letters_and_numbers_alone():
    same = [("Pick-up the cube.", "pickup  the CUBE"), ("bin-2", "Bin 2"), ("把杯子。", "把杯子")]
    other = [("pour 1.5 l", "pour 15 l"), ("turn -90", "turn 90"), ("slot 1 2", "slot 12"), ("a+b", "ab"), ("कि", "का")]
    assert [plain_wording(a) == plain_wording(b) for a, b in same + other] == [True] * 3 + [False] * 5
