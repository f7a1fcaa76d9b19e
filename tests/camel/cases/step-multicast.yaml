- from:
    uri: "timer:once?delay=0&repeatCount=1&synchronous=true"
    steps:
      - setBody: {constant: "m"}
      - multicast:
          steps:
            - pipeline: {steps: [{setHeader: {name: first, constant: x}}, {log: "= ${exchangeProperty.CamelMulticastIndex} ${exchangeProperty.CamelMulticastComplete}"}]}
            - transform: {simple: "${body}2"}
      - log: "= latest ${body} [${header.first}]"
      - multicast:
          parallelProcessing: true
          timeout: "400"
          aggregationStrategy: "#class:org.apache.camel.processor.aggregate.GroupedBodyAggregationStrategy"
          steps:
            - setBody: {constant: one}
            - pipeline: {steps: [{delay: {constant: "1200"}}, {setBody: {constant: late}}]}
            - setBody: {constant: three}
      - log: "= in time ${body}: ${body[0]} ${body[1]}"
      - doTry:
          steps:
            - multicast:
                steps:
                  - pipeline: {steps: [{setBody: {constant: a}}, {throwException: {exceptionType: java.io.IOException, message: first}}]}
                  - pipeline: {steps: [{setBody: {constant: b}}, {throwException: {exceptionType: java.io.IOException, message: second}}]}
                  - setBody: {constant: c}
          doCatch:
            - exception: [java.lang.Exception]
              steps: [{log: "= ${exception.message} ${body}"}]
      - split:
          constant: "x"
          steps:
            - multicast: {steps: [{log: "= goes on"}, {stop: {}}]}
            - log: "= after a branch that stops"
      - split:
          constant: "x"
          steps:
            - multicast: {steps: [{to: "direct:handled"}, {log: "= next branch"}]}
            - log: "= after a handled branch"
      - split:
          constant: "x"
          steps:
            - split: {constant: "p,q", steps: [{to: "direct:handled"}]}
            - log: "= after handled parts"
            - split: {constant: "p,q", stopOnException: true, steps: [{to: "direct:handled"}]}
            - log: "= after a handled part that stops"
      - log: END
- from:
    uri: "direct:handled"
    steps:
      - onException: {exception: [java.lang.Exception], handled: {constant: "true"}, steps: [{log: "= handled ${body}"}]}
      - throwException: {exceptionType: java.io.IOException, message: boom}
