# Copies a topic, keys included. The first and last records of each partition begin with "!".
- route:
    from:
      uri: "kafka:{{source}}"
      steps:
        - filter:
            simple: "${body} startsWith '!'"
            steps:
              - log: "${body}"
        - to: "kafka:{{sink}}"
