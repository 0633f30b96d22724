name: codex-a2a-gateway
version: 0.1.0
description: Gives Codex durable jobs through a2a-router, and wakes the conversation when one ends or asks.
kind: standalone
provides_tools:
  - codex_a2a_call
  - codex_a2a_get
  - codex_a2a_wait
  - codex_a2a_list
  - codex_a2a_cancel
config_schema:
  endpoint:
    type: string
    description: The router's URL, by default http://127.0.0.1:9910. Off loopback it must be https.
  timeout:
    type: integer
    description: Seconds for one request, and for a wait that names none. From 1 to 300, by default 30.
  token_env:
    type: string
    description: The variable that holds the bearer token, by default CODEX_A2A_BEARER_TOKEN.
  wake:
    type: boolean
    description: Whether a job that ends or asks wakes its conversation, by default true.
