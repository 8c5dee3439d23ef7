{
  "apiVersion": 1,
  "datasources": [
    {
      "type": "influxdb",
      "uid": "hazecut",
      "name": "hazecut",
      "access": "proxy",
      "url": "$HAZECUT_STORE_URL",
      "user": "grafana",
      "jsonData": {
        "dbName": "$HAZECUT_STORE_DATABASE",
        "httpMode": "GET"
      },
      "secureJsonData": {
        "password": "$HAZECUT_GRAFANA_PASSWORD"
      },
      "isDefault": true
    }
  ]
}
