# yaml-language-server: $schema=../schema/config.schema.json
#
# An agent with nobody at the keyboard, run as `assent serve --config team.yaml`.
# The agent connects to http://127.0.0.1:7400/docs/mcp and /crm/mcp, and people review through a webhook.

principal: { header: x-user } # The agent says whom it acts for. Rates, sessions and grants are per principal.

ledger:
  url: ./ledger.db # Relative to this file.
  keep: { content: 7d }

admin:
  public_url: https://assent.example.com # Where review links and callbacks lead.
  approvers:
    - { name: ops, token: "${OPS_TOKEN}", role: approve }
    - { name: audit, token: "${AUDIT_TOKEN}", role: audit }

approvals:
  timeout: 15m
  # With a webhook, sampling is reviewed at both stages.
  webhook: { url: "https://queue.example.com/hook", secret: "${HOOK_SECRET}" }

servers:
  docs:
    command: npx
    args: [-y, "@modelcontextprotocol/server-everything"]
  crm:
    url: https://crm.example.com/mcp
    headers: { Authorization: "Bearer ${CRM_TOKEN}" }
    policy: # Overrides the policy below, key by key.
      sampling: { allow: false }
      elicitation: { url_hosts: ["*.example.com"] }

policy:
  sampling:
    host_price: { input: 3, output: 15 } # Dollars per million tokens, for the budgets in `usd`.
  elicitation:
    answer_with: approver # Forms and links go to the webhook and the inbox.
  budgets:
    day: { usd: 20 }

ceiling: { month: { usd: 300 } } # All servers together.
