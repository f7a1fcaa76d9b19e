- errorHandler:
    deadLetterChannel:
      deadLetterUri: "direct:dead"
      useOriginalMessage: true
      redeliveryPolicy: {maximumRedeliveries: 2, delayPattern: "1:1;2:5"}
- from:
    uri: "timer:once?delay=0&repeatCount=1&synchronous=true"
    steps:
      - split: {constant: "plain,own", steps: [{to: {uri: "seda:work", pattern: InOnly}}]}
      - setBody: {constant: last}
      - to: "seda:work"
- route:
    id: work
    from:
      uri: "seda:work"
      steps:
        - onException:
            exception: [java.lang.IllegalStateException]
            steps: [{log: "= own steps ${body} ${header.CamelRedeliveryCounter}"}]
        - setHeader: {name: kind, simple: "${body}"}
        - transform: {simple: "changed ${body}"}
        - choice:
            when:
              - simple: "${header.kind} == 'last'"
                steps: [{log: END}]
              - simple: "${header.kind} == 'own'"
                steps: [{throwException: {exceptionType: java.lang.IllegalStateException, message: own}}]
            otherwise:
              steps: [{to: "direct:broken"}, {log: "= never"}]
- route:
    errorHandler: {noErrorHandler: {}}
    from:
      uri: "direct:broken"
      steps:
        - log: "= try [${header.CamelRedeliveryCounter}]"
        - throwException: {exceptionType: java.io.IOException, message: broken}
- from:
    uri: "direct:dead"
    steps:
      - log: "= dead ${body} [${header.kind}] ${exception.message} ${exchangeProperty.CamelFailureEndpoint} [${header.CamelRedeliveryCounter}]"
