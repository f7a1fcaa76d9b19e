- onCompletion:
    onWhen: {simple: "${body} startsWith 'global'"}
    steps: [{log: "= for all routes: ${body} in ${routeId}"}]
- from:
    uri: "timer:once?delay=0&repeatCount=1&synchronous=true"
    steps:
      - setBody: {constant: global}
      - to: "seda:plain?waitForTaskToComplete=Always"
      - delay: {constant: "100"}
      - setBody: {constant: "global, with no call"}
      - to: "seda:alone?waitForTaskToComplete=Always"
      - delay: {constant: "100"}
      - split:
          constant: "good,bad"
          steps:
            - to: "direct:work"
            - setBody: {simple: "${body} and later"}
          aggregationStrategy: "#class:org.apache.camel.processor.aggregate.GroupedBodyAggregationStrategy"
      - setBody: {constant: asked}
      - to: "seda:before?waitForTaskToComplete=Always"
      - log: "= reply ${body}"
      - log: END
- route: {id: plain, from: {uri: "seda:plain", steps: [{to: "direct:inner"}, {transform: {simple: "${body}, later"}}]}}
- route: {id: inner, from: {uri: "direct:inner", steps: [{log: "= inner"}]}}
- route: {id: alone, from: {uri: "seda:alone", steps: [{log: "= alone"}]}}
- from:
    uri: "direct:work"
    steps:
      - onCompletion: {onCompleteOnly: true, steps: [{log: "= complete ${body}"}]}
      - onCompletion: {onFailureOnly: true, steps: [{log: "= failed ${body} ${exception.message}"}]}
      - filter:
          simple: "${body} == 'bad'"
          steps: [{throwException: {exceptionType: java.io.IOException, message: boom}}]
- from:
    uri: "seda:before"
    steps:
      - onCompletion: {mode: BeforeConsumer, steps: [{transform: {simple: "${body}, signed"}}]}
      - transform: {simple: "answer to ${body}"}
