# yaml-language-server: $schema=../schema/config.schema.json
#
# One person, on their own machine. The host starts `assent run --config laptop.yaml everything`.
# Reviews appear in the host's own dialog, in `assent inbox --open` and in `assent approvals watch`.

servers:
  everything:
    command: npx
    args: [-y, "@modelcontextprotocol/server-everything"]

policy:
  sampling:
    review: [request] # Read each prompt before the model does. Add `response` to read its answer too.
    max_tokens: 4000 # A larger maxTokens is lowered to this.
  budgets:
    loop: { rounds: 10 }
    day: { tokens: 500000 }
