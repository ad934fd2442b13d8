"""The search space: every key a user can set, and each default."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator
from pydantic.json_schema import SkipJsonSchema

from promptopt.errors import InputError
from promptopt.records import Message
from promptopt.spec.tools import descriptions

DEFAULT_CALLS = 2000
LOCAL_PREFIX = "local/"
REGISTRY_PREFIX = "prompts:/"
TRACES_PREFIX = "traces:/"

Text = Annotated[str, Field(min_length=1)]
UNNAMED_MODEL = "function"
MAIN_PROMPT = "prompt"

Function = Annotated[str, Field(min_length=1)]
CheckKind = Literal["exact", "number", "pattern", "json_schema", "json_fields", "tool_call"]
Braces = Literal["double", "format", "single", "jinja", "jinja-trim", "prompty", "handlebars"]
Engine = Literal["jinja", "jinja-trim", "prompty", "handlebars"]
Role = Literal["system", "developer", "user", "assistant"]


class Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, use_attribute_docstrings=True, defer_build=True
    )


class Price(Section):
    """USD per million tokens."""

    input: float = Field(ge=0)
    output: float = Field(ge=0)


class Model(Section):
    model: Text
    """A litellm name, or local/<Hugging Face name or folder>."""
    api_base: str | None = None
    family: str | None = None
    """The model's family, when its name does not tell."""
    price: Price | None = None
    """Needed when litellm does not know the price."""
    temperature: float | None = Field(None, ge=0, le=2)
    max_tokens: int | None = Field(None, gt=0)
    params: dict[str, Any] = {}
    """Other request parameters, such as top_p or reasoning_effort."""
    timeout: float = Field(120, gt=0)
    """Seconds for one attempt."""
    concurrency: int = Field(64, ge=1, le=1024)
    """The most calls in flight from one worker."""
    requests_per_minute: float | None = Field(None, gt=0)
    tokens_per_minute: float | None = Field(None, gt=0)

    @property
    def is_local(self) -> bool:
        return self.model.startswith(LOCAL_PREFIX)

    @property
    def reply_schema(self) -> dict[str, Any] | None:
        """Only a target has one."""
        return vars(self).get("json_schema")

    @property
    def is_random(self) -> bool:
        """Whether asking again can give another answer. Hosted models sample unless told not to."""
        return not self.is_local if self.temperature is None else self.temperature > 0


class TargetModel(Model):
    json_schema: dict[str, Any] | None = None
    """Ask for JSON of this schema. An answer that breaks it fails the format gate."""
    tools: Annotated[
        list[dict[str, Any]], Field(json_schema_extra={"type": ["array", "string", "object"]})
    ] = []
    """Tools in OpenAI's layout, or the file that holds them. Their descriptions may hold slots."""
    tools_file: SkipJsonSchema[Path | None] = None
    """Where `tools` was read from."""
    tools_key: SkipJsonSchema[str | None] = None
    function: Function | None = None
    """The user's own pipeline, such as "app.py:answer". Then `model` may be left out."""

    @model_validator(mode="before")
    @classmethod
    def _short_forms(cls, fields: Any) -> Any:
        if isinstance(fields, dict) and isinstance(fields.get("tools"), str | Path):
            fields = {**fields, "tools": [], "tools_file": fields["tools"]}
        if isinstance(fields, dict) and isinstance(place := fields.get("tools"), dict) and "file" in place:
            fields = {**fields, "tools": [], "tools_file": place["file"], "tools_key": place.get("key")}
        if isinstance(fields, dict) and fields.get("function"):
            fields = {"model": UNNAMED_MODEL, **fields}
        return fields


class Judge(Model):
    temperature: float | None = Field(0, ge=0, le=2)
    rubric: list[Text] = Field(min_length=1)
    """What makes one answer better."""
    must: list[Text] = []
    """Yes/no questions about each answer alone. They may use data columns."""
    input: str | None = None
    """What the judge is shown as the input. By default, the data columns that the prompt uses."""
    reference: str | None = None
    """A right answer to show the judge, such as "{{reference}}". A small local judge needs one."""
    anchors: Path | None = None
    equal_length: bool = False
    """Cut both answers to equal length in every pair."""
    allow_same_family: bool = False


class Gates(Section):
    """Free checks on every answer, besides empty and cut off."""

    format: Literal["json"] | None = None
    pattern: str | None = None
    """A regular expression that the answer must contain."""
    language: str | None = None
    """An ISO 639-1 code, such as en or ru."""


class Check(Section):
    """How to tell a right answer. It is reported beside the judge's verdict and never steers a search."""

    kind: CheckKind
    expected: str
    """Such as "{{answer}}": the text, number, regular expression, JSON Schema, JSON fields or tool call."""


class Metric(Section):
    """Scores each answer, and steers the search. Give `kind` with `expected`, or `function`."""

    kind: CheckKind | None = None
    expected: str | None = None
    function: Function | None = None
    """Such as "scoring.py:score", which is called as score(answer, row)."""

    @model_validator(mode="after")
    def _one_form(self) -> "Metric":
        if (self.kind is None) != (self.expected is None) or (self.kind is None) == (self.function is None):
            raise ValueError("must have `kind` and `expected`, or else `function`")
        return self

    @property
    def as_check(self) -> Check | None:
        return Check(kind=self.kind, expected=self.expected or "") if self.kind else None


class Turn(Section):
    role: Literal["system", "developer", "user", "assistant", "tool", "placeholder"]
    """A placeholder stands for the earlier turns held, as JSON, in the one column that it names."""
    content: str = ""
    name: str | None = None
    tool_calls: list[dict[str, Any]] | None = None
    tool_call_id: str | None = None
    template: Engine | None = None
    """The engine that renders the content. `jinja-trim` sets trim_blocks and lstrip_blocks."""
    extra: SkipJsonSchema[dict[str, Any]] = {}
    """The other fields of a message that was read from a file."""

    @classmethod
    def of(cls, message: Message) -> "Turn":
        extra = {name: value for name, value in message.items() if name not in cls.model_fields}
        own = {name: value for name, value in message.items() if name not in extra}
        return cls.model_validate({**own, "extra": extra} if extra else own)

    @model_validator(mode="before")
    @classmethod
    def _has_content(cls, fields: Any) -> Any:
        if isinstance(fields, dict) and fields.get("content") is None:
            if not fields.get("tool_calls"):
                raise ValueError("must have a `content`")
            return {**fields, "content": ""}
        return fields

    @property
    def message(self) -> Message:
        return self.model_dump(exclude_none=True, exclude={"extra"}) | self.extra


class DataFile(Section):
    path: Path
    """A table, or traces:/NAME for the traces of an MLflow experiment."""
    separator: str | None = None
    """One character, or `tab`. By default, the one that fits the header."""
    encoding: str | None = None
    """Such as cp1252. Needed when the file is not UTF-8 or UTF-16."""
    sheet: str | None = None
    """Needed when several sheets of a workbook have the columns."""
    header_row: int | None = Field(None, ge=1)
    """Counted from 1. By default, the first row that names the columns."""

    @property
    def experiment(self) -> str | None:
        path = self.path.as_posix()
        return path.removeprefix(TRACES_PREFIX) if path.startswith(TRACES_PREFIX) else None

    @field_validator("separator")
    @classmethod
    def _one_character(cls, separator: str | None) -> str | None:
        separator = "\t" if separator in ("tab", "\\t") else separator
        if separator is not None and (len(separator) != 1 or separator in '"\r\n'):
            raise ValueError('must be one character, such as ";", or `tab`')
        return separator

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, encoding: str | None) -> str | None:
        try:
            "a".encode(encoding or "utf-8")
        except (LookupError, ValueError):
            raise ValueError("must name an encoding, such as cp1252 or cp1251") from None
        return encoding


class WorkedExamples(Section):
    """Search rows shown as earlier turns of the conversation."""

    answer: Text
    """The assistant's turn, such as "{{reference}}"."""
    counts: list[Annotated[int, Field(ge=1, le=32)]] = Field([3], min_length=1)
    sets: int = Field(3, ge=1, le=32)
    """How many sets to try of each count."""


class Writer(Section):
    """Has a strong model rewrite the prompt from its failures. Each edit is tested, and kept if it helps."""

    model: Model | None = None
    """By default, the judge's model, or else the target's."""
    options: int = Field(3, ge=1, le=12)
    """Rewrites in each round."""
    reflections: int | None = Field(None, ge=0, le=20)
    """The most rounds after the first. By default they go on while they pay."""
    locked: list[Text] = []
    """Clauses that stay word for word."""


class Objective(Section):
    cost_weight: float = Field(0.1, ge=0)
    """Win rate that doubling the cost must buy."""
    length_control: bool = True
    format_control: bool = True
    """False where formatting is the point."""
    goal: Literal["better", "cheaper"] = "better"
    margin: float = Field(0.05, gt=0, lt=0.5)
    """For the goal `cheaper`: how far below 0.5 the win rate may be."""


class Budget(Section):
    """Whichever ends first ends the search."""

    calls: int = Field(DEFAULT_CALLS, gt=0)
    usd: float | None = Field(None, gt=0)
    minutes: float | None = Field(None, gt=0)
    trials: int | None = Field(None, gt=0)


class Origin(Section):
    """Where the baseline came from, and so where `export` puts the winner."""

    to: str
    """A file, or prompts:/NAME in the MLflow registry."""
    key: str | None = None
    role: Role | None = None
    """The file holds this message's text alone."""
    braces: Braces = "double"
    """How the file writes a variable: {{name}}, {name} for str.format, or {name} for str.replace."""
    appended: int = Field(0, ge=0)
    """How many of the last messages the application adds, so that the file does not hold them."""


class Source(Origin):
    """Where some of the baseline's messages were read from."""

    prompt: str | None = None
    """Which of `prompts` they belong to."""
    preceded: int = 0
    """How many messages come before the file's own."""
    nth: int = 0
    """Which message of `role` the file holds: from the first, or for the user's from the last."""
    variables: list[str] | None = None
    """With single braces, the names that are variables, if not all are."""


class SettingsSource(Section):
    """The part of an application's config that holds its model, temperature and other settings."""

    file: str
    key: str | None = None
    provider: str | None = None
    """For a model whose name in the file has no provider, such as openai."""
    prefix: str = ""
    """Put before any name, such as openrouter/."""
    read: SkipJsonSchema[dict[str, Any]] = {}
    """What the file held when the space was loaded."""
    overridden: SkipJsonSchema[list[str]] = []
    """The settings that the space states itself."""


class Reference(Section):
    """In a prompt, it stands for the text or the messages that a file holds."""

    file: Text
    """Or prompts:/NAME, in the MLflow registry."""
    key: str | None = None
    role: Role | None = None
    """The message that one text is. By default, the system message."""
    braces: Braces | None = None
    """How it writes variables. By default {{name}}, with Jinja where it has Jinja's logic."""
    variables: list[str] | None = None
    """With single braces, the names that are variables, if not all are."""
    history: str | None = None
    """A column of earlier turns, which go before the file's last message."""


class Space(Section):
    name: Text
    data: DataFile | None = None
    """A table with one input a row. Paths are relative to the space's file."""
    target: TargetModel
    baseline: Model | None = None
    """The model that serves the prompt today. The search tunes for `target`, and compares against this."""
    judge: Judge | None = None
    metric: Metric | None = None
    """With a judge too, the metric decides a pair and the judge breaks its ties."""
    prompt: list[Turn] = []
    """Chat messages, in which {{name}} is a slot or a data column."""
    prompts: dict[Text, Annotated[list[Turn], Field(min_length=1)]] = {}
    """In place of `prompt`, for a target function with several."""
    slots: dict[str, Annotated[list[str], Field(min_length=1)]] = {}
    """The first option of every slot makes the baseline."""
    models: list[Model] = []
    """Other target models to try."""
    vary: dict[str, Annotated[list[Any], Field(min_length=1)]] = {}
    """Other values to try for temperature, max_tokens or any request parameter."""
    examples: WorkedExamples | None = None
    writer: Writer | None = None
    gates: Gates = Gates()
    check: Check | None = None
    objective: Objective = Objective()
    budget: Budget = Budget()
    holdout: Annotated[float, Field(gt=0)] | None = None
    """Rows, or a share below 1. By default it is sized from the data and the budget."""
    sampler: Literal["pooled", "tpe", "random", "qmc", "nsgaii"] = "pooled"
    seed: int = Field(0, ge=0)
    stop_early: bool = True
    """False spends the whole budget."""
    segment: str | None = None
    """A data column by which the report splits the results."""
    origin: Origin | None = None
    """For a prompt that is written in the space: where `export` puts the winner."""
    sources: SkipJsonSchema[list[Source]] = []
    """Where the prompt was read from, if the space refers to it."""
    settings_source: SkipJsonSchema[SettingsSource | None] = None
    """Where the serving model's settings were read from."""

    @field_validator("data", mode="before", json_schema_input_type=str | DataFile | None)
    @classmethod
    def _path_alone(cls, data: Any) -> Any:
        return {"path": data} if isinstance(data, str | Path) else data

    @property
    def named_prompts(self) -> dict[str, list[Turn]]:
        return self.prompts or {MAIN_PROMPT: self.prompt}

    @property
    def turns(self) -> list[Turn]:
        return [turn for turns in self.named_prompts.values() for turn in turns]

    @property
    def templates(self) -> list[str]:
        """Every text that the target is sent, and so may hold a slot."""
        return [*(turn.content for turn in self.turns), *descriptions(self.target.tools).values()]

    @property
    def concurrency(self) -> int:
        return max(model.concurrency for model in (self.target, self.judge) if model)

    @property
    def required_judge(self) -> Judge:
        if self.judge is None:
            raise InputError(f"The space {self.name!r} has no `judge`, and this needs one.")
        return self.judge
