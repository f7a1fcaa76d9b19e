- onException:
    exception: [java.lang.Exception]
    handled: {constant: "true"}
    steps: [{log: "= any ${exception.message} in ${exchangeProperty.CamelFailureRouteId} [${header.CamelRedeliveryCounter}]"}]
- onException:
    exception: [java.io.IOException]
    redeliveryPolicy: {maximumRedeliveries: 2, redeliveryDelay: "1", useExponentialBackOff: true}
    steps: [{log: "= io ${header.CamelRedeliveryCounter} ${header.CamelRedeliveryMaxCounter} ${header.CamelRedelivered}"}]
- onException:
    exception: [java.lang.IllegalStateException]
    continued: {constant: "true"}
    steps: [{setBody: {constant: mended}}]
- onException:
    exception: [java.lang.ArithmeticException]
    retryWhile: {simple: "${header.CamelRedeliveryCounter} < 3"}
    redeliveryPolicy: {redeliveryDelay: "0"}
    handled: {constant: "true"}
    steps: [{log: "= retried enough"}]
- from:
    uri: "timer:once?delay=0&repeatCount=1&synchronous=true"
    steps:
      - split:
          constant: "any,io,continued,own,while,twice"
          steps:
            - doTry:
                steps:
                  - toD: "direct:${body}"
                  - log: "= back with ${body}"
                doCatch:
                  - exception: [java.lang.Exception]
                    steps: [{log: "= stands ${exception.message}"}]
      - log: END
- route:
    id: any
    from: {uri: "direct:any", steps: [{throwException: {exceptionType: java.lang.IllegalArgumentException, message: wrong}}, {log: "= never"}]}
- from: {uri: "direct:io", steps: [{log: "= once"}, {to: "direct:flaky"}]}
- from: {uri: "direct:twice", steps: [{to: "direct:flaky"}, {log: "= passed ${body} ${header.CamelRedeliveryCounter}"}, {to: "direct:blocks"}]}
- from:
    uri: "direct:blocks"
    steps:
      - choice: {when: [{constant: "true", steps: [{log: "= when"}]}]}
      - filter: {constant: "true", steps: [{log: "= filter"}]}
      - loadBalance: {roundRobinLoadBalancer: {}, steps: [{log: "= balanced"}]}
      - pipeline: {steps: [{log: "= pipeline"}]}
      - setHeaders: {headers: [{name: a, constant: b}]}
      - throttle: {constant: "5"}
      - threads: {poolSize: 1}
      - log: "= each once"
- from: {uri: "direct:while", steps: [{throwException: {exceptionType: java.lang.ArithmeticException, message: sum}}]}
- route:
    errorHandler: {noErrorHandler: {}}
    from:
      uri: "direct:flaky"
      steps:
        - log: "= try ${body} [${header.CamelRedeliveryCounter}]"
        - transform: {simple: "${body}!"}
        - filter:
            simple: "${body} != 'twice!' || ${header.CamelRedeliveryCounter} != 1"
            steps: [{throwException: {exceptionType: java.net.ConnectException, message: down}}]
- from:
    uri: "direct:continued"
    steps: [{throwException: {exceptionType: java.lang.IllegalStateException, message: odd}}, {log: "= continued ${body}"}]
- from:
    uri: "direct:own"
    steps:
      - onException: {exception: [java.lang.Exception], handled: {constant: "true"}, steps: [{log: "= the route's own"}]}
      - throwException: {exceptionType: java.lang.IllegalArgumentException, message: wrong}
