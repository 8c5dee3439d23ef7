"""The live page, HTML reports, and the source of the Grafana dashboards."""
