# yaml-language-server: $schema=schema.json
# A starting point for free-text replies. It needs OPENAI_API_KEY and ANTHROPIC_API_KEY.
# The sample rows are enough to run. About 300 rows of your own can confirm a gain of ten points.
name: support
data: support.csv

target:
  model: openai/gpt-5.4-mini
  max_tokens: 600

judge:
  model: anthropic/claude-haiku-4-5 # another family: judges favour their own
  rubric:
    - Resolves the customer's actual problem, or gives the next step.
    - Promises nothing that the help article does not support.
    - Is courteous and easy to act on.
  must:
    - "Does the reply get this across: {{fact}}?"

prompt:
  - role: system
    content: "{{persona}} {{approach}} {{style}}"
  - role: user
    content: "Help article: {{article}}\n\nCustomer: {{ticket}}"

slots: # the first option of each makes the baseline
  persona:
    - You are a support agent for a note-taking app.
    - You are a patient expert on a note-taking app, writing to one of its customers.
  approach:
    - ""
    - Start with the answer, then give the steps.
    - Use only the help article. If it does not allow what the customer wants, say so plainly.
    - First show that you understood the problem, then solve it.
  style:
    - ""
    - Use at most three sentences.
    - Number the steps.
    - Be thorough, and add related tips.

gates:
  language: en
segment: topic
budget:
  calls: 2000
  usd: 5
