from dataclasses import replace
from importlib.metadata import version

from promptopt.cli.search_output import print_result
from promptopt.store.folder import RunFolder
from tests.simulation.project import write_project
from tests.simulation.world import Option, World


def test_the_version_is_printed(cli):
    assert cli("--version")[:2] == (0, f"promptopt {version('promptopt')}\n")


def test_a_suggested_command_names_the_space(world, serve, cli):
    space = write_project(world, serve(world.reply).url, budget={"calls": 300, "trials": 1})

    ran = cli("search", space)

    assert f"promptopt review {space}`" in ran.out
    assert "SPACE" not in ran.out + (RunFolder.find().path / "report.md").read_text()


def test_a_leader_with_a_dear_prompt_is_not_blamed_on_length(search, capsys):
    world = World([[Option(), Option(0.8)]], row_count=120)

    async def billing_the_better_prompt(request):
        reply = await world.transport(request)
        dear = request.messages[0]["content"] == "Rule 0.1."
        return replace(reply, input_tokens=300 * reply.input_tokens) if dear else reply

    result = search(world, transport=billing_the_better_prompt)

    print_result(result, None)

    assert "The charge for cost overturned the raw leader" in capsys.readouterr().out
