- from:
    uri: "timer:once?delay=0&repeatCount=1&synchronous=true"
    steps:
      - setBody: {constant: "a,b,c"}
      - split:
          simple: "${body}"
          steps:
            - log: "= ${body} ${exchangeProperty.CamelSplitIndex} ${exchangeProperty.CamelSplitSize} ${exchangeProperty.CamelSplitComplete}"
            - setHeader: {name: inner, constant: x}
      - log: "= after ${body} [${header.inner}]"
      - split:
          tokenize: ","
          streaming: true
          steps:
            - log: "= ${body} [${exchangeProperty.CamelSplitSize}] ${exchangeProperty.CamelSplitComplete}"
      - setBody: {constant: "90;50;1"}
      - split:
          simple: "${body}"
          delimiter: ";"
          parallelProcessing: true
          aggregationStrategy: "#class:org.apache.camel.processor.aggregate.GroupedBodyAggregationStrategy"
          steps:
            - delay: {simple: "${body}"}
      - log: "= in order ${body[0]} ${body[1]} ${body[2]}"
      - split:
          simple: "${body}"
          aggregationStrategy: "#class:org.apache.camel.processor.aggregate.StringAggregationStrategy"
          steps:
            - transform: {simple: "<${body}>"}
      - log: "= joined ${body}"
      - split: {header: missing, steps: [{log: "= never"}]}
      - setBody: {constant: "a,bad1,c,bad2,e"}
      - doTry:
          steps:
            - split: {simple: "${body}", steps: [{to: "direct:part"}]}
          doCatch:
            - exception: [java.lang.IllegalStateException]
              steps: [{log: "= caught ${exception.message} with ${body}"}]
      - doTry:
          steps:
            - split: {simple: "${body}", stopOnException: true, steps: [{to: "direct:part"}]}
          doCatch:
            - exception: [java.lang.IllegalStateException]
              steps: [{log: "= stopped with ${body}"}]
      - log: END
- from:
    uri: "direct:part"
    steps:
      - log: "= part ${body}"
      - filter:
          simple: "${body} startsWith 'bad'"
          steps: [{throwException: {exceptionType: java.lang.IllegalStateException, message: "${body}"}}]
