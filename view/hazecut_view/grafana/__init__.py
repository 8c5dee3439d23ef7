"""The source of `deploy/grafana`. Regenerate it with `python -m hazecut_view.grafana DIR`."""
