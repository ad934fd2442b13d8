"""A person at the review page, through its server."""

import httpx


def finalist(pair):
    return "a" if pair["a"].startswith("Finalist") else "b"


def baseline(pair):
    return "b" if pair["a"].startswith("Finalist") else "a"


class Person:
    def __init__(self, page):
        self.page = page
        self.web = httpx.Client(base_url=page.url, trust_env=False, verify=False)
        self.state = self.web.get("state").json()
        self.seen = []

    def label(self, choose, most=1000):
        while (pair := self.state["pair"]) and len(self.seen) < most:
            self.seen.append(pair)
            self.state = self.web.post("label", json={"id": pair["id"], "side": choose(pair)}).json()

    def undo(self):
        self.state = self.web.post("undo", json={"id": self.state["last"]}).json()
