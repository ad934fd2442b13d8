"""A classifier that lacks rules, and a writer that supplies the next one."""

import re
import subprocess

from promptopt.models.request import Reply

OPENING = "You sort messages to a bicycle shop. Be polite."
RULES = {"refund": 'A refund is "billing".', "parcel": "A parcel is shipping."}
LABELS = {"refund": "billing", "parcel": "shipping", "brake": "repair"}
TARGET = {"model": "openai/my-model", "price": {"input": 1, "output": 2}, "temperature": 0}


def rows(count=90, **more):
    topics = list(LABELS)
    return [
        {"question": f"About {topics[n % 3]} {n}?", "label": LABELS[topics[n % 3]], **more}
        for n in range(count)
    ]


def git(*words):
    who = ["-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
    subprocess.run(["git", *who, *words], check=True, capture_output=True)


def commit():
    git("add", ".")
    git("commit", "-m", "change")


class Shop:
    def __init__(self, rule=RULES["refund"]):
        self.rule, self.sent = rule, []

    def reply(self, messages, model="my-model"):
        text = "\n".join(turn["content"] for turn in messages)
        if shown := re.findall(r'<prompt name="([^"]+)">\n(.*?)\n</prompt>', text, re.DOTALL):
            name, old = next((name, old) for name, old in shown if "Be polite." in old)
            new = old if self.rule in old else old.replace("Be polite.", f"Be polite. {self.rule}")
            return f'<prompt name="{name}">\n{new}\n</prompt>'
        self.sent.append(list(messages))
        topic = re.findall("refund|parcel|brake", f"brake {messages[-1]['content']}")[-1]
        knows = topic not in RULES or RULES[topic] in text
        return "unsure" if "weak" in model else LABELS[topic] if knows else "repair"

    async def transport(self, request):
        return Reply(self.reply(request.messages, request.model.model), 20, 2)
