# An Alertmanager set-up that sends memory alerts to fleetcrew. Merge it into your own.
route:
  receiver: nobody
  routes:
    - receiver: fleetcrew
      matchers: ['alertname = "NodeMemoryHot"']
      group_by: [alertname]
      group_wait: 5s
      # With the usual hours here, a node that stays hot would be treated only once.
      # A repeat waits for the next group_interval, so these give one every 2 minutes.
      group_interval: 1m
      repeat_interval: 90s
      continue: true

receivers:
  - name: nobody
  - name: fleetcrew
    webhook_configs:
      # The last step names the cluster. Leave it out if alerts have the label `cluster`.
      - url: http://fleetcrew.example:8080/v1/hooks/alertmanager/east
        max_alerts: 0
        http_config:
          authorization:
            credentials_file: /etc/alertmanager/fleetcrew.token
