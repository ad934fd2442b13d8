# yaml-language-server: $schema=schema.json
# The built-in example with labels: a small model sorts a shop's messages by topic.
# It needs no API key and no judge. The messages and their labels are model-written.
name: labels
data: labels.csv

target:
  model: local/HuggingFaceTB/SmolLM2-360M-Instruct
  max_tokens: 6 # a reply that runs past this is cut off, and loses

metric:
  kind: exact
  expected: "{{topic}}"

prompt:
  - role: system
    content: Classify the topic of the customer's message as shipping, payment, login or product. Reply with one word.
  - role: user
    content: "{{ask}}"

slots: # the first option makes the baseline
  ask:
    - "Topics: shipping, payment, login, product.\nMessage: \"{{message}}\"\nThe topic of this message is:"
    - "Message: \"{{message}}\"\nWhat is its topic?"
    - "{{message}}"

examples: # search rows as worked examples
  answer: "{{topic}}"
  counts: [12]
  sets: 3

objective:
  cost_weight: 0.01 # this prompt is so short that a dozen examples multiply its cost

budget:
  calls: 560
holdout: 60
