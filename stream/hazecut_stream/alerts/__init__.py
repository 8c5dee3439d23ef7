"""Alerts: rule evaluation, routing, the durable outbox and delivery.

`engine` evaluates `rules` and applies `routing`, without I/O; `preview` runs it on past data.
`manager` runs it live and writes its results to `outbox`, from which `delivery` sends them.
"""
