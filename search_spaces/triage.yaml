# yaml-language-server: $schema=schema.json
# A starting point for JSON output, which also tries a cheaper model and worked examples.
# It needs OPENAI_API_KEY and ANTHROPIC_API_KEY.
# The sample rows are enough to run. About 300 rows of your own can confirm a gain of ten points.
name: triage
data: triage.csv

target:
  model: openai/gpt-5.4-mini
  max_tokens: 2000
  json_schema:
    type: object
    properties:
      team: {type: string, enum: [apps, payments, identity, platform]}
      urgency: {type: string, enum: [low, high]}
      summary: {type: string}
    required: [team, urgency, summary]
    additionalProperties: false
models:
  - model: openai/gpt-5.6-luna

judge:
  model: anthropic/claude-haiku-4-5 # another family: judges favour their own
  rubric:
    - Picks the reference's team and urgency.
    - Has a summary from which an engineer can tell what is broken.
  reference: "team: {{team}}, urgency: {{urgency}}"

prompt:
  - role: system
    content: "Triage this bug report. {{teams}} {{urgencies}} {{summaries}}"
  - role: user
    content: "{{report}}"

slots: # the first option of each makes the baseline
  teams:
    - ""
    - Apps owns screens, payments owns charges, identity owns sign-in and access, platform owns the API and storage.
  urgencies:
    - ""
    - Urgency is high only when money, data or access is being lost.
    - Judge urgency by the harm done, not by the writer's tone.
  summaries:
    - ""
    - Keep the summary under twelve words.

examples: # search rows as worked examples; their tokens count towards the cost
  answer: '{"team": "{{team}}", "urgency": "{{urgency}}", "summary": "{{summary}}"}'
  counts: [2, 4]
  sets: 2

check: # true accuracy of the team. It is shown, and never steers the search.
  kind: pattern
  expected: '"team":\s*"{{team}}"'

segment: team
budget:
  calls: 2000
  usd: 5
