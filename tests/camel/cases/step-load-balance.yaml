- from:
    uri: "timer:once?delay=0&repeatCount=1&synchronous=true"
    steps:
      - split:
          constant: "1,2,3,4,5,6"
          steps:
            - loadBalance: {roundRobinLoadBalancer: {}, steps: [{log: "= turn a ${body}"}, {log: "= turn b ${body}"}]}
            - loadBalance:
                weightedLoadBalancer: {distributionRatio: "3,1", roundRobin: true}
                steps: [{log: "= heavy ${body}"}, {log: "= light ${body}"}]
      - setBody: {constant: m}
      - loadBalance:
          topicLoadBalancer: {}
          steps: [{transform: {simple: "${body}1"}}, {log: "= topic ${body}"}]
      - log: "= after ${body}"
      - loadBalance:
          failoverLoadBalancer: {exception: [java.io.IOException]}
          steps: [{to: "direct:down"}, {transform: {simple: "${body} taken"}}, {log: "= never"}]
      - log: "= ${body}"
      - doTry:
          steps:
            - loadBalance:
                failoverLoadBalancer: {roundRobin: true, maximumFailoverAttempts: "2"}
                steps: [{to: "direct:down"}, {to: "direct:down"}]
          doCatch:
            - exception: [java.io.IOException]
              steps: [{log: "= all down"}]
      - split:
          constant: "1,2,3"
          steps:
            - doTry:
                steps:
                  - throttle: {constant: "2", timePeriodMillis: "60000", rejectExecution: true}
                  - log: "= passed ${body}"
                doCatch:
                  - exception: [java.util.concurrent.RejectedExecutionException]
                    steps: [{log: "= refused ${body}"}]
      - split:
          constant: "1,2,3"
          steps:
            - throttle: {constant: "1", timePeriodMillis: "20"}
            - throttle: {constant: "1", mode: ConcurrentRequests}
            - log: "= slowly ${body}"
      - log: END
- from:
    uri: "direct:down"
    steps:
      - log: "= down"
      - setBody: {constant: spoiled}
      - throwException: {exceptionType: java.net.ConnectException, message: down}
