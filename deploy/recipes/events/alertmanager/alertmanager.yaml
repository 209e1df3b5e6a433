# Merge the routes and the receiver into your Alertmanager's configuration.
route:
  receiver: default
  routes:
    # Put this route before your own.
    - receiver: labelsync
      matchers: ['fence="true"']
      group_by: [node]
      group_wait: 1s
      group_interval: 5s
      repeat_interval: 1h
      continue: true
    # Put this one after your own. "continue" goes on only to the routes beside it, so without
    # this an alert that none of yours takes would not reach the default receiver.
    - matchers: ['fence="true"']
receivers:
  - name: default
  - name: labelsync
    webhook_configs:
      - url: http://labelsync-gateway.labelsync-system:8080/v1/webhooks/alertmanager
        send_resolved: true
        http_config:
          authorization:
            credentials_file: /etc/alertmanager/secrets/labelsync/token
