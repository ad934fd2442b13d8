"""The only commands and YAML in the docs that the tests here leave out, each with its reason."""

import re

COMMANDS = {
    r"python3 -m venv .*": "It installs packages. `.ci/run` runs the README's test command.",
    r"python -m benchmarks\..*": "It takes minutes or hours.",
    r"promptopt (ui|review)": "It serves a page until Ctrl-C. tests/reporting drives both.",
}
YAML = {
    "# The support bot": "An application's own config, on which the tutorial runs.",
    "name: Prompt check": "A GitHub Actions job. Only its `compare` step is run.",
}


def why_not_run(command):
    return next((reason for pattern, reason in COMMANDS.items() if re.fullmatch(pattern, command)), None)
