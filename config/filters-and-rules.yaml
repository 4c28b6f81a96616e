# yaml-language-server: $schema=../schema/config.schema.json
#
# A policy with no servers of its own: `assent serve --config filters-and-rules.yaml -- CMD`.
# To see what it would do with one ask: `assent check --config filters-and-rules.yaml --ask ask.json`.

policy:
  mode: observe # Nothing changes or waits, and `assent usage` shows what would have. Remove this line to enforce.

  sampling:
    review: [request]

  filters: # Credentials in a model's answer are redacted already.
    - { builtin: email, in: [response], then: redact }
    - { builtin: card, then: refuse }
    - { name: ticket, pattern: 'SEC-\d+', then: review }

  rules: # The first that matches wins.
    - { when: '"shell" in tools', then: refuse }
    # The server writes `purpose`, so use it only as a reason to be stricter.
    - { when: 'purpose == "export"', then: review }
    - { when: 'kind == "sampling" && tokens < 500 && tools.size() == 0 && warnings.size() == 0', then: allow }
