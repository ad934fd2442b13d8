"""A simulated classifier. It gets half of the tickets wrong until its prompt holds one hint."""

import re

from promptopt.models.request import Reply

TEAMS = ("billing", "shipping", "login")
PLAIN, HINT, NOISE = "Be quick.", "Read it all.", "Be brief."
ROWS = [{"ticket": f"Ticket {n}", "team": TEAMS[n % 3]} for n in range(90)]
PRICE = {"input": 1, "output": 1}


def team_for(asked, is_hinted):
    number = int(re.search(r"Ticket (\d+)", asked)[1])
    return TEAMS[(number + (not is_hinted and number % 2)) % 3]


def classify(messages):
    return team_for(messages[-1]["content"], HINT in messages[0]["content"])


async def transport(request):
    return Reply(classify(request.messages), 10, 2)


def space_for(url=None, **keys):
    return {
        "name": "tickets",
        "target": {"model": "openai/sorter", "family": "s", "api_base": url, "temperature": 0},
        "metric": {"kind": "exact", "expected": "{{team}}"},
        "prompt": [
            {"role": "system", "content": "Name the team. {{advice}}"},
            {"role": "user", "content": "{{ticket}}"},
        ],
        "slots": {"advice": [PLAIN, NOISE, HINT]},
        "budget": {"calls": 300},
        **keys,
    }
