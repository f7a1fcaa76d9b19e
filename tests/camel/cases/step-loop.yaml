- from:
    uri: "timer:once?delay=0&repeatCount=1&synchronous=true"
    steps:
      - setBody: {constant: "A"}
      - loop:
          constant: "3"
          steps:
            - transform: {simple: "${body}B"}
            - log: "= ${exchangeProperty.CamelLoopIndex}/${exchangeProperty.CamelLoopSize} ${body}"
      - loop:
          constant: "2"
          copy: true
          steps:
            - transform: {simple: "${body}C"}
            - log: "= copy ${body}"
      - log: "= after ${body} ${exchangeProperty.CamelLoopIndex}"
      - loop:
          simple: "${body} != 'ABBBCDD'"
          doWhile: true
          steps:
            - transform: {simple: "${body}D"}
      - loop: {constant: "0", steps: [{log: "= never"}]}
      - step:
          id: named
          steps:
            - pipeline: {steps: [{log: "= in ${exchangeProperty.CamelStepId}"}, {log: "= ${body}"}]}
      - log: "= outside [${exchangeProperty.CamelStepId}]"
      - split: {constant: "x", steps: [{to: "direct:stops"}, {log: "= not after a stop"}]}
      - log: END
- from:
    uri: "direct:stops"
    steps:
      - loop: {constant: "3", steps: [{log: "= once"}, {stop: {}}]}
      - log: "= not after the loop"
