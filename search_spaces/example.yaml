# yaml-language-server: $schema=schema.json
# The built-in example: a small model answers customers from a shop's policy. It needs no API key.
name: example
data: example.csv

target:
  model: local/HuggingFaceTB/SmolLM2-360M-Instruct
  max_tokens: 64 # a reply that runs past this is cut off, and loses

judge:
  model: local/google/flan-t5-base
  rubric:
    - Gives the fact that the customer asked for, and nothing else.
  reference: "{{reference}}" # a judge this small can only match meanings
  must:
    - Does the text mention {{answer}}?
  anchors: ../anchors/example.jsonl

prompt:
  - role: system
    content: "{{persona}} {{style}}"
  - role: user
    content: "Policy: {{policy}}\n\nCustomer: {{question}}"

slots: # the first option of each makes the baseline
  persona:
    - You are a friendly support agent for an online shop. Help the customer, using the shop's policy.
    - You are a support agent for an online shop. Answer the customer from the policy.
  style:
    - Keep it short.
    - Reply in one sentence.
    - State only the fact that was asked for.
    - Be thorough, and mention everything in the policy that could help. # tempting, and wordy

examples: # search rows as worked examples; their tokens count towards the cost
  answer: "{{reference}}"
  counts: [3]
  sets: 2

check: # true accuracy: the right number and no other. It is shown, and never steers the search.
  kind: number
  expected: "{{answer}}"

budget:
  calls: 1000
holdout: 48
