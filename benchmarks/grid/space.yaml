name: past-tense
data: verbs.csv
target:
  model: local/HuggingFaceTB/SmolLM2-360M-Instruct
  max_tokens: 20
judge:
  model: local/google/flan-t5-base
  rubric:
    - Gives the right past tense.
  input: "{{verb}}"
  reference: Yesterday I {{past}}.
prompt:
  - role: system
    content: "{{role}}Give the past tense of the verb.{{sample}}{{form}}"
  - role: user
    content: "{{ask}}"
slots:
  role: ["", "You are an English teacher. "]
  sample: ["", " For example, walk: walked; spit: spat."]
  form: ["", " Reply with one word.", " Reply with a full sentence."]
  ask:
    - "Verb: {{verb}}\nPast tense:"
    - What is the past tense of "{{verb}}"?
    - Today I {{verb}}. Yesterday I
    - Past tense of {{verb}}
check:
  kind: pattern
  expected: '(?i)\b{{past}}\b'
objective: {format_control: false}  # the verdicts were recorded on the answers as written
