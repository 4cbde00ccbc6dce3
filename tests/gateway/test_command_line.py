"""What a person meets at the command line, beside a gateway."""

from importlib.metadata import version

import pytest
from typer.testing import CliRunner

from fleetsift.simulate import simulate_fleet
from fleetsift_cli.main import COMMANDS, build
from fleetsift_client.gateway import GatewayError
from fleetsift_client.limits import LOOKUP_EPISODES
from tests.gateway.samples import deliver, publish, reach
from tools.process import HOST, free_port


def run(*arguments):
    result = CliRunner().invoke(build(), list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


def test_the_help_describes_every_command_in_full_and_the_version_is_given():
    words = run("-h").split()
    assert set(COMMANDS) <= set(words)
    assert not [word for word in words[words.index("Options:") :] if word.endswith("...")]
    assert run("--version") == f"fleetsift {version('fleetsift')}\n"


def test_a_wrong_port_is_explained(gateway):
    with pytest.raises(GatewayError, match="no gateway answers"):
        run("status", "--to", f"{HOST}:{free_port()}")
    with pytest.raises(GatewayError, match="give the gateway's gRPC port"):
        run("status", "--to", gateway.url.removeprefix("http://"))


def test_a_gateways_data_folder_stands_for_its_bucket(gateway, connection):
    deliver(connection, [reach(0, id="listed", task="listed")])
    publish(connection)
    assert "listed" in run("releases", "list", gateway.data_dir)


def test_an_episode_that_a_cohort_check_made_invalid_can_be_kept(gateway, connection):
    episodes = list(simulate_fleet(24, defects=0, command_faults=0.25))
    deliver(connection, episodes)
    answers = connection.lookup([(each.id, "") for each in episodes], standing=True)
    faulty = next(each for each in answers if each.verdict == "invalid" and each.reason.startswith("action_"))
    run("review", "keep", faulty.episode_id, "--to", gateway.address)
    assert connection.lookup([(faulty.episode_id, "")], standing=True)[0].verdict == "accepted"


def test_more_episodes_than_one_call_takes_can_be_looked_up(connection):
    ids = [f"absent-{number}" for number in range(LOOKUP_EPISODES + 1)]
    assert [each.episode_id for each in connection.lookup([(each, "") for each in ids])] == ids
