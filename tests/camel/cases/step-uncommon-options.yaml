# order: any
- from:
    uri: "timer:once?delay=0&repeatCount=1&synchronous=true"
    steps:
      - split:
          constant: "a,a,a"
          steps:
            - loadBalance:
                stickyLoadBalancer: {correlationExpression: {simple: "${body}"}}
                steps: [{setVariable: {name: "global:left", constant: "x"}}, {setVariable: {name: "global:right", constant: "x"}}]
            - loadBalance: {randomLoadBalancer: {}, steps: [{log: "= either ${body}"}, {log: "= either ${body}"}]}
      - log: "= sticky ${variable.global:left}${variable.global:right}"
      - setVariable: {name: count, constant: "41"}
      - convertVariableTo: {name: count, type: java.lang.Integer}
      - log: "= ${variable.count}++"
      - split:
          constant: "a1,a2,b1,c1"
          steps:
            - aggregate:
                correlationExpression: {simple: "${body.substring(0,1)}"}
                aggregationStrategy: "#class:org.apache.camel.processor.aggregate.StringAggregationStrategy"
                completionOnNewCorrelationGroup: true
                completionSize: 1000
                discardOnCompletionTimeout: true
                completionTimeout: 300
                steps: [{log: "= group ${body}"}]
      - delay: {constant: 2500}
      - log: END
