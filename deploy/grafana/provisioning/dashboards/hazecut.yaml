{
  "apiVersion": 1,
  "providers": [
    {
      "name": "hazecut",
      "folder": "hazecut",
      "type": "file",
      "options": {
        "path": "/etc/grafana/dashboards"
      }
    }
  ]
}
