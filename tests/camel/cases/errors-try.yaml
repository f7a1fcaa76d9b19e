- from:
    uri: "timer:once?delay=0&repeatCount=1&synchronous=true"
    steps:
      - doTry:
          steps:
            - throwException: {exceptionType: java.io.FileNotFoundException, message: "gone"}
            - log: "= never"
          doCatch:
            - exception: [java.lang.RuntimeException]
              steps: [{log: "= wrong type"}]
            - exception: [java.io.IOException]
              onWhen: {simple: "${exception.message} == 'other'"}
              steps: [{log: "= wrong condition"}]
            - exception: [java.lang.IllegalStateException, java.io.IOException]
              steps: [{log: "= caught ${exception} / ${exchangeProperty.CamelExceptionCaught}"}]
          doFinally:
            steps: [{log: "= finally [${exception.message}]"}]
      - log: "= after [${exception.message}]"
      - doTry:
          steps:
            - doTry:
                steps:
                  - validate: {simple: "${body} == 'valid'"}
                doFinally:
                  steps: [{log: "= inner finally"}]
          doCatch:
            - exception: [org.apache.camel.ValidationException]
              steps: [{log: "= invalid"}]
      - doTry:
          steps:
            - to: "direct:rethrows"
          doCatch:
            - exception: [java.lang.Exception]
              steps: [{log: "= outer ${exception.message}"}]
      - split:
          constant: x
          steps:
            - doTry: {steps: [{stop: {}}], doFinally: {steps: [{log: "= finally after a stop"}]}}
      - log: END
- from:
    uri: "direct:rethrows"
    steps:
      - onException: {exception: [java.lang.Exception], steps: [{log: "= onException sees ${exception.message}"}]}
      - doTry:
          steps: [{throwException: {exceptionType: java.io.IOException, message: one}}]
          doCatch:
            - exception: [java.lang.Exception]
              steps: [{throwException: {exceptionType: java.io.IOException, message: two}}]
          doFinally:
            steps: [{log: "= finally before two"}]
