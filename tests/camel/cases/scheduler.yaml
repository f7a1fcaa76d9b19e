- from:
    uri: scheduler:ticks?initialDelay=0&delay=5&repeatCount=3&includeMetadata=true
    steps:
      - setVariable: {name: "global:count", simple: "${variable.global:count}x"}
      - log: "= ${exchangeProperty.CamelTimerName} ${variable.global:count} [${body}]"
      - to: mock:ticks
      - filter:
          simple: "${variable.global:count} == 'xxx'"
          steps:
            - log: END
