{
  "apiVersion": 1,
  "groups": [
    {
      "name": "hazecut",
      "folder": "hazecut",
      "interval": "1m",
      "rules": [
        {
          "uid": "hazecut-hub-is-down",
          "title": "Hub is down",
          "condition": "C",
          "for": "5m",
          "annotations": {
            "summary": "The stream processor of {{ $labels.site }} has stopped writing its heartbeat."
          },
          "labels": {
            "hazecut_site": "{{ $$labels.site }}"
          },
          "data": [
            {
              "refId": "A",
              "datasourceUid": "hazecut",
              "model": {
                "refId": "A",
                "datasource": {
                  "type": "influxdb",
                  "uid": "hazecut"
                },
                "query": "SELECT count(\"updated\") FROM \"hub_health\" WHERE $timeFilter GROUP BY time(300s), \"site\" fill(0)",
                "rawQuery": true,
                "resultFormat": "time_series"
              },
              "relativeTimeRange": {
                "from": 604800,
                "to": 0
              }
            },
            {
              "refId": "B",
              "datasourceUid": "__expr__",
              "model": {
                "refId": "B",
                "type": "reduce",
                "expression": "A",
                "reducer": "last"
              }
            },
            {
              "refId": "C",
              "datasourceUid": "__expr__",
              "model": {
                "refId": "C",
                "type": "threshold",
                "expression": "B",
                "conditions": [
                  {
                    "evaluator": {
                      "type": "lt",
                      "params": [
                        1
                      ]
                    }
                  }
                ]
              }
            }
          ],
          "noDataState": "Alerting",
          "execErrState": "Alerting"
        },
        {
          "uid": "hazecut-nodes-are-silent",
          "title": "Nodes are silent",
          "condition": "C",
          "for": "5m",
          "annotations": {
            "summary": "Silent nodes in {{ $labels.site }}: {{ $values.B.Value }}. See the Fleet dashboard."
          },
          "labels": {
            "hazecut_site": "{{ $$labels.site }}"
          },
          "data": [
            {
              "refId": "A",
              "datasourceUid": "hazecut",
              "model": {
                "refId": "A",
                "datasource": {
                  "type": "influxdb",
                  "uid": "hazecut"
                },
                "query": "SELECT last(\"silent_nodes\") FROM \"hub_health\" WHERE $timeFilter GROUP BY \"site\"",
                "rawQuery": true,
                "resultFormat": "time_series"
              },
              "relativeTimeRange": {
                "from": 7200,
                "to": 0
              }
            },
            {
              "refId": "B",
              "datasourceUid": "__expr__",
              "model": {
                "refId": "B",
                "type": "reduce",
                "expression": "A",
                "reducer": "last"
              }
            },
            {
              "refId": "C",
              "datasourceUid": "__expr__",
              "model": {
                "refId": "C",
                "type": "threshold",
                "expression": "B",
                "conditions": [
                  {
                    "evaluator": {
                      "type": "gt",
                      "params": [
                        0
                      ]
                    }
                  }
                ]
              }
            }
          ],
          "noDataState": "OK",
          "execErrState": "KeepLast"
        }
      ]
    }
  ]
}
