# order: any
- from:
    uri: "timer:once?delay=0&repeatCount=1&synchronous=true"
    steps:
      - split:
          constant: "a,b,a,a,b,c"
          steps:
            - setHeader: {name: n, simple: "${exchangeProperty.CamelSplitIndex}"}
            - aggregate:
                correlationExpression: {simple: "${body}"}
                aggregationStrategy: "#class:org.apache.camel.processor.aggregate.GroupedBodyAggregationStrategy"
                completionSize: 3
                completionTimeout: "300"
                completionTimeoutCheckerInterval: "20"
                completionPredicate: {simple: "${body} == 'c' || ${exchangeProperty.CamelAggregatedSize} == 9"}
                steps: [{to: "direct:show"}]
      - delay: {constant: "1000"}
      - split:
          constant: "1,2,end,3"
          steps:
            - aggregate:
                correlationExpression: {constant: all}
                aggregationStrategy: "#class:org.apache.camel.processor.aggregate.GroupedMessageAggregationStrategy"
                eagerCheckCompletion: true
                completionPredicate: {simple: "${body} == 'end'"}
                forceCompletionOnStop: true
                steps:
                  - split: {simple: "${body}", steps: [{log: "= member ${body}"}]}
      - delay: {constant: "200"}
      - split:
          constant: "k,k,k"
          steps:
            - doTry:
                steps:
                  - to: "direct:closing"
                doCatch:
                  - exception: [org.apache.camel.CamelExchangeException]
                    steps: [{log: "= closed"}]
      - delay: {constant: "200"}
      - log: END
- from:
    uri: "direct:closing"
    steps:
      - aggregate:
          correlationExpression: {simple: "${body}"}
          aggregationStrategy: "#class:org.apache.camel.processor.aggregate.StringAggregationStrategy"
          completionSizeExpression: {constant: "2"}
          closeCorrelationKeyOnCompletion: 10
          steps: [{to: "direct:show"}]
- from:
    uri: "direct:show"
    steps:
      - log: "= ${body} n=${header.n} ${exchangeProperty.CamelAggregatedSize} ${exchangeProperty.CamelAggregatedCompletedBy} ${exchangeProperty.CamelAggregatedCorrelationKey}"
