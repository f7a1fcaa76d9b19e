# One run fills a queue whose consumer is stopped, so that its shutdown stores the messages. The next run restores them.
- route:
    id: producer
    autoStartup: "{{produce}}"
    from:
      uri: "timer:once?delay=0&repeatCount=1"
      steps:
        - loop:
            constant: "{{count}}"
            copy: true
            steps:
              - setBody: {simple: "{{padding}} ${exchangeProperty.CamelLoopIndex}"}
              - to: "seda:backlog?size={{count}}"
        - log: QUEUED
- route:
    id: consumer
    autoStartup: "{{consume}}"
    from:
      uri: "seda:backlog?size={{count}}"
      steps:
        - filter:
            simple: "${exchangeProperty.CamelLoopIndex} == {{last}}"
            steps:
              - log: LAST
