"""What the tests share: processes, assent itself, hosts and a webhook endpoint."""
